"""Reads the `service` and `pool` sections, and checks that a task can be served."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import InputError
from . import values
from .fields import Field
from .keys import Sorter
from .model import Task
from .service_model import POLICIES, Probe, Scaling, Service, Tls

Keys = Mapping[str, Field]
Reader = Callable[[Field], Any]

_BY_ACCELERATOR = "instance_aware_least_load"
_LONGEST_SECONDS = 7 * 86400  # HAProxy's timers end at 24 days
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def _count(field: Field) -> int:
    return field.parse(values.node_count, 0)


def _delay(field: Field) -> float:
    return field.parse(values.duration)


def _period(field: Field) -> float:
    seconds = field.parse(values.duration)
    if not 0 < seconds <= _LONGEST_SECONDS:
        values.reject(field.plain(), field.where, "a number of seconds above 0, and at most a week")
    return seconds


def _path(field: Field) -> str:
    if not field.text().startswith(("/", "$")):
        field.fail("the path must start with `/`. Write it as in /health, with no host or port.")
    return field.text()


def _post_data(field: Field) -> str | None:
    if field.is_mapping or field.is_list:
        return json.dumps(field.plain())
    try:
        data = json.loads(field.text())
    except (ValueError, RecursionError):
        field.fail('this text is not JSON. Write a mapping, or JSON such as \'{"prompt": "hi"}\'.')
    return None if data is None else json.dumps(data)


def _headers(field: Field) -> dict[str, str]:
    return {name: value.text() for name, value in field.items()}


# By key: the field of the typed value, and how to read it.
_PROBE: dict[str, tuple[str, Reader]] = {
    "path": ("path", _path),
    "initial_delay_seconds": ("initial_delay_seconds", _delay),
    "timeout_seconds": ("timeout_seconds", _period),
    "endpoint_probe_interval_seconds": ("interval_seconds", _period),
    "consecutive_failure_threshold_timeout": ("failure_seconds", _delay),
    "post_data": ("post_data", _post_data),
    "headers": ("headers", _headers),
}
_SCALING: dict[str, tuple[str, Reader]] = {
    "num_overprovision": ("overprovision", _count),
    "upscale_delay_seconds": ("upscale_delay_seconds", _delay),
    "downscale_delay_seconds": ("downscale_delay_seconds", _delay),
    "base_ondemand_fallback_replicas": ("base_on_demand", _count),
    "dynamic_ondemand_fallback": ("dynamic_fallback", lambda field: field.parse(values.boolean)),
    "spot_placer": ("spot_placer", lambda field: field.parse(values.choice, ("dynamic_fallback",))),
    "queue_length_threshold": ("queue_threshold", lambda field: field.parse(values.whole_number, 1)),
}


def _given(keys: Keys, table: Mapping[str, tuple[str, Reader]]) -> dict[str, Any]:
    return {name: read(keys[key]) for key, (name, read) in table.items() if key in keys}


def read_service(field: Field, sorter: Sorter) -> Service:
    keys = sorter.honoured(field, "service")
    found: dict[str, Any] = {"scaling": _scaling(keys, sorter)}
    if "readiness_probe" in keys:
        found["probe"] = _probe(keys["readiness_probe"], sorter)
    if "ports" in keys:
        found["port"] = keys["ports"].parse(values.whole_number, 1, 65535)
    if "load_balancing_policy" in keys:
        found["policy"] = keys["load_balancing_policy"].parse(values.choice, POLICIES)
    if "tls" in keys:
        found["tls"] = _tls(keys["tls"], sorter)
    if "load_balancer" in keys:
        settings = sorter.honoured(keys["load_balancer"], "service.load_balancer")
        found.update({key: _period(each) for key, each in settings.items()})
    service = Service(**found)
    if service.scaling.qps_by_accelerator and service.policy != _BY_ACCELERATOR:
        rates = dict(keys["replica_policy"].items())["target_qps_per_replica"]
        rates.fail(f"a rate for each accelerator needs `load_balancing_policy: {_BY_ACCELERATOR}`. Add that.")
    if service.policy == _BY_ACCELERATOR and not service.scaling.qps_by_accelerator:
        keys["load_balancing_policy"].fail(
            "this policy needs a rate for each accelerator. "
            "Under `replica_policy`, write `target_qps_per_replica: {A100: 5, L4: 1}`, or use least_load."
        )
    return service


def _probe(field: Field, sorter: Sorter) -> Probe:
    if not field.is_mapping:
        return Probe(_path(field))
    keys = sorter.honoured(field, "service.readiness_probe")
    if "path" not in keys:
        field.fail("it needs a `path`. Add one, such as `path: /health`.")
    return Probe(**_given(keys, _PROBE))


def _tls(field: Field, sorter: Sorter) -> Tls:
    keys = sorter.honoured(field, "service.tls")
    if missing := [key for key in ("keyfile", "certfile") if key not in keys]:
        field.fail(f"it needs the paths of a key and of its certificate. Add `{'` and `'.join(missing)}`.")
    return Tls(keys["keyfile"].text(), keys["certfile"].text())


def _scaling(service: Keys, sorter: Sorter) -> Scaling:
    sizes = [key for key in service if key in ("replicas", "workers", "replica_policy")]
    if len(sizes) > 1:
        service[sizes[1]].fail(f"`{sizes[0]}` already says how many replicas there are. Keep one of the two.")
    if sizes != ["replica_policy"]:
        count = _count(service[sizes[0]]) if sizes else 1
        return Scaling(count, count)
    keys = sorter.honoured(service["replica_policy"], "service.replica_policy")
    if "min_replicas" not in keys:
        service["replica_policy"].fail("it needs `min_replicas`. Add that, or write `replicas: N` in its place.")
    minimum, maximum = _bounds(keys["min_replicas"], keys.get("max_replicas"))
    found = _given(keys, _SCALING)
    if rate := keys.get("target_qps_per_replica"):
        if "max_replicas" not in keys:
            rate.fail("a service that scales needs an upper bound. Add `max_replicas`.")
        if rate.is_mapping:
            found["qps_by_accelerator"] = _rates(rate)
        else:
            found["target_qps"] = rate.parse(values.positive_number)
    elif maximum != minimum:
        keys["max_replicas"].fail(
            "nothing says when to add replicas. Add `target_qps_per_replica`, or make this equal to `min_replicas`."
        )
    return Scaling(minimum, maximum, **found)


def _rates(field: Field) -> dict[str, float]:
    rates = {}
    for name, rate in field.items():
        if not re.fullmatch(r"[\w-]+(:[0-9]{1,6})?", name, re.ASCII):
            rate.fail("this is not an accelerator. Write a name such as A100, or with a count, A100:8.")
        rates[name] = rate.parse(values.positive_number)
    if not rates:
        field.fail("it is empty. Write a number, or one for each accelerator.")
    return rates


def _bounds(fewest: Field | None, most: Field | None) -> tuple[int, int]:
    minimum = _count(fewest) if fewest else 1
    maximum = _count(most) if most else minimum
    if most and maximum < minimum:
        most.fail(f"it is below the minimum, which is {minimum}. Raise it, or set a lower minimum.")
    return minimum, maximum


def read_pool(field: Field, sorter: Sorter) -> tuple[Scaling, int]:
    """Also the pool's size for those who know nothing of scaling."""
    keys = sorter.honoured(field, "pool")
    fewest = keys.get("min_workers") or keys.get("workers")
    size = _count(keys["workers"]) if "workers" in keys else max(1, _bounds(fewest, None)[0])
    if "max_workers" in keys:
        return Scaling(*_bounds(fewest, keys["max_workers"]), **_given(keys, _SCALING)), size
    # SkyPilot refuses these, but such pools exist.
    for key in keys.keys() - {"workers"}:
        sorter.ignore(keys[key], f"Without `max_workers` a pool does not scale itself: this one keeps {size}.")
    return Scaling(size, size), size


