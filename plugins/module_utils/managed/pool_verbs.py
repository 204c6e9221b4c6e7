"""`pool_apply` and `pool_down`."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ..engine import locate
from ..engine.environment import Environment
from ..engine.model import Part
from ..engine.nodes import Node
from ..engine.request import Request
from ..errors import InputError, SkyError
from ..waiting import wait_for
from . import accounting, controller

_WAIT_SECONDS = 3600


def describe_pool(pool: dict[str, Any]) -> dict[str, Any]:
    workers = [
        {
            "cluster": each["cluster"],
            "state": each["state"],
            "infra": each["place"],
            "is_current": each["folder"] == pool["folder"],
        }
        for each in pool["workers"]
    ]
    ready = sum(each["state"] == "ready" for each in workers)
    return {
        "name": pool["name"],
        "size": pool["target"]["count"] if pool["target"] else pool["size"],
        "min_workers": pool["size"],
        "max_workers": pool["scaling"]["maximum"] if pool["scaling"] else pool["size"],
        "ready": ready,
        "workers": workers,
        "failure": pool["failure"],
    }


def _size_in_words(size: int, scaling: dict[str, Any] | None) -> str:
    return f"{size} to {scaling['maximum']} worker(s)" if scaling else f"{size} worker(s)"


def _find(head: Node, name: str) -> dict[str, Any] | None:
    return next((pool for pool in head.runtime_agent.call("managed.pools") if pool["name"] == name), None)


def apply(env: Environment, request: Request) -> bool:
    from . import handing_over

    task = request.task
    name, size = request.get("pool") or request.cluster.name, request.get("workers", task.pool_workers)
    if size is None:
        raise InputError(f"{task.locate('pool')}: a pool needs a size. Add `pool: {{workers: 2}}`, or set sky_workers.")
    if task.run:
        env.warn(f"{task.locate('run')}: a pool's workers run only setup. Its jobs bring their own run.")
    accounting.refuse_budget_for_pool(request)
    rule = None if "workers" in request.values else task.pool
    scaling = asdict(rule) if rule and rule.maximum > rule.minimum else None
    size = scaling["minimum"] if scaling else size
    parcel = replace(handing_over.plan(env, request), purpose=("pool", name))
    digest, standing, in_charge = parcel.digest(), None, parcel.controller
    if parcel.controller.cluster.status == "UP":
        with controller.open_controller(parcel.controller) as head:
            standing = _find(head, name)
    if parcel.shortage and not standing:
        raise parcel.shortage
    reusable = (
        standing
        and standing["digest"] == digest
        and not standing["is_ending"]
        and standing["failed_folder"] != standing["folder"]
    )
    changed = not (standing and reusable and (standing["size"], standing["scaling"]) == (size, scaling))
    if changed:
        if standing:
            env.differs(f"- pool {name}: {_size_in_words(standing['size'], standing['scaling'])}")
        env.differs(f"+ pool {name}: {_size_in_words(size, scaling)}{'' if reusable else ', newly set up'}")
    if env.check_mode:
        return changed
    if changed:
        with handing_over.controller_ready(env, parcel) as (head, orders):
            folder = standing["folder"] if standing and reusable else parcel.send(head)
            order = {"name": name, "size": size, "folder": folder, "digest": digest, "providers": parcel.providers}
            head.runtime_agent.call("managed.order_pool", order={**order, "scaling": scaling}, **orders)
        in_charge = replace(in_charge, cluster=head.cluster)
    with controller.open_controller(in_charge) as head:
        _await_workers(env, request, head, name)
    return changed


def _await_workers(env: Environment, request: Request, head: Node, name: str) -> None:
    """Workers that still have a job are left to finish it, and count as they are."""
    told = set()

    def is_settled() -> bool:
        pool = _find(head, name)
        if pool is None:
            raise SkyError(f"The pool {name!r} was taken down meanwhile.")
        env.note(Part("pool", shown := describe_pool(pool)))
        if pool["failed_folder"] == pool["folder"]:
            raise SkyError(
                f"The workers of the pool {name!r} can't be set up. Mend the file and apply it.\n{pool['failure']}"
            )
        if pool["failure"] and pool["failure"] not in told:
            told.add(pool["failure"])
            env.say(pool["failure"])
        is_steady = pool["applied"] == pool["mark"] and shown["ready"] == len(pool["workers"]) >= pool["size"]
        return bool(request.get("detach") or is_steady)

    wait_for(is_settled, f"the workers of the pool {name!r}", _WAIT_SECONDS, env.say, 1)


def down(env: Environment, request: Request) -> bool:
    if not (request.get("pool") or request.names_a_cluster):
        raise InputError("pool_down needs sky_pool, the pool's name.")
    name = request.get("pool") or request.cluster.name
    found = controller.existing(env, request)
    if found is None:
        if why := locate.why_none_was_asked(env, request):
            raise InputError(f"Can't tell whether the pool {name!r} exists, so nothing was taken down. {why}")
        lack = f"{request.owner} has no jobs controller, and so no pool."
        env.say(f"Nothing was taken down: {lack} {locate.what_exists(env, request)}")
        return False
    nothing = f"Nothing was taken down: the jobs controller on {found.cluster.place} has no pool {name!r}."
    if found.cluster.status == "STOPPED":  # it stops only when it has no pool
        env.say(f"{nothing} Its pools: none.")
        return False
    with controller.open_controller(found) as head:
        if name not in (names := [pool["name"] for pool in head.runtime_agent.call("managed.pools")]):
            env.say(f"{nothing} Its pools: {', '.join(names) or 'none'}.")
            return False
        live = [
            str(job["id"]) for job in head.runtime_agent.call("managed.listing", all_jobs=False) if job["pool"] == name
        ]
        if live:
            raise InputError(
                f"The pool {name!r} still has the jobs {', '.join(live)}. Nothing was changed. "
                "Wait for them, or run jobs_cancel with the same sky_pool."
            )
        env.differs(f"- pool {name}")
        if not env.check_mode:
            head.runtime_agent.call("managed.end_pool", name=name)
            wait_for(lambda: _find(head, name) is None, "the pool's workers to be gone", _WAIT_SECONDS, env.say, 1)
    env.say(f"{'Would take' if env.check_mode else 'Took'} the pool {name!r} down, with its workers.")
    return True
