"""Turns a submission into the environment and the request that a playbook would have, on the jobs controller."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ..engine.environment import Environment, Reporter
from ..engine.request import Request
from ..masking import Masker
from ..node.stages import read_record
from ..waiting import Say, say_nothing
from . import own_hosts, submission
from .clusters import Target

# A job's cluster deletes itself if its controller has been gone for this long after the job ended.
IDLE_MINUTES = 60


class Site:
    """The controller's folder, and the settings that the latest submission left in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def nodes_file(self, target: Target) -> Path:
        """Where a launcher leaves the `Nodes` that the job is then submitted to."""
        return self.folder / "submissions" / target.folder / f"nodes-{target.cluster}"

    def order(self, target: Target) -> dict[str, Any]:
        return read_record(self.folder / "submissions" / target.folder / submission.ORDER)

    def open(self, target: Target, say: Say = say_nothing) -> tuple[Environment, Request]:
        site = read_record(self.folder / "site.json")
        credentials = read_record(self.folder / "credentials.json")
        # The providers' SDKs look in the process's own environment.
        os.environ.update(credentials.get("environment", {}), SKYLAUNCH_HOME=site["home"] or str(self.folder / "home"))
        folder = self.folder / "submissions" / target.folder
        request = submission.request_for(
            folder,
            target.position,
            site["settings"],
            os.environ,
            cluster=target.cluster,
            idle_minutes=IDLE_MINUTES,
            down=True,
        )
        masker = Masker(request.secrets())

        def say_masked(message: str) -> None:
            say(masker.mask(message))

        inventory = own_hosts.as_inventory(credentials.get("inventory", {}))
        return Environment.of(request, Reporter(say_masked, say_masked), inventory=inventory), request
