"""`ssh_config` in the home: every cluster that this controller can log in to, for OpenSSH. All of it can be lost."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..node.stages import read_record, replace_file, write_private, write_record

Host = tuple[str, list[str]]  # a node's long name, and its settings

_HEADING = "# Written by Skylaunch, which overwrites any change. `skylaunch ssh --setup` makes ssh read it.\n"
_USABLE_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_HOST_LINE = re.compile(r"^\s*Host[ \t=]+(.*)", re.IGNORECASE | re.MULTILINE)


def path(home: Path) -> Path:
    return home / "ssh_config"


def users_config() -> Path:
    return Path("~/.ssh/config").expanduser()


def stamps(home: Path) -> dict[str, str]:
    """For each cluster's key, what its entry was made from."""
    return {key: entry["stamp"] for key, entry in _entries(home).items()} if path(home).exists() else {}


def put(home: Path, key: str, name: str, stamp: str, hosts: list[Host]) -> str:
    """`hosts` is in rank order. Returns the name by which ssh reaches the head."""
    entry = {"name": name, "stamp": stamp, "hosts": [list(host) for host in hosts]}
    with _editing(home) as entries:
        entries[key] = entry
        return _names(entries)[key, 0][0]


def drop(home: Path, key: str) -> None:
    """A full or read-only home must not keep a cluster from being ended."""
    if key in _entries(home):
        with contextlib.suppress(OSError), _editing(home) as entries:
            entries.pop(key, None)


def include(home: Path) -> bool:
    """Make the user's own settings read ours. Returns whether they had to change."""
    if re.search(r'["\\*?\[\n]', str(home)):
        raise InputError(f"SKYLAUNCH_HOME: ssh can't include a file from {home}. Choose a folder with a plainer name.")
    config, line = users_config().resolve(), os.fsencode(f'Include "{path(home)}"')
    before = config.read_bytes() if config.exists() else b""
    # After a `Host` or `Match` line it would hold for those hosts alone.
    top = re.split(rb"(?im)^\s*(?:Host|Match)[ \t=]", before)[0]
    if line in (each.strip() for each in top.splitlines()):
        return False
    with _editing(home):
        config.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(config, line + b"\n" + before, config.stat().st_mode & 0o777 if config.exists() else 0o600)
    return True


def _entries(home: Path) -> dict[str, Any]:
    stored = read_record(home / "ssh_hosts.json").get("clusters")
    return {key: entry for key, entry in stored.items() if _is_whole(entry)} if isinstance(stored, dict) else {}


def _is_whole(entry: Any) -> bool:
    match entry:
        case {"name": str(), "stamp": str(), "hosts": [[str(), list()], *_others]}:
            return True
    return False


@contextlib.contextmanager
def _editing(home: Path) -> Iterator[dict[str, Any]]:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (home / "ssh_hosts.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        entries = _entries(home)
        before = dict(entries)
        yield entries
        if entries != before:
            write_record(home / "ssh_hosts.json", {"clusters": entries})
        text = _text(entries)
        if not path(home).exists() or path(home).read_text(errors="replace") != text:
            write_private(path(home), text)


def _names(entries: dict[str, Any]) -> dict[tuple[str, int], list[str]]:
    """A short name stays with the user's own host, then with the older cluster; and a head's outranks a worker's."""
    settings = [line for entry in entries.values() for _name, lines in entry["hosts"] for line in lines]
    taken, names = _users_hosts() | {line.split()[-1] for line in settings if line.startswith("hostname ")}, {}
    nodes = [(index, key) for key, entry in entries.items() for index in range(len(entry["hosts"]))]
    for index, key in sorted(nodes, key=lambda node: node[0] > 0):
        short = entries[key]["name"] + (f"-worker{index}" if index else "")
        is_free = short not in taken and _USABLE_NAME.fullmatch(short)
        names[key, index] = [*([short] if is_free else []), entries[key]["hosts"][index][0]]
        taken.add(short)
    return names


def _users_hosts() -> set[str]:
    try:
        text = users_config().read_text(errors="replace")
    except (OSError, RuntimeError):  # the latter for a user with no home
        text = ""
    return {"localhost", *(name.strip('"') for names in _HOST_LINE.findall(text) for name in names.split())}


def _text(entries: dict[str, Any]) -> str:
    names = _names(entries)
    blocks = [
        "".join([f"Host {' '.join(names[key, index])}\n", *(f"  {line}\n" for line in settings)])
        for key, entry in entries.items()
        for index, (_long_name, settings) in enumerate(entry["hosts"])
    ]
    return "\n".join([_HEADING, *blocks])
