"""A head that is about to end its own cluster says so, as no controller is there to see when."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..cluster.provider import Provider
from ..node import rclone, stores
from ..plan.offer import Place
from .bucket import SharedLedger, location_of
from .observing import sighting_of
from .store import Ledger


def orders_for(url: str, environ: Mapping[str, str]) -> dict[str, Any]:
    """Where the shared ledger is. No credential goes with it: the head uses what rights it has."""
    return {"url": url, "address": stores.address(location_of(url).store, environ)}


def record(provider: Provider, key: str, place: Place, delete: bool, shared: Mapping[str, Any] | None) -> None:
    try:
        if machines := [each for each in provider.machines(key, place) if each.place.region == place.region]:
            ended = [each.id for each in machines if delete or not provider.capabilities_of(each).stopped_still_bills]
            ledger = Ledger(Path(provider.context.home))
            ledger.note(sighting_of(provider, machines, ended))
            if shared and rclone.is_installed(os.environ):
                SharedLedger(ledger, shared["url"], {**shared["address"], **os.environ}).send()
    except Exception as error:  # nothing may keep the machines billing
        provider.context.say(f"The ledger of costs misses this cluster's end: {error}")