def service_port(task: Task) -> int:
    """The port at which replicas listen. Refuses a task that can be launched, but not served."""
    if task.service is None:
        raise InputError(f"{task.origin} has no `service` section. Add one, such as `service: {{replicas: 2}}`.")
    if not task.run:
        raise InputError(f"{task.origin} has no `run`. Add the command that starts the server.")
    _check_probe(task, task.service.probe)
    _check_spot(task, task.service.scaling)
    if task.service.port is not None:
        return task.service.port
    opened = {resources.ports for resources in task.resources}
    if len(opened) == 1 and len(ports := opened.pop()) == 1 and ports[0].isdigit():
        return int(ports[0])
    raise InputError(
        f"{task.locate('service')}: it is not clear at which port the server listens. "
        "Name it, as in `ports: 8080` under `service`, or open that port alone in `resources.ports`."
    )


def _check_probe(task: Task, probe: Probe) -> None:
    """Only now are its variables filled in. They may be secrets, so no value is quoted."""
    if not probe.path.startswith("/"):
        raise InputError(
            f"{task.locate('service.readiness_probe')}: the path must start with `/`. "
            "Give its variable such a value in `envs`."
        )
    for name, value in probe.headers.items():
        if not _HEADER_NAME.fullmatch(name) or not value.strip().isprintable():
            raise InputError(
                f"{task.locate('service.readiness_probe.headers')}: HTTP can't carry one of these. "
                "Remove spaces and colons from the names, and line breaks from the values."
            )


def _check_spot(task: Task, scaling: Scaling) -> None:
    kinds = {bool(resources.use_spot) for resources in task.resources}
    if len(kinds) > 1:
        raise InputError(
            f"{task.locate('resources')}: some alternatives are spot, and some are not. Make them all spot, and ask "
            "for on-demand replicas with `dynamic_ondemand_fallback` or `base_ondemand_fallback_replicas`."
        )
    for key in ("dynamic_ondemand_fallback", "base_ondemand_fallback_replicas", "spot_placer"):
        if getattr(scaling, _SCALING[key][0]) and kinds != {True}:
            raise InputError(
                f"{task.locate(f'service.replica_policy.{key}')}: this is for spot replicas. "
                "Add `use_spot: true` under `resources`, or remove it."
            )
