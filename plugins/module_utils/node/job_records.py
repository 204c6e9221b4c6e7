"""Reads the skylet's jobs from its database, for those who can't count on the skylet itself."""

from __future__ import annotations

import contextlib
import json
import sqlite3
from typing import Any

from ..errors import SkyError
from .layout import Layout

_UNFINISHED = "status IN ('INIT', 'PENDING', 'SETTING_UP', 'RUNNING')"


def unfinished(layout: Layout) -> list[dict[str, Any]]:
    return _select(layout, _UNFINISHED)


def ended(layout: Layout) -> list[dict[str, Any]]:
    return _select(layout, f"NOT {_UNFINISHED}")


def _select(layout: Layout, condition: str) -> list[dict[str, Any]]:
    path = layout.skylet / "jobs.db"
    if not path.exists():
        return []
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            rows = database.execute(f"SELECT id, details FROM jobs WHERE {condition}").fetchall()
    except sqlite3.Error as error:
        raise SkyError(f"{path} can't be read: {error}.") from None
    return [{**json.loads(details), "id": job_id} for job_id, details in rows]
