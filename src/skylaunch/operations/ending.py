"""`stop`, `down` and `autostop`, for every cluster that a request picks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import autostop as rules
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, locate, selection
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.interruption import NOT_ENDED
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Cluster
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import controller
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.columns import listing

from ..call import Call

Ending = Callable[[Environment, Request, Cluster | None], Cluster]  # it gets the cluster as the question showed it


def stop(call: Call, request: Request) -> None:
    def stop_one(env: Environment, one: Request, shown: Cluster | None) -> Cluster:
        if shown and not shown.changed:  # it was not in the question, and may have been started since
            env.note(shown)
            return shown
        return ending.stop(env, one)

    _end(call, request, stop_one, "Stop", "Stopping")


def down(call: Call, request: Request, refuse_unknown: bool = False) -> None:
    """`refuse_unknown` is for the names that were typed. What a glob has picked may end by itself meanwhile."""

    def tear_down(env: Environment, one: Request, shown: Cluster | None) -> Cluster:
        agreed = None if shown is None else [machine.place for machine in shown.machines]
        return ending.tear_down(env, one, refuse_unknown=refuse_unknown and _is_typed(request, one), agreed=agreed)

    _end(call, request, tear_down, "Delete", "Deleting")


def autostop(call: Call, request: Request) -> None:
    def set_rule(shared: Environment, one: Request) -> Cluster:
        env, name = call.env(one, shared), one.cluster.name
        if selection.is_several(request):
            env = replace(env, reporter=replace(env.reporter, say=lambda text: shared.say(f"{name}: {text}")))
        cluster = locate.require_named(env, one)
        if cluster.status == "STOPPED" and not _is_typed(request, one):
            env.say("It is stopped, and is left as it is.")
        else:
            rules.set_autostop(env, one, cluster)
        return cluster

    picked = pick(call, request)
    sets_an_end = any(_is_a_limit(request.get(name)) for name in ("idle_minutes", "max_hours", "max_total_cost"))
    if picked and request.get("down"):
        call.confirm(f"Have {_names(picked)} deleted when idle?")
    elif sets_an_end and not all(_is_typed(request, one) for one in picked):
        call.confirm(f"Have {_names(picked)} ended by the new rule?")
    selection.end_each(call.env(request), picked, set_rule)


def pick(call: Call, request: Request) -> selection.Selection:
    with call.stage("Looking for the clusters", keeps_line=False):
        return selection.clusters(call.env(request), request)


def _end(call: Call, request: Request, end: Ending, verb: str, doing: str) -> None:
    picked = pick(call, request)
    foreseen: dict[Request, Cluster | SkyError | OSError] = {}  # by check mode

    def end_one(shared: Environment, one: Request) -> Cluster:
        if isinstance(shown := foreseen.get(one), Exception):  # so it was not in the question
            raise shown
        env = call.env(one, like=shared)  # with the cluster's own inventory
        controller.refuse_while_busy(env, one)
        if not env.check_mode:
            call.leaves_going(one, NOT_ENDED)
        cluster = end(env, one, shown)
        call.farewells.pop(env.key, None)
        return cluster

    def foresee(shared: Environment, one: Request) -> Cluster:
        try:
            foreseen[one] = cluster = end_one(shared, one)
        except (SkyError, OSError) as error:
            foreseen[one] = error
            raise
        return cluster

    def at_stake() -> list[Request]:
        return [one for one in picked if isinstance(shown := foreseen.get(one), Cluster) and shown.changed]

    def end_all(env: Environment, _request: Request) -> bool:
        for one in () if env.check_mode else picked:  # also those whose turn has not come
            call.leaves_going(one, NOT_ENDED)
        try:
            selection.end_each(env, picked, foresee if env.check_mode else end_one)
        except SkyError as error:
            if call.dryrun or not env.check_mode or not at_stake():
                raise
            env.warn(str(error))  # as with -y, it stops none of the others
        return bool(at_stake())

    call.do_if_agreed(end_all, request, lambda: f"{verb} {_names(at_stake())}?", f"{doing} {_names(picked)}")


def _is_typed(request: Request, one: Request) -> bool:
    """Whether the user gave that cluster's very name, and not only a glob."""
    return one.cluster.name in (request.get("matching") or [request.get("cluster")])


def _is_a_limit(value: float | None) -> bool:
    return value is not None and value >= 0


def _names(picked: Iterable[Request]) -> str:
    """All of them, as the lines above a question may have gone to a file. Twins have their places."""
    names = [f"{one.cluster.name!r}{' on ' + one.get('infra') if one.get('infra') else ''}" for one in picked]
    return listing(names, limit=len(names))
