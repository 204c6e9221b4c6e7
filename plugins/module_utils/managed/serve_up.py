"""`serve_up`: brings a service to the state that its file describes."""

from __future__ import annotations

import time
import uuid
from dataclasses import asdict, replace
from typing import Any

from ..cluster.model import Machine
from ..engine.environment import Environment
from ..engine.model import Part
from ..engine.nodes import Node
from ..engine.request import Request
from ..errors import InputError, SkyError
from ..node.stages import digest_of
from ..plan.columns import dollars
from ..plan.offer import Place
from ..providers import registry
from ..serving.balancer import digest_of as token_digest
from ..serving.balancer import find_haproxy, read_tls
from ..task.service import service_port
from ..task.service_model import Scaling, Service
from ..task.service_values import NO_TOKEN
from ..waiting import Say, say_nothing, wait_for
from . import controller, handing_over, serve_checks, serve_endpoint
from .handing_over import Parcel
from .serve_digest import replica_digest
from .serve_files import CONTROLLER
from .serve_launch import without_launch_hint
from .serve_model import ROLLING, ServiceOrder, Version
from .serve_verbs import LogTail, Standing, find, holder_among, say_services

# The driver keeps the first two for the whole service, and a replica rightly waits with idle GPUs.
_NOT_FOR_A_REPLICA = ("max_hourly_cost", "max_total_cost", "idle_gpu_minutes")
_BUILDING_SECONDS = 4 * 3600  # for launches and setups, besides the limits that the user sets
_TROUBLE_SECONDS = 20.0  # a balancer that fails for so long will not mend
_DRAINING_SECONDS = 30.0  # a long stream on an old replica is not waited for
_LEAVING = ("DRAINING", "SHUTTING_DOWN")


def up(env: Environment, request: Request, must_exist: bool = False, confirm: Say = say_nothing) -> bool:
    """Returns whether anything changed. `confirm` gets a question before that, and raises for a no."""
    env, task = without_launch_hint(env, request), request.task
    name, port = request.get("service") or request.cluster.name, service_port(task)
    service = task.service or Service()
    tls_pem = read_tls(service.tls, task.locate("service.tls")) if service.tls else None
    parcel, digest, standing = _pack(env, request.with_variables(**dict.fromkeys(_NOT_FOR_A_REPLICA)), name, port)
    parcel = replace(parcel, purpose=("service", name), more_secrets={"probe": asdict(service.probe)})
    in_charge = parcel.controller
    if in_charge.cluster.id.name == controller.LOCAL_NAME:
        find_haproxy()
    _check_standing(name, standing, must_exist)
    if standing is None:
        serve_checks.check_hosts(parcel, service.scaling)
    order = _order_for(request, parcel, name, _version_of(parcel, digest, port, standing), tls_pem, standing)
    serve_checks.check_costs(order, standing["shown"]["cost_so_far"] if standing else 0)
    serve_checks.warn_of_access(env, order)
    changes = _changes(order, standing)
    env.differs(*changes)
    if standing:
        env.note(Part("service", standing["shown"]))
    if env.check_mode:
        env.say(_forecast(order, bool(changes)))
        return bool(changes)
    offset = None
    if changes:
        confirm(f"{_forecast(order, True)} Go ahead?")
        in_charge, order, offset = _hand_over(env, parcel, order, tls_pem)
    with controller.open_controller(in_charge) as head:
        if not changes:
            handing_over.renew_access(env, parcel, head)
        shown = _await_rollout(env, request, head, order, LogTail(head, name, CONTROLLER, offset, -1))
    if not changes:
        env.say(f"Nothing was changed. {_forecast(order, False)}")
    say_services(env, [shown])
    return bool(changes)


def _pack(env: Environment, request: Request, name: str, port: int) -> tuple[Parcel, str, Standing | None]:
    """Also returns the digest of its replicas, and the service as it stands."""
    commits = handing_over.review(env, request)
    holder, standing = _look_for(env, request, name)
    probe = (request.task.service or Service()).probe
    if holder and standing:
        order = ServiceOrder.from_json(standing["order"])
        parcel = Parcel(request, holder, order.providers, commits=commits, cheapest=order.latest.hourly_cost)
        digest = replica_digest(parcel, probe, port)
        if digest != order.latest.digest:  # else a plan might find no room, as the replicas themselves hold it
            parcel = handing_over.plan(env, request, commits, holder)
        return parcel, digest, standing
    _refuse_twin(env, request, name)
    parcel = handing_over.plan(env, request, commits)
    if parcel.controller.cluster.machines and parcel.controller.cluster.status != "UP" and not env.check_mode:
        # Stopped from outside, it may have the service, whose token and caps must stay.
        with controller.open_controller(parcel.controller) as head:
            standing = find(head, name)
        parcel = replace(parcel, controller=replace(parcel.controller, cluster=head.cluster))
    return parcel, replica_digest(parcel, probe, port), standing


