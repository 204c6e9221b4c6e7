"""What is refused, or warned of, before a service rents anything."""

from __future__ import annotations

import contextlib
import ipaddress
import itertools
import os
from collections.abc import Iterator

from ..engine.environment import Environment
from ..errors import InputError
from ..plan.columns import dollars
from ..providers import registry
from ..task.service_model import Scaling
from .handing_over import Parcel
from .serve_model import ServiceOrder

PORT_VARIABLE = "SKYLAUNCH_PORT"
_LOOPBACK = ipaddress.IPv4Address("127.0.0.1")
_MOST_FILES, _LARGEST_FILE = 2000, 2**20


def has_fixed_port(parcel: Parcel, rule: Scaling) -> bool:
    """Whether the replicas share this machine, and the server takes no notice of the port that each is given."""
    if "local" not in parcel.providers or any(PORT_VARIABLE in text for text in _texts_of(parcel)):
        return False
    task = parcel.request.task
    if rule.maximum + rule.overprovision > 1:
        raise InputError(
            f"{task.locate('run')}: on local, replicas share this machine, so each needs a port of its own. "
            f"Have the server listen on ${PORT_VARIABLE}, or ask for one replica."
        )
    return True


def _texts_of(parcel: Parcel) -> Iterator[str]:
    task = parcel.request.task
    yield from filter(None, [task.run, task.setup])
    paths = (path for source in parcel.local_sources for name, path in parcel.files_of(source) if name[:5] != ".git/")
    for path in itertools.islice(paths, _MOST_FILES):
        with contextlib.suppress(OSError):
            if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_FILE:
                with open(path, encoding="utf-8", errors="replace") as file:
                    yield file.read()


def check_costs(order: ServiceOrder, spent: float) -> None:
    version, cap, budget = order.latest, order.max_hourly_cost, order.max_total_cost
    rule = Scaling(**version.scaling)
    if version.hourly_cost is None and (cap is not None or budget is not None):
        name = "sky_max_hourly_cost" if cap is not None else "sky_max_total_cost"
        raise InputError(f"{name} can't be kept, as the price of a replica is unknown. Choose a place with a price.")
    count = max(rule.minimum + rule.overprovision, 1)
    if cap is not None and (least := count * (version.hourly_cost or 0)) > cap + 1e-9:
        raise InputError(
            f"sky_max_hourly_cost is for the whole service, and {count} replica(s) cost at least {dollars(least)} an "
            f"hour, not {dollars(cap)}. Raise it, or ask for fewer or smaller replicas."
        )
    if budget is not None and spent >= budget:
        raise InputError(f"sky_max_total_cost: the service has cost {dollars(spent)} already. Give more than that.")


def check_hosts(parcel: Parcel, rule: Scaling) -> None:
    """For a new service: one that exists holds some of the hosts itself."""
    if parcel.shortage:
        raise parcel.shortage
    choice, task = parcel.chosen[0], parcel.request.task
    wanted, free = (rule.minimum + rule.overprovision) * task.num_nodes, choice.offer.available_nodes
    if parcel.providers == ["inventory"] and len(task.resources) == 1 and free is not None and free < wanted:
        raise InputError(
            f"{task.locate('service')}: its replicas need {wanted} host(s), and {choice.offer.place} has {free} free "
            "that fit. Add or free hosts, or ask for fewer replicas."
        )


def warn_of_access(env: Environment, order: ServiceOrder) -> None:
    front = order.front
    ranges = map(ipaddress.IPv4Network, front["source_ranges"])
    if (
        order.balancer_place.startswith("local")
        and front["source_ranges"]
        and all(_LOOPBACK not in each for each in ranges)
    ):
        env.warn(
            f"sky_source_ranges leaves out {_LOOPBACK}, so use the endpoint's port at another address of this machine."
        )
    is_narrowed = front["source_ranges"] and not any(each.endswith("/0") for each in front["source_ranges"])
    if not (front["token_digest"] or is_narrowed):
        if front["bind"] != "127.0.0.1":
            env.warn("The endpoint is open to all who can reach it. Set sky_service_token, or sky_source_ranges.")
            return
        env.warn("The endpoint is open to all users of this machine. Set sky_service_token.")
    if front["token_digest"] and not order.tls_digest and front["bind"] != "127.0.0.1":
        env.warn("Without service.tls, the token crosses the network unencrypted.")
    own = order.balancer_place.partition("/")[0]
    for about in map(registry.about, order.providers):
        able = about.capabilities
        if about.name == "local":
            env.warn(
                "On local, no token or range guards a replica's own port. It is open to all users of this machine, "
                "and to the network too unless the server listens on 127.0.0.1 alone."
            )
        elif not (able.narrows_ports or (about.name == own and able.launches_others)):
            env.warn(
                f"On {about.name}, no firewall of ours shields the replicas: whoever can reach their own port gets "
                "past the token and the source ranges."
            )
