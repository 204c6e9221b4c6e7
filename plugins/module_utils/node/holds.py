"""The idle rule and what holds it back, as files, so that a launch can use them before the skylet runs."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import time
from pathlib import Path
from typing import Any, Iterator
from urllib.parse import quote

from ..errors import InputError, SkyError
from . import idle_rule_file as stored_rule
from .layout import Layout
from .stages import write_private

FORMAT = 1
WAIT_FOR = stored_rule.WAIT_FOR


class EndingError(SkyError):
    def __init__(self) -> None:
        super().__init__("The cluster has begun to stop or delete itself. Wait until it has, then launch it again.")


def _open(layout: Layout, name: str) -> int:
    layout.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    layout.skylet.mkdir(mode=0o700, exist_ok=True)
    return os.open(layout.skylet / name, os.O_RDWR | os.O_CREAT, 0o600)


@contextlib.contextmanager
def locked(layout: Layout, name: str) -> Iterator[None]:
    handle = _open(layout, name)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _hold_file(layout: Layout, name: str) -> Path:
    return layout.skylet / "holds" / f"hold-{quote(name, safe='')}"


def place(layout: Layout, name: str, seconds: float) -> None:
    """Keep the idle rule from firing for that long. Placing a hold again renews it."""
    with locked(layout, "holds.lock"):
        if is_ending(layout):
            raise EndingError
        path, until = _hold_file(layout, name), time.time() + seconds
        try:
            write_private(path, json.dumps({"format": FORMAT, "until": until}), flush=False)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            _place_without_room(path, until)


def _place_without_room(path: Path, until: float) -> None:
    """An empty file, dated to the hold's end. A full disk is when results must be fetched and space be freed."""
    with contextlib.suppress(OSError):  # with not even an inode left, going on unheld beats not going on
        path.write_bytes(b"")
        os.utime(path, (until, until))


def cut_short(layout: Layout, name: str, seconds: float) -> None:
    """Makes no folder, as the cluster may have been deleted meanwhile."""
    with open(layout.skylet / "holds.lock", "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _hold_file(layout, name).exists():
            _place_without_room(_hold_file(layout, name), time.time() + seconds)
        for path in (layout.skylet / "holds").glob("hold-*"):
            if not _is_live(path):
                path.unlink(missing_ok=True)


def release(layout: Layout, name: str) -> None:
    _hold_file(layout, name).unlink(missing_ok=True)


def is_held(layout: Layout) -> bool:
    return any(map(_is_live, (layout.skylet / "holds").glob("hold-*")))


def _is_live(path: Path) -> bool:
    try:
        text = path.read_text()
        return bool((json.loads(text)["until"] if text else path.stat().st_mtime) > time.time())
    except (OSError, ValueError, KeyError, TypeError):  # released meanwhile, or cut short by a power loss
        return False


def begin_ending(layout: Layout, despite_holds: bool = False) -> int | None:
    """Returns a descriptor, or None if a hold is live.

    The cluster is ending for as long as a process has that descriptor, so a stopped one starts afresh.
    """
    with locked(layout, "holds.lock"):
        if is_held(layout) and not despite_holds:
            return None
        handle = _open(layout, "ending.lock")
        fcntl.flock(handle, fcntl.LOCK_SH)
        return handle


def is_ending(layout: Layout) -> bool:
    try:
        guard = os.open(layout.skylet, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(guard, fcntl.LOCK_EX)  # or two who ask at once would take each other for the ending
        with open(layout.skylet / "ending.lock", "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(file, fcntl.LOCK_UN)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    finally:
        fcntl.flock(guard, fcntl.LOCK_UN)
        os.close(guard)
    return False


def idle_rule_file(layout: Layout) -> Path:
    return layout.skylet / "idle-rule.json"


def idle_rule(layout: Layout) -> dict[str, Any] | None:
    """`idle_minutes`, `down` and `wait_for`, or None where there is no rule."""
    return read_idle_rule(layout)[0]


def read_idle_rule(layout: Layout) -> tuple[dict[str, Any] | None, bool]:
    """And whether it stands in for a damaged one."""
    return stored_rule.read(idle_rule_file(layout), layout.skylet / "settings.json")


def set_idle_rule(
    layout: Layout,
    idle_minutes: float | None,
    down: bool = False,
    wait_for: str | None = None,
    check_mode: bool = False,
) -> bool:
    """None or a negative number clears the rule. A changed rule starts the timer afresh."""
    if wait_for not in (None, *WAIT_FOR):
        raise InputError(f"wait_for must be one of {', '.join(WAIT_FOR)}, not {wait_for!r}.")
    wanted = None
    if idle_minutes is not None and idle_minutes >= 0:
        wanted = {"idle_minutes": idle_minutes, "down": down, "wait_for": wait_for or WAIT_FOR[0]}
    changed = (wanted, False) != read_idle_rule(layout)
    if changed and not check_mode:
        with locked(layout, "holds.lock"):
            if is_ending(layout):
                raise EndingError
            if wanted:
                write_private(idle_rule_file(layout), json.dumps({"format": FORMAT, **wanted}))
            else:
                idle_rule_file(layout).unlink(missing_ok=True)
    return changed