def _look_for(
    env: Environment, request: Request, name: str
) -> tuple[controller.JobsController | None, Standing | None]:
    """A service stays with its controller, wherever its replicas are to go."""
    try:
        controllers = controller.all_existing(env, request)
    except SkyError as error:
        named = map(registry.about, request.named_providers)
        if not request.named_providers or not all(about.capabilities.own_machines for about in named):
            raise
        env.warn(str(error))  # work on the user's own machines does not wait for a cloud
        return None, None
    return holder_among([each for each in controllers if each.cluster.status == "UP"], name)


def _refuse_twin(env: Environment, request: Request, name: str) -> None:
    """A controller elsewhere can't launch on this machine, and a second service would lack the first one's guards."""
    try:
        running = [each for each in controller.passed_over(env, request) if each.cluster.status == "UP"]
        holder = holder_among(running, name)[0]
    except SkyError as error:
        env.warn(f"Can't tell whether a jobs controller elsewhere has a service {name!r} too. {error}")
        return
    if holder:
        raise InputError(
            f"The service {name!r} has its jobs controller on {holder.provider}, so it can't move to local. "
            "Nothing was changed. Give another name with sky_service, or end that service first."
        )


def _check_standing(name: str, standing: Standing | None, must_exist: bool) -> None:
    if standing and standing["order"]["is_ending"]:
        raise InputError(f"The service {name!r} is being taken down. Wait for that with serve_down, then try again.")
    if must_exist and not standing:
        raise InputError(f"There is no service {name!r} to update in that place. serve_up makes one.")


def _version_of(parcel: Parcel, digest: str, port: int, standing: Standing | None) -> Version:
    """Without a folder unless the replicas of an earlier version will do."""
    service = parcel.request.task.service or Service()
    earlier = standing["reusable"] if standing else []
    return Version(
        number=standing["order"]["versions"][-1]["number"] if standing else 0,
        folder=next((each["folder"] for each in earlier if each["digest"] == digest), ""),
        digest=digest,
        port=port,
        scaling=asdict(service.scaling),
        uses_spot=parcel.request.task.resources[0].use_spot,
        hourly_cost=parcel.cheapest,
        has_fixed_port=serve_checks.has_fixed_port(parcel, service.scaling),
        is_on_own_machines=not any(registry.about(name).capabilities.rented for name in parcel.providers),
    )


def _order_for(
    request: Request, parcel: Parcel, name: str, version: Version, tls_pem: str | None, standing: Standing | None
) -> ServiceOrder:
    """A guard that the request leaves out stays, so that forgetting it opens nothing and lifts no budget."""
    service, in_charge = request.task.service or Service(), parcel.controller
    earlier = standing["order"] if standing else {"front": {}}
    token, budget = request.service_token, request.get("max_total_cost", earlier.get("max_total_cost"))
    ranges = request.get("source_ranges", earlier["front"].get("source_ranges", []))
    if token is None:
        digest = earlier["front"].get("token_digest")
    else:
        digest = None if token == NO_TOKEN else token_digest(token)
    front = {
        "port": earlier["front"].get("port"),
        "bind": "127.0.0.1" if in_charge.cluster.id.name == controller.LOCAL_NAME and not ranges else "0.0.0.0",
        "policy": service.policy,
        "token_digest": digest,
        "source_ranges": ranges,
        "stream_timeout_seconds": service.stream_timeout_seconds,
    }
    cap = request.get("max_hourly_cost", earlier.get("max_hourly_cost"))
    order = ServiceOrder(
        name,
        [version],
        front,
        endpoint=earlier.get("endpoint", ""),
        tls_digest=tls_pem and digest_of(tls_pem),
        mode=request.get("update_mode", ROLLING),
        max_hourly_cost=None if cap is None else float(cap),
        max_total_cost=budget if budget and budget > 0 else None,
        retry_seconds=request.get("retry_for", ServiceOrder.retry_seconds),
        providers=list(parcel.providers),
        balancer_place=in_charge.provider,
        request_id=uuid.uuid4().hex,
    )
    return _balanced_on(order, in_charge.cluster.machines[0]) if in_charge.cluster.machines else order


def _balanced_on(order: ServiceOrder, machine: Machine) -> ServiceOrder:
    address, place = machine.hosts[0], Place(machine.place.provider, machine.place.region)
    public = None if registry.about(place.provider).capabilities.own_machines else address.external_ip
    return replace(order, balancer_place=str(place), balancer_addresses=[address.internal_ip, public])


