"""Reserves a job's resources in Ray: one placement group, with a bundle on each of its hosts. Runs in the driver."""

from __future__ import annotations

import contextlib
import time
from typing import Any

from ..node.ray_node import node_resource
from . import ray_remote

CPUS_FOR_A_JOB = 0.25  # bounds how many run side by side, not what each may use
_GROUP_PREFIX = "skylaunch-job-"
_NODE_PREFIX = node_resource(0)[:-1]
_PIN = 0.001
_ANSWER_SECONDS = 30.0


def live_nodes() -> list[tuple[int, dict[str, Any]]]:
    """Each with its host's index. A restarted host is there twice until Ray misses the old one."""
    import ray

    return [
        (int(name.removeprefix(_NODE_PREFIX)), node)
        for node in ray.nodes()
        for name in node["Resources"]
        if node["Alive"] and name.startswith(_NODE_PREFIX) and name.removeprefix(_NODE_PREFIX).isdigit()
    ]


def bundle_for(totals: dict[str, float], accelerator: str | None, count: float) -> dict[str, float] | None:
    """What a job takes on a host that has `totals`, or None if it can never fit there."""
    bundle = {"CPU": CPUS_FOR_A_JOB} if totals.get("CPU") else {"memory": 1.0}
    if not count:
        return bundle
    name = next((name for name in totals if name.lower() == (accelerator or "GPU").lower()), None)
    if name is None or totals[name] < count:
        return None
    gpus = {"GPU": count} if totals.get("GPU", 0) >= count else {}
    return {**bundle, name: count, **gpus}


class Placer:
    def __init__(self) -> None:
        import ray

        self._groups: dict[str, Any] = {}
        self._assigned_gpus = ray.remote(max_calls=0, num_cpus=0)(ray_remote.assigned_gpus)

    def greet(self) -> None:
        """Returns if Ray answers."""
        live_nodes()

    def place(self, name: str, request: dict[str, Any]) -> dict[str, Any]:
        """One try. The answer has `hosts` and `gpus`, or `missing` (hosts), `impossible` or `busy`."""
        nodes = [(index, node) for index, node in live_nodes() if index in request["cluster"]]
        totals = {index: node["Resources"] for index, node in nodes}
        bundles = {index: bundle_for(totals[index], request["accelerator"], request["count"]) for index in totals}
        if request.get("without_cpu"):
            bundles = {index: each and {k: each[k] for k in each if k != "CPU"} for index, each in bundles.items()}
        fitting = sorted(index for index in bundles if bundles[index])
        missing = sorted(set(request["cluster"]) - set(totals))
        pinned = request["hosts"]
        if needed := sorted(set(missing) & {*request["needed"], *(pinned or ())}):
            return {"missing": needed}
        if not set(pinned or ()) <= set(fitting) or len(fitting) < request["size"]:
            return {"missing": missing} if missing and not pinned else {"impossible": True}
        if not pinned and not set(fitting[: request["size"]]) & set(request["in_use"]):
            pinned = fitting[: request["size"]]  # on a quiet cluster a job always lands in the same place
        if pinned:
            wanted = [{**(bundles[index] or {}), node_resource(index): _PIN} for index in pinned]
        else:
            wanted = [bundles[fitting[0]] or {}] * request["size"]
        try:
            answer = self._reserve(name, wanted, {node["NodeID"]: index for index, node in nodes})
        except Exception:
            self.release(name)
            raise
        if not answer:
            self.release(name)
        return answer or {"busy": True}

    def _reserve(self, name: str, bundles: list[dict[str, float]], index_of: dict[str, int]) -> dict[str, Any] | None:
        import ray

        if name in self._groups:
            self.release(name)
        # Detached, so that the reservation outlives this driver as the job does.
        group = ray.util.placement_group(bundles, "STRICT_SPREAD", name=_GROUP_PREFIX + name, lifetime="detached")
        self._groups[name] = group
        started = time.monotonic()
        while (table := ray.util.placement_group_table(group))["state"] != "CREATED":
            waited = time.monotonic() - started
            if table["stats"]["scheduling_state"] in ("NO_RESOURCES", "INFEASIBLE") or waited > _ANSWER_SECONDS:
                return None
            time.sleep(max(waited / 3, 0.002))
        hosts = [index_of.get(table["bundles_to_node_id"][number], -1) for number in range(len(bundles))]
        if -1 in hosts:
            return None
        ranked = sorted(zip(hosts, self._gpus(group, bundles), strict=True))
        return {"hosts": [host for host, gpus in ranked], "gpus": [gpus for host, gpus in ranked]}

    def _gpus(self, group: Any, bundles: list[dict[str, float]]) -> list[list[str]]:
        import ray
        from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

        asked = {
            number: self._assigned_gpus.options(
                num_gpus=bundle["GPU"], scheduling_strategy=PlacementGroupSchedulingStrategy(group, number)
            ).remote()
            for number, bundle in enumerate(bundles)
            if "GPU" in bundle
        }
        return [ray.get(asked[number], timeout=60) if number in asked else [] for number in range(len(bundles))]

    def release(self, name: str) -> None:
        import ray

        with contextlib.suppress(ValueError):  # Ray has restarted since
            group = self._groups.pop(name, None) or ray.util.get_placement_group(_GROUP_PREFIX + name)
            ray.util.remove_placement_group(group)

    def reservations(self) -> list[str]:
        import ray

        groups = ray.util.placement_group_table().values()
        names = (group["name"] for group in groups if group["state"] != "REMOVED")
        return [name.removeprefix(_GROUP_PREFIX) for name in names if name.startswith(_GROUP_PREFIX)]
