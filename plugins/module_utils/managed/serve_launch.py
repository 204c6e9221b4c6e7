"""What the launch of a replica adds to any other: its kind and place, and a way in for the balancer alone."""

from __future__ import annotations

import contextlib
import ipaddress
import socket
from collections.abc import Sequence
from dataclasses import replace

from ..cluster.abilities import OpensPorts
from ..engine import planning
from ..engine.environment import Environment
from ..engine.model import Nodes, Plan
from ..engine.nodes import Node, open_nodes
from ..engine.request import Request
from ..errors import InputError, SkyError
from ..plan.choice import Choice
from ..plan.columns import dollars
from ..plan.offer import Place
from ..providers import registry
from ..providers.common import firewall
from . import own_hosts, rollout
from .clusters import Launched, ReplicaWish

_DEAREST_SPREAD = 1.5  # times the first choice's price


class OverCapError(SkyError):
    def __init__(self, message: str, cheapest: float | None) -> None:
        super().__init__(message)
        self.cheapest = cheapest


def without_launch_hint(env: Environment, request: Request) -> Environment:
    """The one that sends a file with a `service` to `serve_up`."""
    hints = [key.message for key in request.task_file.unsupported if key.path == "service"]

    def warn(message: str) -> None:
        if message not in hints:
            env.warn(message)

    return replace(env, reporter=replace(env.reporter, warn=warn))


def as_replica(request: Request, wish: ReplicaWish) -> Request:
    def with_port(ports: tuple[str, ...]) -> tuple[str, ...]:
        is_among = any(first <= wish.port <= last for first, last in map(firewall.span_of, ports))
        return ports if is_among else (*ports, str(wish.port))

    task = request.task
    resources = tuple(replace(each, use_spot=wish.use_spot, ports=with_port(each.ports)) for each in task.resources)
    return replace(request, settled_tasks=(replace(task, resources=resources),))


def arranged(choices: Sequence[Choice], wish: ReplicaWish) -> list[Choice]:
    """Those within the cap. Spot replicas spread over the zones that are not much dearer than the first."""
    priced = [each for each in choices if each.hourly_cost is not None] if wish.needs_price else list(choices)
    fitting = [each for each in priced if wish.price_cap is None or (each.hourly_cost or 0) <= wish.price_cap + 1e-9]
    if not fitting:
        cheapest = min((each.hourly_cost or 0 for each in priced), default=None)
        raise OverCapError(f"Its cheapest price is {dollars(cheapest)}, for which the caps leave no room.", cheapest)
    if not wish.use_spot or (first_price := fitting[0].hourly_cost) is None:
        return fitting

    def is_close(choice: Choice) -> bool:
        return choice.hourly_cost is not None and choice.hourly_cost <= first_price * _DEAREST_SPREAD

    places = list(dict.fromkeys(str(each.offer.place) for each in fitting if is_close(each)))
    turns = {place: turn for turn, place in enumerate(rollout.spread(places, wish.taken, wish.ahead))}
    return sorted(fitting, key=lambda each: turns[str(each.offer.place)] if is_close(each) else len(turns))


def _is_near(place: Place, wish: ReplicaWish) -> bool:
    """Whether the balancer is on the same private network."""
    if place.provider == own_hosts.PROVIDER:
        return wish.balancer_place.startswith(place.provider)
    has_network = registry.about(place.provider).capabilities.launches_others
    return has_network and wish.balancer_place == str(Place(place.provider, place.region))


def with_ports_closed(plan: Plan, wish: ReplicaWish) -> Plan:
    """Where they can be opened to the balancer alone, or need not be opened at all."""

    def closed(choice: Choice) -> Choice:
        place = choice.offer.place
        able = registry.about(place.provider).capabilities
        if able.narrows_ports or _is_near(place, wish) or place.provider in ("local", own_hosts.PROVIDER):
            return replace(choice, resources=replace(choice.resources, ports=()))
        return choice

    return replace(plan, choices=tuple(map(closed, plan.choices)))


def reach(env: Environment, request: Request, nodes: Nodes, wish: ReplicaWish, launched: Launched) -> Launched:
    """Opens the replica's port, and adds where the balancer finds it."""
    cluster = nodes.cluster
    accelerator = planning.record_of(cluster).accelerator
    with open_nodes(env, nodes) as (head, *_workers):
        if head.provider.about.capabilities.narrows_ports and isinstance(head.provider, OpensPorts) and cluster.choice:
            spec = planning.spec_for(env, request, Plan(cluster, ()), cluster.choice)
            resources = replace(spec.resources, ports=(str(wish.port),))
            spec = replace(spec, resources=resources, port_sources=_balancer_as_seen_by(head, wish))
            head.provider.open_ports(spec, cluster.machines)
        host, port = _address_of(head, wish)
    return replace(
        launched,
        host=host,
        port=port,
        created_at=cluster.machines[0].created_at,
        accelerator=[accelerator.name, accelerator.count] if accelerator else [],
    )


def _balancer_as_seen_by(head: Node, wish: ReplicaWish) -> tuple[str, ...]:
    """A controller behind a gateway does not know its own public address, but the replica sees it log in."""
    private, public = wish.balancer_addresses
    if _is_near(head.machine.place, wish):
        addresses = [private]
    else:
        addresses = [public, *head.channel.run(["sh", "-c", 'echo; echo "$SSH_CONNECTION"']).text.split()[-4:-3]]
    found = []
    for address in filter(None, addresses):
        with contextlib.suppress(ValueError):
            found.append(str(ipaddress.IPv4Network(address)))
    if not found:
        raise SkyError("The balancer has no IPv4 address to which the replica's port could be opened.")
    return tuple(dict.fromkeys(found))


def _address_of(head: Node, wish: ReplicaWish) -> tuple[str, int | None]:
    """No port where replicas share the balancer's machine, and each needs another."""
    place = head.machine.place
    if head.channel.is_local:
        return "127.0.0.1", None
    if _is_near(place, wish) or (place.provider == own_hosts.PROVIDER and not _leads_away(head.address.external_ip)):
        return head.ip, wish.port
    endpoint = head.provider.endpoints(head.cluster.machines, [str(wish.port)]).get(str(wish.port), "")
    host, _colon, port = endpoint.rpartition(":")
    if not port.isdecimal():
        raise InputError(
            f"The balancer can't reach port {wish.port} of a replica on {place} at an address of its own. "
            f"Put the controller beside the replicas, with sky_controller={place.provider}."
        )
    return host.strip("[]"), int(port)


def _leads_away(host: str | None) -> bool:
    """An inventory's address may be a name that only ssh knows, or the near end of a tunnel."""
    try:
        return bool(host) and not ipaddress.ip_address(socket.gethostbyname(host or "")).is_loopback
    except (OSError, UnicodeError):
        return False
