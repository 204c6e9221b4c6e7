"""The engine's messages name variables and playbooks. Here they name flags and verbs."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import partial

from .flags import FLAGS
from .registry import VERBS

_WORDS = {
    "task": "the task",
    "run": "a command",
    "job": "JOB",
    "paths": "PATH",
    "matching": "CLUSTER",
    "result": "what --json prints",
}
_PHRASES = (
    (r"""as in -e '\{"sky_envs": \{"(\w+)": "VALUE"\}\}'""", r"as in --env \1=VALUE"),
    (r"(?:ansible-playbook )skylaunch\.cluster\.(reap)\b", r"skylaunch \1"),
    (r"\b[Tt]he (check|logs) playbook|the playbook skylaunch\.cluster\.(check)", r"`skylaunch \1\2`"),
    (r"\bthis playbook ends", "this command ends"),
    (r"\bwith -i\b", "with --inventory"),
    (r"\bsky_result\.\w+", "sky_result"),
)
# Not within quotes, a path or a file's name, where it is the user's own text.
_ALONE = r"(?<![\w'\"/.~=-])"
_VARIABLE = rf"(?:-e |{_ALONE})sky_([a-z_]+)(?:=(true\b|false\b)?|(?![\w'\"/-]|\.\w))"
_PLAYBOOK = rf"{_ALONE}(jobs|pool|serve|volumes?|storage|cost)_([a-z]+)(?![\w'\"/-]|\.\w)"
# Where a message lists names, spells out a command or quotes a job's output.
_USERS_TEXT = (
    r"((?:Clusters there|names are|pools are|Its pools|Your services): .*?\.(?=\s|$)"
    r"|\bskylaunch (?:logs|ssh|down|serve down) .*"
    r"|\bJob \d+ \(.*\)"
    r"|\nIts last lines[^\n]*:\n(?s:.*?)(?=\nThe whole log is in |\Z))"
)
_UNKNOWN_CLUSTER = r"(?m)(Nothing was deleted: )?\S+ has no cluster named .* Clusters there: .*(?<!act on it)\.$"


def for_the_command(text: str, names: Collection[str] = ()) -> str:
    """`names` are the user's own, and stay: a cluster may be called `sky_task` or `cost_report`."""
    if _is_a_table(text) or not any(word in text for word in ("_", "playbook", " -i")):
        return text
    parts = re.split(_USERS_TEXT, text)
    parts[::2] = [_reworded(part, names) for part in parts[::2]]
    return "".join(parts)


def _reworded(text: str, names: Collection[str]) -> str:
    for pattern, replacement in _PHRASES:
        text = re.sub(pattern, replacement, text)
    return re.sub(_PLAYBOOK, partial(_verb, names), re.sub(_VARIABLE, partial(_flag, names), text))


def with_cure(error: str) -> str:
    """The engine says where it looked for a cluster, and what it found there."""
    return re.sub(_UNKNOWN_CLUSTER, _check_the_name, error)


def _check_the_name(found: re.Match[str]) -> str:
    return f"{found[0]} Check the name{'' if found[1] else ', or launch it first'}."


def _is_a_table(text: str) -> bool:
    """Its cells are the user's names and commands."""
    return "\n" in text and "  " in (header := text.partition("\n")[0]) and header.isupper()


def _flag(names: Collection[str], found: re.Match[str]) -> str:
    if found[0] in names:
        return found[0]
    name, switch = found[1], found[2]
    if name in _WORDS or name not in FLAGS:
        return _WORDS.get(name, found[0])
    spellings = FLAGS[name].names.split()[-1].split("/")
    if switch and not FLAGS[name].metavar:
        return spellings[0] if switch == "true" else spellings[1] if spellings[1:] else f"no {spellings[0]}"
    joint = " " if found[0].startswith("-e") else "="
    return spellings[0] + (f"{joint}{switch or ''}" if "=" in found[0] else "")


def _verb(names: Collection[str], found: re.Match[str]) -> str:
    if found[0] in names:
        return found[0]
    group, name = found[1], found[2]
    spellings = (f"{group} {name}", f"jobs {group} {name}", f"{group}s {name}", f"{group}-{name}")
    return next((f"`{words}`" for words in spellings if words in VERBS), found[0])
