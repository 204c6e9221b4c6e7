"""Finds the owner's jobs controller, or makes it. It is an ordinary small cluster with a fixed name."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..engine import locate
from ..engine.environment import Environment, Reporter
from ..engine.model import Cluster, Nodes, Plan, Progress
from ..engine.nodes import Node, open_nodes
from ..engine.request import CONTROLLERS, Purpose, Request
from ..errors import InputError, SkyError
from ..plan.offer import Place
from ..providers import registry
from ..task.infra import parse_infra
from ..waiting import Say
from . import accounting

# Two names, so that trying a job on this machine never ties a cloud's jobs to a laptop.
REMOTE_NAME, LOCAL_NAME = CONTROLLERS
_IDLE_MINUTES = 10
_SIZE = {"cpus": "2+", "memory": "4+", "disk_size": 100}
# What describes the site, and so holds for the controller as for its jobs.
SITE_VARIABLES = (
    *("catalog_mirror", "apt_mirrors", "apt_timeout", "package_index", "proxy", "wheel_dir", "python_mirror"),
    "nvidia_mirror",
    "conda_installer",
    "ledger",
)


class NotStartedError(SkyError):
    """Check mode met a controller that is not up. Starting it would bill."""


@dataclass(frozen=True)
class JobsController:
    env: Environment
    request: Request
    cluster: Cluster  # without machines, it is yet to be launched
    may_start: bool = True

    @property
    def provider(self) -> str:
        return self.cluster.place.provider if self.cluster.machines else self.request.named_providers[0]


def _describe(env: Environment, request: Request, name: str, **more: Any) -> JobsController:
    given = {key: request.get(key) for key in (*SITE_VARIABLES, "providers", "catalog_dir", "ssh_key")}
    given |= {"cluster": name, "owner": request.owner, "idle_minutes": _IDLE_MINUTES, **more}
    given["config"] = {key: section for key, section in request.config.items() if key in registry.names()} or None
    if name == LOCAL_NAME:
        given["infra"] = "local"
    own = Request(given, request.environ, request.awx, purpose=Purpose("controller", name))
    # Its cluster is no part of the result, or of the diff, of the work that it is given.
    reporter = Reporter(env.reporter.say, env.reporter.warn, stage=env.reporter.stage, transfer=env.reporter.transfer)
    own_env = Environment.of(own, reporter, inventory=env.inventory)
    return JobsController(own_env, own, Cluster(own.cluster), may_start=not env.check_mode)


def _named(request: Request) -> str | None:
    if (infra := request.get("controller")) is None:
        return None
    return LOCAL_NAME if parse_infra(infra, "sky_controller").provider == "local" else REMOTE_NAME


def _look(env: Environment, request: Request, name: str) -> JobsController:
    found = _describe(env, request, name, infra=request.get("controller"))
    return replace(found, cluster=locate.find(found.env, found.request, to_launch=name == LOCAL_NAME))


def all_existing(env: Environment, request: Request) -> list[JobsController]:
    """The one that the request names, or else both."""
    named = _named(request) or (LOCAL_NAME if request.named_providers == ["local"] else None)
    found: list[JobsController] = []
    for name in [named] if named else [LOCAL_NAME, REMOTE_NAME]:
        try:
            found += [each for each in [_look(env, request, name)] if each.cluster.machines]
        except SkyError as error:
            if not found:
                raise
            env.warn(str(error))
    return found


def passed_over(env: Environment, request: Request) -> list[JobsController]:
    """The one elsewhere, which `all_existing` does not look for when the work is on `local`."""
    if _named(request) or request.named_providers != ["local"]:
        return []
    return [each for each in [_look(env, request, REMOTE_NAME)] if each.cluster.machines]


def existing(env: Environment, request: Request) -> JobsController | None:
    """For questions. With two controllers, the user must say which."""
    if len(found := all_existing(env, request)) > 1:
        raise InputError(
            f"{request.owner} has two jobs controllers. Say which, with sky_controller: local or {found[1].provider}."
        )
    return found[0] if found else None


def for_work_in(env: Environment, request: Request, place: Place) -> JobsController:
    """The controller for work that would start in `place`. Unless it exists, its machines are yet to be planned."""
    able = registry.about(place.provider).capabilities
    is_local = able.only_when_named or able.own_machines
    found = _look(env, request, _named(request) or (LOCAL_NAME if is_local else REMOTE_NAME))
    if found.cluster.machines or found.cluster.id.name == LOCAL_NAME:
        return found
    infra = request.get("controller") or str(Place(place.provider, place.region))
    env.say(f"There is no jobs controller yet. It takes a small machine of its own on {infra}, which stops when idle.")
    return _describe(env, request, REMOTE_NAME, task={"resources": {"infra": infra, **_SIZE}})


@contextlib.contextmanager
def launched(controller: JobsController, head_packages: Sequence[str]) -> Iterator[Nodes]:
    """Launches the controller, or brings it up to date. The work that it is given takes over the launch's hold."""
    from ..engine import planning

    if not controller.cluster.machines:
        controller.env.say("Launching the jobs controller")
    plan = replace(planning.plan(controller.env, controller.request), manages_clusters=True)
    with _brought_up(controller, plan, head_packages, takes_work=True) as nodes:
        yield nodes


