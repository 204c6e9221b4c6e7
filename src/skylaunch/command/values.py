"""Words of a command line that no variable takes as they are."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import merged
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.task import assignments, documents, text

from ..call import picking


def as_variables(given: Mapping[str, Any]) -> dict[str, Any]:
    variables = dict(given)
    if "secrets" in given:
        variables["secrets"] = assignments.split(given["secrets"], "--secret")
    if "config" in given:
        variables["config"] = _config(given["config"])
    return variables


def entry_point(words: Sequence[str]) -> dict[str, str]:
    """The variable `task` or `run`, or neither. As in SkyPilot, a command's words are joined and left to its shell."""
    line = " ".join(words)
    if not words:
        return {}
    if not line.strip():
        raise click.UsageError("The task or command is empty. Give it, or leave it out.")
    path = os.path.expanduser(line)
    if os.path.isdir(path) and ("/" in line or line == "."):
        raise click.UsageError(f"{line} is a folder. Give a task file, or a command with --workdir {line}.")
    is_data = os.path.isfile(path) and not os.access(path, os.X_OK) and ("." in line or "/" in line)
    looks_like_a_task = line.lower().endswith((".yaml", ".yml")) and (len(line.split()) == 1 or os.path.exists(path))
    if len(words) > 1 and len(words[0].split()) == 1 and words[0].lower().endswith((".yaml", ".yml")):
        raise click.UsageError(f"{words[0]} is a task file, and {words[1]!r} follows it. Give one file, or a command.")
    is_a_task = looks_like_a_task or is_data or line.startswith(("/dev/fd/", "/dev/stdin"))
    return {"task" if is_a_task else "run": line}


def _config(words: Sequence[str]) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for word in words:
        path, equals, value = word.partition("=")
        if equals and not os.path.exists(word):
            part = documents.from_variable(value, f"--config {path}").plain() if value.strip() else ""
            for key in reversed(path.split(".")):
                part = {key: part}
        else:
            part = documents.from_variable(text.read(word, f"--config {word}"), word).plain()
        if not isinstance(part, dict):
            raise InputError(f"--config {word}: the file must hold a mapping, with a section for each provider.")
        config = merged(config, part)
    return config


def selection(variables: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """The variables for the clusters that a verb was given."""
    if bool(names) == bool(variables.get("all_clusters")):
        raise click.UsageError("Give the clusters' names or --all" + (", not both." if names else "."))
    return picking(names)
