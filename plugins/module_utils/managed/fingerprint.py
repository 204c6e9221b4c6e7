"""A task as a text that changes only when the task does, and not when Skylaunch learns a new key."""

from __future__ import annotations

from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

# The pools of version 0.1 store a digest of the `repr` of that version's types, which had these fields.
_FIRST_FIELDS = frozenset(
    """value at_least per_cpu name count idle_minutes down wait_for strategy max_restarts_on_errors
    recover_on_exit_codes provider region zone instance_type accelerator cpus memory use_spot max_hourly_cost disk_size
    disk_tier network_tier ports images docker_image accelerator_args labels autostop recovery priority url ref
    destination source mode store persistent path options num_nodes setup run workdir envs resources ordered
    file_mounts buckets volumes config inputs outputs estimated_seconds pool_workers origin""".split()  # noqa: SIM905
)


def spell_out(value: Any) -> str:
    """`repr`, without the later fields that have their defaults."""
    if isinstance(value, tuple):
        return f"({', '.join(map(spell_out, value))}{',' if len(value) == 1 else ''})"
    if not is_dataclass(value):
        return repr(value)
    shown = [
        f"{each.name}={spell_out(getattr(value, each.name))}"
        for each in fields(value)
        if each.repr and (each.name in _FIRST_FIELDS or getattr(value, each.name) != _default(each))
    ]
    return f"{type(value).__qualname__}({', '.join(shown)})"


def _default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()
