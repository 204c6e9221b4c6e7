"""Reads the stored idle rule. A file that is damaged once held a rule, so it never stands for "no rule"."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .stages import read_record

WAIT_FOR = ("jobs_and_ssh", "jobs", "none")
# What a rented cluster gets when the user names no rule.
_STOP = {"idle_minutes": 30, "down": False, "wait_for": WAIT_FOR[0]}
_DELETE_IF_UNSTOPPABLE = {"idle_minutes": 24 * 60, "down": True, "wait_for": WAIT_FOR[0]}


def read(path: Path, settings_file: Path) -> tuple[dict[str, Any] | None, bool]:
    """The rule in force, and whether that is the default, in place of a damaged one."""
    try:
        stored = json.loads(path.read_bytes())
        rule = {key: stored[key] for key in _STOP}
        if 0 <= rule["idle_minutes"] < float("inf") and rule["down"] in (True, False) and rule["wait_for"] in WAIT_FOR:
            return rule, False
    except FileNotFoundError:
        return None, False
    except (ValueError, KeyError, TypeError):
        pass
    return dict(_DELETE_IF_UNSTOPPABLE if read_record(settings_file).get("down_on_expiry") else _STOP), True
