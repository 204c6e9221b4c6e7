"""`serve_status`, `serve_logs` and `serve_down`."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..engine import locate
from ..engine.environment import Environment
from ..engine.following import log_limit
from ..engine.model import Part
from ..engine.nodes import Node
from ..engine.request import JOBS_CONTROLLER, Request
from ..errors import InputError, SkyError
from ..plan.columns import dollars, listing, render
from ..waiting import wait_for
from . import controller, serve_endpoint
from .controller import JobsController
from .keeping import is_members_name
from .serve_files import BALANCER, CONTROLLER

_DOWN_SECONDS = 3600
_POLL_SECONDS = 0.5

Standing = dict[str, Any]  # see `agent.serving.services`


def find(head: Node, name: str) -> Standing | None:
    return next((each for each in head.runtime_agent.call("serving.services") if each["shown"]["name"] == name), None)


def holder_among(controllers: Sequence[JobsController], name: str) -> tuple[JobsController | None, Standing | None]:
    holders = []
    for found in controllers:
        with controller.open_controller(found) as head:
            holders += [(found, standing)] if (standing := find(head, name)) else []
    _refuse_twins([found for found, _standing in holders], name)
    return holders[0] if holders else (None, None)


def _refuse_twins(holders: Sequence[JobsController], name: str) -> None:
    if len(holders) > 1:
        choices = listing([each.provider for each in holders], "or")
        raise InputError(f"Two jobs controllers have a service {name!r}. Say which, with sky_controller: {choices}.")


class LogTail:
    """Reads one of a service's logs, a piece at a time."""

    def __init__(self, head: Node, name: str, part: int | str, offset: int | None, tail: int) -> None:
        self._agent, self._asked = head.runtime_agent, {"name": name, "part": part, "tail": tail}
        self._offset = offset

    def read(self) -> str | None:
        """None at its end."""
        answer = self._agent.call("serving.read_log", offset=self._offset, **self._asked)
        self._offset = answer["offset"]
        return str(answer["text"]).removesuffix("\n") if answer["text"] else None


def _all(env: Environment, request: Request, wakes: bool) -> Iterator[tuple[JobsController, dict[str, Any]]]:
    """A controller stops itself only when it has no service, but it may have been stopped from outside."""
    for found in controller.all_existing(env, request):
        if found.cluster.status == "STOPPED" and (env.check_mode or not wakes):
            env.say(f"The jobs controller on {found.cluster.place} is stopped, so it serves nothing.")
            continue
        with controller.open_controller(found) as head:
            services = head.runtime_agent.call("serving.services")
        found = replace(found, cluster=head.cluster)
        yield from ((found, {**each["shown"], "controller": found.provider}) for each in services)


def names_of_all(env: Environment, request: Request) -> list[str]:
    return list(dict.fromkeys(shown["name"] for _found, shown in _all(env, request, wakes=True)))


def refuse_orphans(env: Environment, request: Request, name: str) -> None:
    """For a service that no controller has. Its replicas may have outlived one, and only their labels tell."""
    machines = locate.ask(env, env.usable, lambda provider: provider.machines()).by_provider.values()
    records = [each.record for listed in machines for each in listed if each.record and each.state != "deleting"]
    ours = {each.id.name for each in records if each.origin == JOBS_CONTROLLER and each.id.owner == request.owner}
    left = {each for each in ours if is_members_name(each, name)}
    # A pool's workers are named alike, and so are the replicas of a service whose name is spelt a little otherwise.
    everywhere = request.with_variables(controller=None, infra=None, task=None)
    for found in controller.all_existing(env, everywhere) if left else ():
        with controller.open_controller(found) as head:
            members = [one for each in head.runtime_agent.call("managed.pools") for one in each["workers"]]
            members += [
                one for each in head.runtime_agent.call("serving.services") for one in each["shown"]["replicas"]
            ]
        left -= {each["cluster"] for each in members}
    if left:
        raise SkyError(
            f"No jobs controller has the service {name!r}, but these clusters were made for one of that name, and "
            f"still exist: {', '.join(sorted(left))}. End them with down."
        )


def _name_in(request: Request, verb: str) -> str:
    if not (request.get("service") or request.names_a_cluster):
        raise InputError(f"{verb} needs sky_service, the service's name.")
    return str(request.get("service") or request.cluster.name)


def _holder_of(env: Environment, request: Request, name: str) -> tuple[JobsController | None, str]:
    """The controller that has the service, or the words for its lack."""
    services = list(_all(env, request, wakes=True))
    holders = [found for found, shown in services if shown["name"] == name]
    _refuse_twins(holders, name)
    if not holders and (why := locate.why_none_was_asked(env, request)):
        raise InputError(f"Can't tell whether the service {name!r} exists. {why}")
    names = listing(sorted(shown["name"] for _found, shown in services)) or "none"
    asked = listing([about.name for about in env.usable])
    return next(iter(holders), None), f"{request.owner} has no service {name!r}. Asked: {asked}. Services: {names}."


def _absent(name: str) -> dict[str, Any]:
    return {"name": name, "status": "ABSENT", "version": None, "endpoint": None, "replicas": []}


