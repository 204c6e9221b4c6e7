"""Keeps buckets mounted. Each rclone process has a folder under `buckets/`, with its record, log and cache."""

from __future__ import annotations

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any, Iterator, Mapping

from ..errors import SkyError
from ..waiting import Say, wait_for
from . import processes, programs
from .layout import Layout
from .rclone import MARK_FILE, Rclone
from .stages import digest_of, read_record, write_private, write_record

_OPTIONS = {
    "MOUNT": ("--vfs-cache-mode=writes", "--vfs-write-back=50ms", "--vfs-cache-max-age=1m", "--dir-cache-time=1s"),
    "MOUNT_CACHED": (
        "--vfs-cache-mode=full",
        "--vfs-write-back=1s",
        "--vfs-cache-max-age=720h",
        "--dir-cache-time=10s",
    ),
}
# The helper answers on a socket, and sudo closes every descriptor but the first three.
_FUSERMOUNT_AS_ROOT = '#!/bin/sh\nexec sudo -n env _FUSE_COMMFD=0 "$SKYLAUNCH_FUSERMOUNT" "$@" <&"${_FUSE_COMMFD:-0}"\n'
_MOUNT_SECONDS = 120


class Mount:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "log"
        self.cache = folder / "cache"
        self.record = read_record(folder / "mount.json")

    @property
    def path(self) -> str:
        return str(self.record.get("path", ""))

    @property
    def is_served(self) -> bool:
        return processes.is_alive(self.record.get("process"))

    @property
    def is_in_place(self) -> bool:
        return self.is_served and not self.record.get("replaced") and self.path in mount_points()

    def note(self, **facts: Any) -> None:
        self.record.update(facts)
        write_record(self.folder / "mount.json", self.record)


def known(layout: Layout) -> Iterator[Mount]:
    return (mount for mount in map(Mount, sorted(layout.root.glob("buckets/*"))) if mount.record)


def mount_points() -> set[str]:
    rows = (line.split() for line in Path("/proc/self/mounts").read_bytes().splitlines())
    points = (row[1] for row in rows if row[2] == b"fuse.rclone")
    return {os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point)) for point in points}


def is_current(layout: Layout, digest: str) -> bool:
    return any(mount.record.get("digest") == digest and mount.is_in_place for mount in known(layout))


def clear_the_way(layout: Layout, wanted: Mapping[str, str | None]) -> None:
    """Unmount what is dead, or in the way of a `wanted` path, which maps to the digest of its mount if it is one.

    Other mounts stay for the jobs that use them. So does the rclone of one that is replaced, until they let go.
    """
    for mount in known(layout):
        if mount.record.get("replaced") or (mount.is_in_place and wanted.get(mount.path) == mount.record.get("digest")):
            continue
        if not mount.is_in_place or any(f"{path}/".startswith(f"{mount.path}/") for path in wanted):
            if mount.path in mount_points():
                unmount(mount.path)
            mount.note(replaced=True)


def _fusermount() -> str:
    return shutil.which("fusermount3") or shutil.which("fusermount") or "fusermount3"


def unmount(path: str) -> None:
    """Lazily, so that a job which has a file open is not cut off."""
    if programs.output_of([_fusermount(), "-uz", path]) is None:
        programs.run([*programs.as_root(), _fusermount(), "-uz", path], f"unmount {path}")


def _open_to_root(mount: Mount, env: dict[str, str]) -> list[str]:
    """A container's root, and sudo, may enter only a mount that root has made. rclone itself stays unprivileged."""
    if os.geteuid() != 0:
        if programs.output_of([*programs.as_root(), "true"]) is None:
            return []
        for name in ("fusermount", "fusermount3"):
            write_private(mount.folder / "bin" / name, _FUSERMOUNT_AS_ROOT)
            (mount.folder / "bin" / name).chmod(0o700)
        env.update(PATH=f"{mount.folder / 'bin'}:{env.get('PATH', os.defpath)}", SKYLAUNCH_FUSERMOUNT=_fusermount())
    return ["--allow-other"]


def start(
    layout: Layout,
    rclone: Rclone,
    path: Path,
    mode: str,
    digest: str,
    for_root: bool,
    say: Say,
    read_only: bool = False,
) -> None:
    """It takes over the cache of a mount that died, and uploads what that one had not."""
    url = rclone.location.url
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        raise SkyError(f"can't mount {url}: this account may not use /dev/fuse here. Use `mode: COPY`, or allow FUSE.")
    name = digest_of([str(path), url, rclone.endpoint])
    candidates = (Mount(layout.root / "buckets" / f"{name}-{number}") for number in itertools.count())
    mount = next(candidate for candidate in candidates if not candidate.is_served)
    mount.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    env = {**rclone.env, processes.MARKER: str(layout.root)}
    options = [
        *_OPTIONS[mode],
        f"--cache-dir={mount.cache}",
        f"--vfs-cache-max-size={shutil.disk_usage(mount.cache).free // 2**21 + 1}M",
        *("--allow-non-empty", "--use-server-modtime", "--file-perms=0777", "--transfers=8", f"--exclude=/{MARK_FILE}"),
        *["--read-only"] * read_only,
        *(_open_to_root(mount, env) if for_root else ()),
    ]
    covered = path.stat().st_mtime_ns  # tells later whether a job wrote here while nothing was mounted
    with mount.log.open("wb") as log:
        process = subprocess.Popen(
            ["rclone", "mount", *options, "--", rclone.location.for_rclone(), str(path)],
            env=env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    mount.note(
        path=str(path), url=url, digest=digest, process=processes.identity(process.pid), replaced=False, covered=covered
    )
    try:
        wait_for(lambda: process.poll() is not None or mount.is_in_place, f"{url} to be mounted", _MOUNT_SECONDS, say)
    finally:
        if not mount.is_in_place:
            process.kill()
            process.wait()
    if process.returncode is not None:
        raise SkyError(f"can't mount {url}: {rclone.gist(mount.log.read_text(errors='replace'))}")
    mount.note(device=path.stat().st_dev)
