"""Starts, inspects and stops the skylet on a head, without gRPC. Jobs outlive both a restart and a stop."""

from __future__ import annotations

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any

from ..errors import SkyError, WaitTimeoutError
from ..waiting import wait_for
from . import bundles, cleanup, holds, processes, services, stages
from .layout import Layout
from .profile import Profile

SERVICE = "skylet"
_START_SECONDS = 300.0
_COMEBACK_SECONDS = 20.0
_LARGEST_LOG = 8 * 1024 * 1024
# Fits a socket's address, and means the same as a URI.
_PLAIN_PATH = re.compile(r"[A-Za-z0-9_./-]{1,100}")
_HARMLESS_VARIABLE = re.compile(r"PATH|HOME|LANG|USER|LOGNAME|TZ|SSL_CERT_(FILE|DIR)|(?i:(https?|no)_proxy)")


def settings_file(layout: Layout) -> Path:
    return layout.skylet / "settings.json"


def log_file(layout: Layout) -> Path:
    return layout.skylet / "skylet.log"


def settings_digest(settings: dict[str, Any]) -> str:
    return stages.digest_of(normalized(settings))


def normalized(value: Any) -> Any:
    """Without what is unset, which Ansible fills in with nulls."""
    if isinstance(value, dict):
        return {key: normalized(item) for key, item in value.items() if item is not None}
    return [normalized(item) for item in value] if isinstance(value, (list, tuple)) else value


def socket_path(layout: Layout) -> Path:
    near = layout.skylet / "skylet.sock"
    return near if _PLAIN_PATH.fullmatch(str(near)) else cleanup.short_folder(layout, "skylet") / near.name


def announce(layout: Layout, code_digest: str, settings: dict[str, Any], address: str) -> None:
    """The daemon calls this once its socket answers."""
    about = {"code_digest": code_digest, "settings_digest": settings_digest(settings), "address": address}
    stages.write_record(layout.skylet / "serving.json", {"process": processes.identity(os.getpid()), **about})


def state(layout: Layout) -> dict[str, Any]:
    serving = stages.read_record(layout.skylet / "serving.json")
    alive = processes.is_alive(serving.get("process"))
    return {
        "alive": alive,
        "pid": _pid(serving["process"]) if alive else None,
        **{key: serving[key] if alive else None for key in ("code_digest", "settings_digest", "address")},
        "idle_rule": holds.idle_rule(layout),
        "ending": holds.is_ending(layout),
    }


def _pid(process: str) -> int:
    return int(process.partition(":")[0])


def address(layout: Layout) -> str | None:
    return state(layout)["address"]


def is_current(layout: Layout, settings_digest: str) -> bool:
    now = state(layout)
    same = (now["code_digest"], now["settings_digest"]) == (bundles.current_digest(layout), settings_digest)
    return same and os.path.exists(now["address"].partition(":")[2]) and services.is_kept(layout, SERVICE)


def ensure(layout: Layout, settings: dict[str, Any], check_mode: bool = False) -> bool:
    """Run the current bundle's skylet with those settings. Returns once its socket answers."""
    digest = settings_digest(settings)
    if is_current(layout, digest):
        return False
    if check_mode:
        return True
    if bundles.current_digest(layout) is None or not layout.python.exists():
        raise SkyError(f"The skylet needs Skylaunch's code and runtime in {layout.root}. Apply the runtime role first.")
    with holds.locked(layout, "service.lock"):
        if is_current(layout, digest):
            return False
        if holds.is_ending(layout):
            raise holds.EndingError
        if not _comes_back(layout, digest):
            # First, so that a full disk leaves the old skylet running.
            stages.write_private(settings_file(layout), json.dumps(normalized(settings)))
            stop(layout)
            _start(layout)
    return True


def _comes_back(layout: Layout, digest: str) -> bool:
    """Whether its keeper was about to start just such a skylet anyway, and now has."""
    if settings_digest(stages.read_record(settings_file(layout))) != digest:
        return False

    def is_settled() -> bool:
        return state(layout)["alive"] or not services.is_kept(layout, SERVICE)

    with contextlib.suppress(WaitTimeoutError):
        wait_for(is_settled, "the skylet", _COMEBACK_SECONDS, longest_pause=0.05)
    return is_current(layout, digest)


def _environment(layout: Layout) -> dict[str, str]:
    """A created machine's variables may say how to reach its provider. The user's own may be secrets."""
    profile = Profile.load(layout)
    if profile.own_machine:
        kept = {name: value for name, value in os.environ.items() if _HARMLESS_VARIABLE.fullmatch(name)}
    else:
        kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    code = bundles.current(layout).resolve()
    # Each of a threaded program's malloc arenas keeps megabytes that it has once used.
    return {**kept, "PYTHONPATH": str(code), "MALLOC_ARENA_MAX": "2", processes.MARKER: str(layout.root)}


def _start(layout: Layout) -> None:
    log = log_file(layout)
    if log.exists() and log.stat().st_size > _LARGEST_LOG:
        log.replace(log.with_suffix(".old"))
    log.touch(mode=0o600)
    known = log.stat().st_size
    argv = [str(layout.python), "-P", "-m", "skylaunch.skylet.daemon", str(layout.root)]
    services.start(layout, services.Service(SERVICE, argv, _environment(layout), Path("/"), log))
    wait_for(
        lambda: state(layout)["alive"] or services.has_died(layout, SERVICE),
        f"the skylet to start (see {log})",
        _START_SECONDS,
        longest_pause=0.05,
    )
    if not state(layout)["alive"]:
        stop(layout)
        said = log.read_bytes()[known:].decode(errors="replace").strip().splitlines()[-1:]
        raise SkyError(f"The skylet did not start: {''.join(said)} (Its log is {log}.)")


def stop(layout: Layout, check_mode: bool = False) -> bool:
    """Returns whether it was running, or would have come back."""
    # A skylet of version 0.1 has no keeper, and only these files name it.
    known = {stages.read_record(layout.skylet / name).get("process") for name in ("started.json", "serving.json")}

    def living() -> list[int]:
        return [_pid(process) for process in known if process and processes.is_alive(process)]

    running = bool(living()) or services.is_kept(layout, SERVICE)
    if not check_mode:
        services.stop(layout, SERVICE, grace=5.0)
        if processes.end(living, grace=5.0):
            raise SkyError(f"The skylet (process {living()[0]}) would not end.")
    return running
