"""What the idle rule runs on the head: `agent.end ROOT stop|down`. It uses the same code as the playbooks."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

from ..errors import SkyError
from ..node.layout import Layout
from ..node.stages import write_private

FORMAT = 1


def _orders_file(layout: Layout) -> Path:
    return layout.root / "end.json"


def store_orders(layout: Layout, orders: dict[str, Any]) -> None:
    """Kept in a private file, since a provider's settings may hold a key."""
    text = json.dumps({"format": FORMAT, **orders}, sort_keys=True)
    if not _orders_file(layout).exists() or _orders_file(layout).read_text() != text:
        write_private(_orders_file(layout), text)


def end_cluster(layout: Layout, delete: bool) -> None:
    from ..cluster.provider import Context
    from ..cluster.teardown import end_from_inside
    from ..plan.offer import Place
    from ..providers import registry

    orders = json.loads(_orders_file(layout).read_text())
    place = Place(*orders["place"])
    context = Context(Path(orders["home"] or layout.root), orders["settings"], os.environ, print)
    provider = registry.load(place.provider, context)
    if orders["home"] or orders.get("ledger"):
        from ..ledger import own_end

        own_end.record(provider, orders["key"], place, delete, orders.get("ledger"))
    end_from_inside(provider, orders["key"], place, delete)


if __name__ == "__main__":
    try:
        end_cluster(Layout(sys.argv[1]), delete=sys.argv[2] == "down")
    except SkyError as error:
        raise SystemExit(str(error)) from None
