"""`stop`, `down` and `autostop`, for every cluster that a request picks."""

from __future__ import annotations

from collections.abc import Callable

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import autostop as rules
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, locate, selection
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.interruption import NOT_ENDED
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Cluster
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import controller
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.columns import listing

from ..call import Call

Ending = Callable[[Environment, Request], Cluster]


def stop(call: Call, request: Request) -> None:
    _end(call, request, ending.stop, "Stop", "Stopping")


def down(call: Call, request: Request, refuse_unknown: bool = False) -> None:
    """`refuse_unknown` is for the names that were typed. What a glob has picked may end by itself meanwhile."""
    typed = request.get("matching") or [request.get("cluster")]

    def tear_down(env: Environment, one: Request) -> Cluster:
        return ending.tear_down(env, one, refuse_unknown=refuse_unknown and one.cluster.name in typed)

    _end(call, request, tear_down, "Delete", "Deleting")


def autostop(call: Call, request: Request) -> None:
    def set_rule(env: Environment, one: Request) -> Cluster:
        rules.set_autostop(env, one, cluster := locate.require_named(env, one))
        return cluster

    picked = pick(call, request)
    if picked and request.get("down"):
        call.confirm(f"Have {_names(picked)} deleted when idle?")
    selection.end_each(call.env(request), picked, lambda shared, one: set_rule(call.env(one, shared), one))


def pick(call: Call, request: Request) -> selection.Selection:
    with call.stage("Looking for the clusters", keeps_line=False):
        return selection.clusters(call.env(request), request)


def _end(call: Call, request: Request, end: Ending, verb: str, doing: str) -> None:
    def end_one(shared: Environment, one: Request) -> Cluster:
        env = call.env(one, like=shared)  # with the cluster's own inventory
        controller.refuse_while_busy(env, one)
        if not env.check_mode:
            call.leaves_going(one, NOT_ENDED)
        cluster = end(env, one)
        call.farewells.pop(env.key, None)
        return cluster

    picked = pick(call, request)

    def end_all(env: Environment, _request: Request) -> bool:
        return any(cluster.changed for cluster in selection.end_each(env, picked, end_one))

    call.do_if_agreed(end_all, request, f"{verb} {_names(picked)}?", f"{doing} {_names(picked)}")


def _names(picked: list[Request]) -> str:
    return listing(repr(each.cluster.name) for each in picked)
