"""Finds variables that were meant for us and would be ignored: a misspelt name, or one without its prefix."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from .variables import PREFIX, READERS, RESULTS

_ABOUT_A_HOST = "sky_host_"  # the inventory provider checks those
_SET_BY_TOOLS = ("ansible_", "awx_", "tower_", "_")
_CLOSE_ENOUGH = 0.8
# What task files and other tools call them.
_OTHER_WORDS = {
    **dict.fromkeys(("name", "cluster_name"), "cluster"),
    **dict.fromkeys(("cloud", "region", "zone"), "infra"),
    **dict.fromkeys(("task_file", "file", "yaml"), "task"),
    **dict.fromkeys(("command", "cmd"), "run"),
    **dict.fromkeys(("autostop", "idle_minutes_to_autostop"), "idle_minutes"),
    **dict.fromkeys(("job_id", "job_ids"), "job"),
    "accelerators": "gpus",
    "nodes": "num_nodes",
    "spot": "use_spot",
    "pool_name": "pool",
    "service_name": "service",
    "token": "service_token",
}


@dataclass(frozen=True)
class Slip:
    name: str
    meant: str | None  # with its prefix
    is_certain: bool  # otherwise it may be a variable of the user's own

    def __str__(self) -> str:
        advice = f"Did you mean {self.meant!r}?" if self.meant else "docs/variables.md lists them all."
        return f"{self.name} is not a variable of skylaunch.cluster. {advice}"


def misspelt(
    variables: Mapping[str, Any], templated: Callable[[str], Any], matter: Collection[str], are_set: Collection[str]
) -> list[Slip]:
    """Among the play's variables. Of ours, less their prefix, the step reads `matter`, and `are_set` have a value."""
    slips = []
    for name in sorted(name for name in variables if name.lower().startswith((PREFIX, "sky-"))):
        if name.removeprefix(PREFIX) in READERS or name in RESULTS or name.startswith(_ABOUT_A_HOST):
            continue
        if isinstance(variables[name], Mapping) and "changed" in variables[name]:  # a registered result
            continue
        word = name[len(PREFIX) :]
        meant = _nearest(word)
        is_missed = meant in matter and meant not in are_set and word not in _OTHER_WORDS
        slips.append(Slip(name, meant and PREFIX + meant, is_missed and _could_be(meant or "", name, templated)))
    return slips


def unprefixed(extra_names: Iterable[str], are_set: Collection[str], are_all_for_us: bool) -> list[Slip]:
    """Among those given with -e. A playbook or a role of the user's may have its own use for them."""
    slips = []
    for name in sorted(name for name in extra_names if not name.lower().startswith((PREFIX, "sky-", *_SET_BY_TOOLS))):
        meant = name if name in READERS else _nearest(name.lower().removeprefix("sky")) if are_all_for_us else None
        if meant and meant not in are_set:
            slips.append(Slip(name, PREFIX + meant, are_all_for_us))
    return slips


def _nearest(word: str) -> str | None:
    import difflib

    word = word.lower().replace("-", "_")
    return _OTHER_WORDS.get(word) or next(iter(difflib.get_close_matches(word, READERS, 1, _CLOSE_ENOUGH)), None)


def _could_be(meant: str, name: str, templated: Callable[[str], Any]) -> bool:
    """`sky_clusters: [a, b]` is a list to loop over, and no slip of the pen."""
    try:
        if isinstance(value := templated(name), Mapping | list):
            READERS[meant](value, name)
    except InputError:
        return False
    return True
