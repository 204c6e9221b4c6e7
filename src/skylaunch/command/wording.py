"""The engine's messages name variables and playbooks. Here they name flags and verbs."""

from __future__ import annotations

import re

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
_UNKNOWN_CLUSTER = r"(?m)(Nothing was deleted: )?\S+ has no cluster named .* Clusters there: .*(?<!act on it)\.$"


def for_the_command(text: str) -> str:
    if _is_a_table(text) or not any(word in text for word in ("_", "playbook", " -i")):
        return text
    for pattern, replacement in _PHRASES:
        text = re.sub(pattern, replacement, text)
    return re.sub(_PLAYBOOK, _verb, re.sub(_VARIABLE, _flag, text))


def with_cure(error: str) -> str:
    """The engine says where it looked for a cluster, and what it found there."""
    return re.sub(_UNKNOWN_CLUSTER, _check_the_name, error)


def _check_the_name(found: re.Match[str]) -> str:
    return f"{found[0]} Check the name{'' if found[1] else ', or launch it first'}."


def _is_a_table(text: str) -> bool:
    """Its cells are the user's names and commands."""
    return "\n" in text and "  " in (header := text.partition("\n")[0]) and header.isupper()


def _flag(found: re.Match[str]) -> str:
    name, switch = found[1], found[2]
    if name in _WORDS or name not in FLAGS:
        return _WORDS.get(name, found[0])
    spellings = FLAGS[name].names.split()[-1].split("/")
    if switch and not FLAGS[name].metavar:
        return spellings[0] if switch == "true" else spellings[1] if spellings[1:] else f"no {spellings[0]}"
    joint = " " if found[0].startswith("-e") else "="
    return spellings[0] + (f"{joint}{switch or ''}" if "=" in found[0] else "")


def _verb(found: re.Match[str]) -> str:
    group, name = found[1], found[2]
    spellings = (f"{group} {name}", f"jobs {group} {name}", f"{group}s {name}", f"{group}-{name}")
    return next((f"`{words}`" for words in spellings if words in VERBS), found[0])