def _changes(order: ServiceOrder, standing: Standing | None) -> list[str]:
    """The lines of a diff."""
    title, version = f"service {order.name}", order.latest
    if standing is None:
        return [f"+ {title}: {_size_of(version)}"]
    earlier = ServiceOrder.from_json(standing["order"])
    parts = {
        "new replicas": version.digest != earlier.latest.digest,
        _size_of(version): version.scaling != earlier.latest.scaling,
        "the endpoint's settings": (order.front, order.tls_digest) != (earlier.front, earlier.tls_digest),
        "the endpoint's address": order.balancer_addresses != earlier.balancer_addresses,
        "the price cap": order.max_hourly_cost != earlier.max_hourly_cost,
        "the budget": order.max_total_cost != earlier.max_total_cost,
        "another try": standing["shown"]["failed_version"] is not None and version.digest == earlier.latest.digest,
    }
    return [f"+ {title}, version {version.number + 1}: {part}" for part, differs in parts.items() if differs]


def _size_of(version: Version) -> str:
    rule = Scaling(**version.scaling)
    return f"{rule.minimum}{f' to {rule.maximum}' if rule.maximum > rule.minimum else ''} replica(s)"


def _forecast(order: ServiceOrder, changes: bool) -> str:
    version = order.latest
    if not changes:
        return f"The service {order.name!r} is as its file describes it, at version {version.number}."
    each = f", each from {dollars(version.hourly_cost)} an hour" if version.hourly_cost != 0 else ""
    return f"Version {version.number + 1} of the service {order.name!r} would have {_size_of(version)}{each}."


def _hand_over(
    env: Environment, parcel: Parcel, order: ServiceOrder, tls_pem: str | None
) -> tuple[controller.JobsController, ServiceOrder, int]:
    """Also returns where the service's log stood before."""
    in_charge = parcel.controller
    parcel = replace(parcel, controller=serve_endpoint.with_first_port(in_charge))
    with handing_over.controller_ready(env, parcel) as (head, orders):
        agent = head.runtime_agent
        if not in_charge.cluster.machines:
            env.say("The idle rule is the jobs controller's, which is never idle while it has a service.")
        serve_endpoint.install_balancer(in_charge, head)
        port = agent.call("serving.claim_port", name=order.name)
        endpoint = serve_endpoint.publish(in_charge, head, port, bool(tls_pem))
        version = replace(order.latest, folder=order.latest.folder or parcel.send(head))
        order = replace(order, versions=[version], front={**order.front, "port": port}, endpoint=endpoint)
        order = _balanced_on(order, head.machine)
        offset = agent.call("serving.read_log", name=order.name, part=CONTROLLER, offset=None, tail=-1)["offset"]
        number = agent.call("serving.order_service", order=order.to_json(), tls_pem=tls_pem, **orders)
    order = replace(order, versions=[replace(version, number=number)])
    return replace(in_charge, cluster=head.cluster), order, offset


def _await_rollout(env: Environment, request: Request, head: Node, order: ServiceOrder, log: LogTail) -> dict[str, Any]:
    name, number = order.name, order.latest.number
    last_seen = dict.fromkeys(("a sound balancer", "the rollout going on"), time.monotonic())

    def is_since(event: str, happens: bool, seconds: float) -> bool:
        last_seen[event] = time.monotonic() if happens else last_seen[event]
        return time.monotonic() - last_seen[event] > seconds

    def outcome() -> dict[str, Any] | None:
        found = find(head, name)
        if found is None or found["order"]["is_ending"]:
            raise SkyError(f"The service {name!r} was taken down meanwhile.")
        env.note(Part("service", shown := found["shown"]))
        if request.get("detach"):
            return dict(shown)
        if text := log.read():
            env.say(text)
        if (latest := found["order"]["versions"][-1]["number"]) != number:
            raise SkyError(f"Version {latest} of the service {name!r} has taken the place of version {number}.")
        if not found["is_applied"]:
            return None
        trouble = found["balancer_trouble"]
        is_stuck = is_since("a sound balancer", not trouble, _TROUBLE_SECONDS)
        has_failed = shown["failed_version"] or found["is_spent"] or is_stuck
        is_over = has_failed or (found["is_rolled_out"] and not trouble)
        is_patient = not is_since("the rollout going on", not is_over, _DRAINING_SECONDS)
        if not is_over or (is_patient and any(each["status"] in _LEAVING for each in shown["replicas"])):
            return None
        if has_failed:
            raise SkyError(_failure_of(shown))
        return dict(shown)

    probe = (request.task.service or Service()).probe
    limit = _BUILDING_SECONDS + order.retry_seconds + 3 * probe.initial_delay_seconds
    return wait_for(outcome, f"version {number} of the service {name!r}", limit, env.say, 1)


def _failure_of(shown: dict[str, Any]) -> str:
    name, serves_on = shown["name"], shown["failed_version"] not in (None, shown["version"])
    state = f"Version {shown['version']} serves on at {shown['endpoint']}. " if serves_on else ""
    return (
        f"The service {name!r}: {shown['message']}\n"
        f"{state}serve_logs shows a replica's log. Run serve_up again once that is mended, or serve_down."
    )
