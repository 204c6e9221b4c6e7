"""Reads `resources` into a flat list of alternatives."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

from . import values
from .accelerators import read_accelerators, with_accelerator
from .fields import Field
from .infra import Infra, parse_infra, place, provider_name
from .keys import Sorter
from .model import Autostop, Recovery, Resources, WaitFor

DISK_TIERS = ("low", "medium", "high", "ultra", "best")
_OLDER_NAMES = {"gpus": "accelerators", "spot_recovery": "job_recovery"}
_STRATEGIES = ("EAGER_NEXT_REGION", "FAILOVER", "NONE")
_DOCKER = "docker:"
ONLY_CONTAINERS = ("kubernetes", "runpod", "vast")  # the providers that have no machine images
_PARSERS: dict[str, tuple[Any, ...]] = {
    "cpus": (values.cpus,),
    "memory": (values.memory,),
    "use_spot": (values.boolean,),
    "max_hourly_cost": (values.positive_number,),
    "disk_size": (values.gibibytes,),
    "disk_tier": (values.choice, DISK_TIERS),
    "network_tier": (values.choice, ("standard", "best")),
    "priority": (values.whole_number, -1000, 1000),
}
_MOST_ALTERNATIVES = 1000


def read_resources(field: Field, sorter: Sorter) -> tuple[tuple[Resources, ...], bool]:
    """The alternatives, and whether their order counts."""
    base = _keys(field, sorter)
    any_of, ordered = (base.pop(key).elements() if key in base else [] for key in ("any_of", "ordered"))
    if any_of and ordered:
        field.fail("it has both `any_of` and `ordered`. Keep one.")
    accelerators = base.get("accelerators")
    in_order = bool(accelerators and accelerators.is_list)
    if accelerators and (ordered or (any_of and in_order)) and len(read_accelerators(accelerators)) > 1:
        accelerators.fail("with several here, the order of the alternatives is unclear. Move them into the entries.")

    shared = _read(base, sorter)
    alternatives = [] if any_of or ordered else shared
    for entry in any_of or ordered:
        own = _keys(entry, sorter)
        for key in own.keys() & {"any_of", "ordered", "volumes"}:
            own[key].fail("this can't be set for one alternative. Move it directly under `resources`.")
        # A null in an entry takes back the key beside the list.
        named = {_OLDER_NAMES.get(key, key) for key in entry.node.value}
        inherited = {key: member for key, member in base.items() if key not in named}
        alternatives += [
            replace(resources, labels={**shared[0].labels, **resources.labels})
            for resources in _read({**inherited, **own}, sorter)
        ]
        if len(alternatives) > _MOST_ALTERNATIVES:
            field.fail(f"it has more than {_MOST_ALTERNATIVES} alternatives. Leave more of the choice to the planner.")
    return tuple(alternatives), len(alternatives) > 1 and (bool(ordered) or (in_order and not any_of))


def with_plain_images_as_containers(resources: Resources) -> list[Resources]:
    """Where every image is a container, `docker:` is optional. Images by region become one alternative each."""
    is_tag = any(resources.image_in(region) != resources.own_image_in(region) for region in resources.images)
    if resources.provider not in ONLY_CONTAINERS or resources.docker_image or is_tag:
        return [resources]
    by_region = {resources.region: resources.image_in(resources.region)} if resources.region else resources.images
    found = [replace(resources, region=region, images={}, docker_image=one) for region, one in by_region.items() if one]
    return found or [resources]


def read_labels(field: Field) -> dict[str, str]:
    return {key: "" if value.is_null else value.text() for key, value in field.items()}


def _keys(field: Field, sorter: Sorter) -> dict[str, Field]:
    keys = sorter.honoured(field, "resources")
    for older, newer in _OLDER_NAMES.items():
        if older in keys:
            if newer in keys:
                keys[older].fail(f"it is the older name of `{newer}`, which is given too. Keep one.")
            keys[newer] = keys.pop(older)
    return keys


def _read(keys: dict[str, Field], sorter: Sorter) -> list[Resources]:
    found: dict[str, Any] = {key: keys[key].parse(*parser) for key, parser in _PARSERS.items() if key in keys}
    found.update(_infra(keys)._asdict(), instance_type=_word(keys.get("instance_type")))
    if field := keys.get("ports"):
        ranges = [each for member in field.elements() for each in values.port_ranges(member.text(), member.where)]
        found["ports"] = values.merge_ports(ranges)
    if field := keys.get("labels"):
        found["labels"] = read_labels(field)
    if field := keys.get("image_id"):
        found["images"], found["docker_image"] = _images(field)
    if field := keys.get("accelerator_args"):
        found["accelerator_args"] = {
            key: member.text() if key == "runtime_version" else member.parse(values.boolean)
            for key, member in sorter.honoured(field, "resources.accelerator_args").items()
        }
    if field := keys.get("autostop"):
        found["autostop"] = _autostop(field, sorter)
    if field := keys.get("job_recovery"):
        found["recovery"] = _recovery(field, sorter)
    resources = Resources(**found)
    accelerators = read_accelerators(keys["accelerators"]) if "accelerators" in keys else []
    return [with_accelerator(resources, accelerator) for accelerator in accelerators] or [resources]


def _word(field: Field | None) -> str | None:
    return (field.text().strip() or None) if field else None


def _infra(keys: dict[str, Field]) -> Infra:
    if "infra" not in keys:
        provider = keys["cloud"].parse(provider_name) if "cloud" in keys else None
        return place(provider, _word(keys.get("region")), _word(keys.get("zone")))
    for key in ("cloud", "region", "zone"):
        if key in keys:
            keys[key].fail("it can't be used with `infra`. Write `infra: PROVIDER/REGION/ZONE` alone.")
    return keys["infra"].parse(parse_infra)


def _images(field: Field) -> tuple[dict[str | None, str], str | None]:
    """Machine images by region, and the container's image."""
    images: dict[str | None, str] = {}
    containers = set()
    for key, member in field.items() if field.is_mapping else [("null", field)]:
        image = member.text().strip()
        if not image.removeprefix(_DOCKER):
            member.fail("the image's name is empty. Give one, or remove the key.")
        if key == "docker" or image.startswith(_DOCKER):
            containers.add(image.removeprefix(_DOCKER).strip())
        else:
            images[None if key in ("null", "~") else key.strip()] = image
    if len(containers) > 1:
        field.fail("it names several container images. Give each region an entry of its own under `any_of`.")
    return images, next(iter(containers), None)