def status(env: Environment, request: Request, names: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Of `names` or `sky_service`, and by default of all."""
    names = names or [name for name in [request.get("service") or request.get("cluster")] if name]
    services = [shown for _found, shown in _all(env, request, wakes=False) if not names or shown["name"] in names]
    env.note(Part("services", services))
    if len(names) == 1:
        env.note(Part("service", services[0] if services else _absent(names[0])))
    if services:
        say_services(env, services)
    elif why := locate.why_none_was_asked(env, request):
        env.warn(why)
    if lacking := [repr(name) for name in names if all(each["name"] != name for each in services)]:
        env.say(f"No service named {listing(lacking, 'or')}.")
    elif not services:
        env.say("No services.")
    return services


def say_services(env: Environment, services: Sequence[dict[str, Any]]) -> None:
    def price(row: dict[str, Any]) -> str | None:
        return dollars(row["hourly_cost"]) if row.get("infra", True) else None

    rows = [
        (
            *(each[key] for key in ("name", "status", "version")),
            f"{each['ready']} of {each['target']}",
            each["endpoint"],
            price(each),
            dollars(each["cost_so_far"]),
        )
        for each in services
    ]
    parts = [render(("SERVICE", "STATUS", "VERSION", "READY", "ENDPOINT", "PER HOUR", "COST SO FAR"), rows)]
    replicas = [
        (each["name"], *(one[key] for key in ("id", "status", "version", "infra")), _kind_of(one), price(one))
        for each in services
        for one in each["replicas"]
    ]
    if replicas:
        parts.append(render(("SERVICE", "REPLICA", "STATUS", "VERSION", "PLACE", "KIND", "PER HOUR"), replicas))
    parts += [f"{each['name']}: {each['message']}" for each in services if each["message"]]
    env.say("\n\n".join(parts))


def _kind_of(replica: dict[str, Any]) -> str:
    return "spot" if replica["use_spot"] else "on-demand"


def logs(env: Environment, request: Request) -> None:
    """Of `sky_replica`, by default the newest. With `sky_follow`, until that or the service is gone."""
    name = _name_in(request, "serve_logs")
    found, lack = _holder_of(env, request, name)
    if found is None:
        raise InputError(lack)
    with controller.open_controller(found) as head:
        logged = head.runtime_agent.call("serving.logged_replicas", name=name)
        part = _part_in(request, name, logged)
        if request.get("replica") is None:
            others = f" Others with a log: {listing(logged[-2::-1])}." if logged[1:] else ""
            env.say(f"The log of replica {part}, the newest.{others}" if logged else "The controller's log.")
        log, room = LogTail(head, name, part, None, request.get("tail", 0)), log_limit(request)
        while True:
            shown = (find(head, name) or {"shown": _absent(name)})["shown"]
            env.note(Part("service", shown))
            while room >= 0 and (text := log.read()) is not None:
                _show(env, text[:room])
                room -= len(text) + 1
            if room < 0:
                env.say("The rest of the log is not shown (sky_log_limit). sky_tail shows its end.")
            lives = shown["status"] != "ABSENT" and part in (CONTROLLER, BALANCER, *_ids_in(shown))
            if room < 0 or not (lives and request.get("follow", False)):
                return
            time.sleep(_POLL_SECONDS)


def _show(env: Environment, lines: str) -> None:
    if env.reporter.output:
        env.reporter.output(f"{lines}\n".encode())
    else:
        env.say(lines)


def _ids_in(shown: dict[str, Any]) -> list[int]:
    return [each["id"] for each in shown["replicas"]]


def _part_in(request: Request, name: str, logged: list[int]) -> int | str:
    part: int | str = request.get("replica", logged[-1] if logged else CONTROLLER)
    if part not in (CONTROLLER, BALANCER, *logged):
        choices = listing([CONTROLLER, BALANCER, *reversed(logged)], "or")
        raise InputError(f"sky_replica: the service {name!r} has no log of a replica {part}. Choose {choices}.")
    return part


def down(env: Environment, request: Request) -> bool:
    """Returns once the replicas and the endpoint are seen gone, and says whether there were any."""
    name = _name_in(request, "serve_down")
    found, lack = _holder_of(env, request, name)
    if found is None:
        refuse_orphans(env, request, name)
        env.note(Part("service", _absent(name)))
        env.say(f"Nothing was taken down: {lack}")
        return False
    env.differs(f"- service {name}")
    if not env.check_mode:
        with controller.open_controller(found) as head:
            _take_down(env, request, found, head, name)
    env.say(f"{'Would take' if env.check_mode else 'Took'} the service {name!r} down, with its replicas and endpoint.")
    return True


def _take_down(env: Environment, request: Request, found: JobsController, head: Node, name: str) -> None:
    agent, told, firewall_trouble = head.runtime_agent, set[str](), None
    try:  # first, since only a service that is still listed is taken down again
        serve_endpoint.set_ports(found, head, agent.call("serving.ports_without", name=name), exactly=True)
    except SkyError as error:
        firewall_trouble = error
    agent.call("serving.end_service", name=name)

    def is_gone() -> bool:
        standing = find(head, name)
        env.note(Part("service", standing["shown"] if standing else _absent(name)))
        if standing and (message := standing["shown"]["message"] or "") not in told and "be deleted" in message:
            if not told:  # its credentials may have expired
                from . import handing_over

                parcel = handing_over.Parcel(request, found, standing["order"]["providers"])
                handing_over.renew_access(env, parcel, head, with_hosts=False)
            told.add(message)
            env.say(message)
        return standing is None

    wait_for(is_gone, f"the replicas of the service {name!r} to be gone", _DOWN_SECONDS, env.say, 1)
    if firewall_trouble:
        env.warn(
            f"Nothing listens at the endpoint's port, but it is open until the controller's down. {firewall_trouble}"
        )
