"""How a cluster ends itself: the head has Ray start `leave` on each worker, and then leaves too."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ...cluster.failures import BadRequestError
from ...cluster.model import HEAD_SLOT, Access, Health, Machine, Spec
from ...cluster.provider import Provider
from ...cluster.record import Record
from ...node import processes, ray_keeper, ray_node
from ...node.layout import Layout
from ...plan.offer import Place
from . import leave
from .about import ABOUT

_DISMISS_SECONDS = 60
_NEEDS_CONTROLLER = "Only a controller with the inventory can do that."


class HeadProvider(Provider):
    """Lists the head alone, and deleting it takes the workers along."""

    about = ABOUT

    def check(self) -> Health:
        return Health("the cluster's head")

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        claim = leave.claim_for(self._root)
        if claim is None or key not in (None, claim.key):
            return []
        return [Machine(os.uname().nodename, claim.key, HEAD_SLOT, "running", Place(ABOUT.name, claim.group))]

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        raise BadRequestError(_NEEDS_CONTROLLER)

    def access(self, machine: Machine, host: int = 0) -> Access:
        raise BadRequestError(_NEEDS_CONTROLLER)

    def delete(self, machines: Sequence[Machine]) -> None:
        claim = leave.claim_for(self._root)
        if claim and machines:
            record = Record.decode(claim.record)
            if record and record.num_nodes > 1:
                _dismiss_workers(Layout(self._root), record.num_nodes)
            leave.leave(self._root)

    @property
    def _root(self) -> Path:
        return Path(self.context.settings["head_root"])


def _dismiss_workers(layout: Layout, num_nodes: int) -> None:
    """A worker whose Ray is gone keeps its claim, so `status` shows it and `down` cleans it."""
    settings = ray_node.driver_settings(layout)
    os.environ.update(settings.env)
    import ray

    marker, rays_marker = processes.MARKER, ray_keeper.MARKER

    def dismiss() -> None:  # nested, so that Ray sends its code: workers can't import ours
        node = os.environ[marker]
        command = [f"{node}/runtime/bin/python", "-IB", f"{node}/bundles/current", "providers.inventory.leave", node]
        # It ends the keeper, which ends all that bears Ray's mark.
        env = {name: value for name, value in os.environ.items() if name != rays_marker}
        subprocess.run(
            command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True, check=True
        )

    ray.init(address=settings.address, **settings.init_options)
    try:
        alive = {resource for node in ray.nodes() if node["Alive"] for resource in node["Resources"]}
        workers = alive & {ray_node.node_resource(index) for index in range(1, num_nodes)}
        tasks = [ray.remote(num_cpus=0, resources={name: 1}, max_retries=0)(dismiss).remote() for name in workers]
        if tasks:
            ray.wait(tasks, num_returns=len(tasks), timeout=_DISMISS_SECONDS)
    finally:
        ray.shutdown()
