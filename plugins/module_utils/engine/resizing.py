"""Takes a cluster's last workers away, once no job needs them."""

from __future__ import annotations

from dataclasses import replace

from ..cluster import resize
from ..cluster.fleet import describe
from ..cluster.model import HEAD_SLOT, Spec
from ..errors import InputError
from ..remote.agent import NoPythonError
from . import locate
from .environment import Environment
from .model import Cluster
from .nodes import open_nodes
from .request import Request


def shrink(env: Environment, request: Request, cluster: Cluster, spec: Spec) -> Cluster:
    locate.require_named(env, request, cluster)
    size, provider = spec.record.num_nodes, env.provider(cluster.place.provider)
    kept = [machine for machine in cluster.machines if machine.slot is not None and machine.slot < size]
    leaving = [machine for machine in cluster.machines if machine not in kept]
    resize.require_shrinkable(provider, cluster.machines)
    if cluster.machines[0].slot == HEAD_SLOT and cluster.machines[0].state == "running":
        _dismiss_workers(env, cluster, size)
    env.differs(*(f"- machine {machine.id}" for machine in leaving))
    if leaving:
        env.say(f"{'Would delete' if env.check_mode else 'Deleting'} the last worker(s): {describe(leaving)}")
    machines = kept if env.check_mode else resize.shrink(provider, spec, cluster.machines)
    return replace(cluster, machines=tuple(machines), changed=True)


def _dismiss_workers(env: Environment, cluster: Cluster, size: int) -> None:
    with open_nodes(env, cluster) as (head, *_workers):
        try:
            head.reach()
        except NoPythonError:  # no launch has set it up, so it has no jobs
            return
        if jobs := head.agent.call("resizing.dismiss_workers", size=size, check_mode=env.check_mode):
            raise InputError(
                f"num_nodes: the cluster {cluster.id.name!r} can't shrink to {size} node(s), as job "
                f"{', '.join(map(str, jobs))} may use the others. Nothing was changed. Wait for that, or cancel it."
            )
