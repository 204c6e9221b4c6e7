"""Accelerators: their usual spelling, and the ways to ask for them."""

from __future__ import annotations

import re
from dataclasses import replace

from . import values
from .fields import Field
from .limits import MOST_ALTERNATIVES
from .model import Accelerator, Resources

# GiB on each device, by maker, for requests such as `24GB+`.
_MEMORY = {
    "nvidia": {
        "M60": 8, "P4": 8, "K80": 12, "P100": 16, "T4": 16, "T4g": 16, "V100": 16, "A4000": 16, "RTXA4000": 16,
        "A10": 24, "A10G": 24, "A30": 24, "L4": 24, "P40": 24, "A5000": 24, "RTXA5000": 24, "RTX3090": 24,
        "RTX4090": 24, "RTX5090": 32, "V100-32GB": 32, "A100": 40, "A40": 48, "A6000": 48, "RTXA6000": 48, "L40": 48,
        "L40S": 48, "RTX6000-Ada": 48, "A100-80GB": 80, "A100-80GB-SXM": 80, "H100": 80, "H100-SXM": 80,
        "H100-MEGA": 80, "GH200": 96, "H200": 141, "B200": 180,
    },
    "amd": {"Radeon Pro V520": 8, "MI300": 192, "MI300X": 192, "MI325X": 256},
    "intel": {"Gaudi HL-205": 32},
}  # fmt: skip
_OTHER_NAMES = ("Inferentia", "Inferentia2", "Trainium", "Trainium2", "Radeon MI25", "RTX2000-Ada", "RTX4000-Ada")
_SPELLING = {name.upper(): name for names in (*_MEMORY.values(), _OTHER_NAMES) for name in names}
_SPELLING["A100-40GB"] = "A100"
# These are the names of GKE's node labels, and exist only there.
_GKE_TPUS = ("tpu-v4-podslice", "tpu-v5-lite-device", "tpu-v5-lite-podslice", "tpu-v5p-slice", "tpu-v6e-slice")
_BY_MEMORY = re.compile(r"(?:([a-z]+):)?([0-9]+[mgt]b\+?)(?::([^:]*))?", re.IGNORECASE)
_WANTED = "NAME or NAME:COUNT, such as A100:8, or a set {L4:1, A10G:1} or list [H100:8, A100:8] of those"


def canonical_name(name: str) -> str:
    """One spelling for each accelerator: TPUs in lower case, the rest in capitals unless their maker differs."""
    name = name.strip()
    return name.lower() if name.lower().startswith("tpu-") else _SPELLING.get(name.upper(), name.upper())


def read_accelerators(field: Field) -> list[Accelerator]:
    """The alternatives of a single request, a mapping or a list, in the order written."""
    if field.is_mapping:
        requests = [(key if count.is_null else f"{key}:{count.text()}", count) for key, count in field.items()]
    else:
        requests = [(_request_in(member), member) for member in field.elements()]
    found = []
    for text, member in dict(requests).items():
        found += _parse(text, member.where)
        if len(found) > MOST_ALTERNATIVES:
            field.fail(f"it has more than {MOST_ALTERNATIVES} alternatives. Leave more of the choice to the planner.")
    return found


def with_accelerator(resources: Resources, accelerator: Accelerator | None) -> Resources:
    """A TPU implies its provider."""
    provider = resources.provider
    if provider is None and accelerator and accelerator.is_tpu:
        provider = "kubernetes" if accelerator.name in _GKE_TPUS else "gcp"
    return replace(resources, accelerator=accelerator, provider=provider)


def _request_in(member: Field) -> str:
    """`- A100: 8`, with a space, is a mapping to YAML."""
    if member.is_mapping and len(member.node.value) == 1:
        name, count = next(member.items())
        return name if count.is_null else f"{name}:{count.text()}"
    return member.text()


def _parse(text: str, where: str) -> list[Accelerator]:
    if match := _BY_MEMORY.fullmatch(text.strip()):
        return [Accelerator(name, _count(match[3], where)) for name in _with_memory(match[1], match[2], where)]
    name, colon, count = text.partition(":")
    if not re.fullmatch(r"\w[\w .+/()-]*", name.strip()) or ":" in count:
        values.reject(text, where, _WANTED)
    return [Accelerator(canonical_name(name), _count(count if colon else None, where))]


def _count(text: str | None, where: str) -> float:
    count = 1.0 if text is None else values.positive_number(text, f"{where}: the count")
    return int(count) if count.is_integer() else count


def _with_memory(maker: str | None, size: str, where: str) -> list[str]:
    wanted = values.memory(size, where)
    makers = [values.choice(maker, f"{where}: the maker", _MEMORY)] if maker else list(_MEMORY)
    devices = {name: memory for each in makers for name, memory in _MEMORY[each].items()}
    names = [name for name, has in devices.items() if has == wanted.value or (wanted.at_least and has > wanted.value)]
    if not names:
        sizes = ", ".join(f"{memory}GB" for memory in sorted(set(devices.values())))
        values.reject(size, where, f"an accelerator's name or its memory ({sizes}; add + for at least)")
    return names