def _autostop(field: Field, sorter: Sorter) -> Autostop:
    if isinstance(field.node.value, bool):
        return Autostop(0 if field.node.value else -1)
    if not field.is_mapping:
        return Autostop(field.parse(values.idle_minutes))
    keys = sorter.honoured(field, "resources.autostop")
    rule = Autostop(keys["idle_minutes"].parse(values.idle_minutes) if "idle_minutes" in keys else 0)
    if "down" in keys:
        rule = replace(rule, down=keys["down"].parse(values.boolean))
    if "wait_for" in keys:
        wait_for = keys["wait_for"].parse(values.choice, ("jobs_and_ssh", "jobs", "none"))
        rule = replace(rule, wait_for=cast(WaitFor, wait_for))
    return rule


def _recovery(field: Field, sorter: Sorter) -> Recovery:
    keys = sorter.honoured(field, "resources.job_recovery") if field.is_mapping else {"strategy": field}
    recovery = Recovery()
    # To SkyPilot, `none` means that no strategy is named.
    if "strategy" in keys and (strategy := keys["strategy"].parse(values.choice, _STRATEGIES)) != "NONE":
        recovery = replace(recovery, strategy=strategy)
    if restarts := keys.get("max_restarts_on_errors"):
        recovery = replace(recovery, max_restarts_on_errors=restarts.parse(values.whole_number, 0))
    if codes := keys.get("recover_on_exit_codes"):
        numbers = {code.parse(values.whole_number, 0, 255) for code in codes.elements()}
        recovery = replace(recovery, recover_on_exit_codes=tuple(sorted(numbers)))
    return recovery
