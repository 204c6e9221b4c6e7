"""Starts a node's Ray once, and exits when it is alive. The pinned version is patched; any other runs as it is."""

from __future__ import annotations

import importlib.util
import os
import re
import socket
import sys
import time
from pathlib import Path
from typing import Any

from . import cleanup, ray_patches
from .layout import Layout
from .stages import read_record

WAITING = "Waiting for the head"
_PAUSE = 0.02
_FIRST_WITH_TOKENS = (2, 52)
_LOOPBACK = "127.0.0.1"


def _listens(plan: dict[str, Any]) -> bool:
    try:
        socket.create_connection((plan["head"], plan["port"]), timeout=5).close()
    except OSError:
        return False
    return True


def _await_head(plan: dict[str, Any]) -> None:
    """The keeper's caller sets the limit."""
    if plan["is_head"]:
        return
    os.write(1, f"{WAITING} at {plan['address']}\n".encode())
    started = time.monotonic()
    while not _listens(plan):
        time.sleep(min(_PAUSE + (time.monotonic() - started) / 20, 2))


def _ray_version() -> str:
    """Without loading Ray, which takes seconds and can't be undone."""
    spec = importlib.util.find_spec("ray")
    if not spec or not spec.origin:
        raise SystemExit(f"{sys.executable} has no Ray. Install it there, or name another Python.")
    source = Path(spec.origin).with_name("_version.py")
    found = source.exists() and re.search(r'^version = "(\d+)\.(\d+)(.*)"', source.read_text(), re.MULTILINE)
    if not found or (int(found[1]), int(found[2])) < _FIRST_WITH_TOKENS:
        raise SystemExit(f"The Ray of {sys.executable} is too old to ask for a token. Run: pip install --upgrade ray")
    return f"{found[1]}.{found[2]}{found[3]}"


def plain_start(layout: Layout, plan: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
    """The options and the extra variables with which an unpatched `ray start` comes closest to the plan."""
    # Ray keeps its sockets deep in this folder and opens it to all, so it lies inside a private one.
    # Of two values for an option, Ray takes the last.
    options = [*plan["options"], f"--temp-dir={cleanup.short_folder(layout, 'ray')}/t"]
    # No task runs on a lean head, so none would inherit the proxy that keeps Ray from the metadata addresses.
    env = dict(plan["dashboard_env"]) if plan["lean"] and plan["is_head"] else {}
    # Ray swaps the usual spellings of loopback for an address that other machines can reach.
    if plan["is_head"]:
        with socket.create_server(("", 0)) as probe:  # no option turns this server off, and a job's Ray wants its port
            options.insert(0, f"--ray-client-server-port={probe.getsockname()[1]}")
        if plan["head"] == _LOOPBACK:
            env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    elif plan["head"] == _LOOPBACK:
        options = [option for option in options if option != f"--node-ip-address={_LOOPBACK}"]
        options.append(f"--address=LOCALHOST:{plan['port']}")
    return options, env


def start(layout: Layout) -> None:
    plan = read_record(layout.ray / "plan.json")
    if _ray_version() == ray_patches.VERSION:
        ray = ray_patches.PatchedRay(layout, plan, lambda: _listens(plan))
        _await_head(plan)
        ray.start()
        os._exit(0)  # tearing the interpreter down would only take time
    _await_head(plan)
    options, env = plain_start(layout, plan)
    os.execve(sys.executable, [sys.executable, "-m", "ray.scripts.scripts", "start", *options], {**os.environ, **env})


if __name__ == "__main__":
    try:
        start(Layout(sys.argv[1]))
    except Exception as error:
        raise SystemExit(f"{type(error).__name__}: {error}") from None