@contextlib.contextmanager
def _brought_up(
    controller: JobsController, plan: Plan, head_packages: Sequence[str] = (), takes_work: bool = False
) -> Iterator[Nodes]:
    from ..engine import finishing, launch

    reported: list[object] = [plan.cluster]
    env = replace(controller.env, reporter=replace(controller.env.reporter, note=reported.append))
    failed = True
    try:
        yield launch.bring_up(env, controller.request, plan, head_packages)
        failed = False
    finally:
        if failed or not takes_work:
            finishing.finish(env, controller.request, Progress().after(reported), failed)


@contextlib.contextmanager
def open_controller(controller: JobsController) -> Iterator[Node]:
    """Its head. One that has stopped itself is started, and stops again after a few idle minutes."""
    known: Cluster | Nodes = controller.cluster
    if controller.cluster.status != "UP":
        from ..engine import planning

        if not controller.may_start:
            raise NotStartedError(
                f"The jobs controller on {controller.cluster.place} is not up, so it was not asked. "
                "A check starts no machine; jobs_queue does."
            )
        controller.env.say("Starting the jobs controller, which had stopped")
        plan = planning.plan_restart(controller.env, controller.request, controller.cluster)
        with _brought_up(controller, plan) as known:
            pass
    with open_nodes(controller.env, known) as nodes:
        nodes[0].reach(nodes[0].runtime_agent)
        yield nodes[0]
        accounting.fetch_history(controller.env, controller.request, nodes[0])


def start_if_agreed(env: Environment, request: Request, confirm: Say) -> None:
    """Before a question that only the controller can fill in. `confirm` raises for a no."""
    if (found := existing(env, request)) and found.cluster.status != "UP":
        confirm(f"The jobs controller on {found.cluster.place} is not up. Start it, to see its jobs?")
        with open_controller(found):
            pass


def refuse_while_busy(env: Environment, request: Request) -> None:
    """Ending a controller would leave its jobs' clusters with nobody to delete them."""
    if request.cluster.name not in CONTROLLERS:
        return
    try:
        if (cluster := locate.find(env, request)).status != "UP":
            return
        with open_controller(JobsController(env, request, cluster)) as head:
            live = [
                f"job {job['id']} ({job['name']}, {job['status']})"
                for job in head.runtime_agent.call("managed.listing", all_jobs=False)
            ]
            live += [f"pool {pool['name']}" for pool in head.runtime_agent.call("managed.pools")]
            live += [f"service {each['shown']['name']}" for each in head.runtime_agent.call("serving.services")]
    except SkyError as error:
        env.warn(f"Can't ask the jobs controller whether it has live jobs; status shows their clusters. {error}")
        return
    if live:
        raise InputError(
            f"The jobs controller is still in charge of: {', '.join(live)}. Nothing was changed. "
            "End them first, with jobs_cancel (-e sky_all=true), pool_down and serve_down."
        )
