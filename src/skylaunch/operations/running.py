"""`launch`, `start` and `exec`: the engine's operations, in the order of the playbooks of those names."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.fleet import is_whole, wanted_count
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import (
    files,
    finishing,
    gpu_check,
    jobs,
    planning,
    remembered,
    summary,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.interruption import (
    HALF_BUILT,
    JOB_GOES_ON,
    NOT_ENDED,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Nodes, Plan, Progress
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.result import sky_result
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.columns import dollars

from ..call import Call
from .keeping import keeping_agents, note_agents


def launch(call: Call, request: Request) -> None:
    with keeping_agents(call.env(request)) as env:
        with call.timing("plan"), call.stage("Planning", keeps_line=False):
            plan = planning.plan(env, request)
            if request.get("roles"):
                from ..with_ansible import roles

                roles.review(request, call.inventories.in_use.get(env.key), call.masker)
        _carry_out(call, env, request, plan)


def start(call: Call, request: Request) -> None:
    env = call.env(request)
    with call.timing("plan"), call.stage("Planning", keeps_line=False):
        plan = planning.plan_restart(env, request)
    _carry_out(call, env, request, plan)


def execute(call: Call, request: Request) -> None:
    with (
        keeping_agents(call.env(request)) as env,
        _finishing(call, env, request),
        call.stage(f"Reaching {request.cluster.name}", keeps_line=False),
    ):
        with call.timing("plan"):
            nodes = planning.plan_job(env, request)
        call.leaves_going(request, "")
        with call.timing("files"), finishing.undoing_without_gpus(env, request, nodes.cluster):
            nodes = files.send(env, request, nodes, workdir_only=True)
        _run_job(call, env, request, nodes, with_setup=False)
    if call.dryrun:
        call.say(f"The job would run on {request.cluster.name!r}.")


def _question(plan: Plan) -> str | None:
    """None where the cluster runs as it is wanted, so that nothing is rented or deleted."""
    cluster, choice = plan.cluster, plan.choices[0]
    name, count, price = repr(cluster.id.name), choice.num_nodes, choice.offer.price
    cost = ", at an unknown price" if price is None else f", for {dollars(price * count)} an hour" if price else ""
    if not cluster.machines:
        return f"Launch the new cluster {name} on {choice.offer.place}{cost}?"
    if count < (size := wanted_count(cluster.machines)):
        return f"Delete {size - count} of the {size} nodes of {name}, with their disks?"
    if count > size:
        return f"Grow {name} from {size} to {count} nodes{cost}?"
    if cluster.status == "STOPPED":
        return f"Start {name} on {cluster.place}{cost}?"
    is_sound = is_whole(cluster.machines) and all(each.state in ("running", "starting") for each in cluster.machines)
    return None if is_sound else f"Start or replace the machines of {name} that don't run{cost}?"


def _carry_out(call: Call, env: Environment, request: Request, plan: Plan) -> None:
    from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.launch import bring_up

    if call.dryrun:
        return
    question, is_up, since = _question(plan), plan.cluster.status == "UP", len(call.reported)
    is_warm = is_up and not question and not remembered.is_half_built(env.home, env.key)
    if not is_warm:
        env.agents.close()
    if question:
        call.confirm(question, by_default=plan.choices[0].num_nodes >= len(plan.cluster.machines))
    with _finishing(call, env, request):
        env.note(plan.cluster)
        call.leaves_going(request, "" if is_warm else HALF_BUILT)
        with (
            call.timing("bring_up"),
            call.stage(f"Bringing {request.cluster.name} up to date") if is_warm else contextlib.nullcontext(),
            remembered.building(env, is_needed=not is_up),
            _undoing_without_gpus(call, env, request, since),
        ):
            nodes = bring_up(env, request, plan)
        if _has_new_runtime(call.reported[since:]) or request.get("roles"):
            env.agents.close()
        if request.get("roles"):
            nodes = _apply_roles(call, env, request, nodes)
        remembered.end_building(env.home, env.key)
        _run_job(call, env, request, nodes, with_setup=True)


def _has_new_runtime(reported: list[object]) -> bool:
    """An agent that was started early runs on the old one. The first value with daemons is the runtime's."""
    return next((value.changed for value in reported if isinstance(value, Nodes) and value.daemons), True)


def _apply_roles(call: Call, env: Environment, request: Request, nodes: Nodes) -> Nodes:
    from ..with_ansible import roles

    with call.timing("roles"), call.stage("Applying the roles"):
        roles.apply(request, call.inventories.in_use.get(env.key), call.masker)
        with finishing.undoing_without_gpus(env, request, nodes.cluster):  # a role may have installed the driver
            return gpu_check.require_visible(env, request, nodes)


def _run_job(call: Call, env: Environment, request: Request, nodes: Nodes, with_setup: bool) -> None:
    call.leaves_going(request, JOB_GOES_ON)
    with call.timing("job"), call.stage("Starting the job", keeps_line=False):
        jobs.run_job(env, request, nodes, with_setup)


@contextlib.contextmanager
def _undoing_without_gpus(call: Call, env: Environment, request: Request, since: int) -> Iterator[None]:
    """Which machines the launch created is known only once the block has failed."""
    try:
        yield
    except SkyError:
        if (cluster := Progress().after(call.reported[since:]).cluster) is None:
            raise
        with finishing.undoing_without_gpus(env, request, cluster):
            raise


@contextlib.contextmanager
def _finishing(call: Call, env: Environment, request: Request) -> Iterator[None]:
    """Whatever the block's outcome. An interrupt leaves all as it is, and says so."""
    since = len(call.reported)

    def finish(failed: bool) -> None:
        env.agents.close()
        progress = Progress().after(call.reported[since:])
        is_deleting = progress.ends_cluster
        call.leaves_going(request, NOT_ENDED if is_deleting else "")
        with call.timing("teardown"), call.stage("Deleting the cluster" if is_deleting else "Finishing", False):
            is_gone = finishing.finish(env, request, progress, failed)
        if progress.cluster and not (is_gone or call.dryrun) and (progress.has_job or not failed):
            note_agents(env, request, progress.cluster)
        if not call.dryrun and (progress.has_job or not failed):
            lines = summary.lines(sky_result(call.reported[since:]), summary.as_command(request))
            if lines:
                call.say("\n".join(lines))

    try:
        yield
    except Exception:
        try:
            finish(failed=True)
        except SkyError as later:  # the first failure is the one to report
            env.warn(str(later))
        raise
    finish(failed=False)
