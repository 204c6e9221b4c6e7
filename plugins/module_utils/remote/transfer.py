"""Copies named entries of a folder to a node: by rsync, or in this process when the node is this machine."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence

from ..errors import SkyError
from ..waiting import retry
from .connect import CONNECTION_FAILED, Channel, is_passing
from .progress import Meter, run_rsync, size_of

_BEGIN, _ENDED = "skylaunch-rsync-begins", "skylaunch-rsync-ended-with"
# rsync's remote shell. It drops the host's name and whatever a login prints. The pipeline has the status of its last
# part, so that of the node's rsync, or of the connection, is told on the standard error.
_REMOTE_SHELL = (
    'shift; line=$*; eval "set -- $SKYLAUNCH_PREFIX"; '
    f'{{ "$@" "$line"; echo {_ENDED} $? >&2; }} | '
    f"{{ while read -r said; do case $said in *{_BEGIN}) exec cat;; esac; done; }}"
)
_ENDING = re.compile(rf"{_ENDED} (\d+)\n".encode())
_DELIVERED = (0, 24)  # 24: a file was removed here since it was listed
_KILLED = 128
_SILENT_SECONDS = 900
# What to send is settled already, and to the nanosecond, hence --ignore-times.
_EXACTLY = (
    *("--perms", "--times", "--omit-dir-times", "--ignore-times", "--chmod=Du+rwx", "--from0", "--files-from=-"),
    "--no-implied-dirs",  # or the folders on the way, such as ~ or /etc, would be given the modes of ours
)


def require_rsync() -> None:
    if not shutil.which("rsync"):
        raise SkyError(
            "Sending files to other machines needs rsync on this one. Install it, as with apt install rsync."
        )


def send_entries(channel: Channel, source: str, paths: Sequence[str], folder: str) -> None:
    """A folder in `paths` is made, and not filled. Links stay links, and nothing is written through one."""
    if channel.is_local:
        meter = Meter(channel.on_progress, (size_of(os.path.join(source, path)) for path in paths))
        for path in paths:
            _copy_here(os.path.join(source, path), os.path.join(folder, path))
            meter.advance(size_of(os.path.join(source, path)) if channel.on_progress else 0)
        meter.finish()
    else:
        _rsync(channel, source, paths, folder, "--links")


def send_file(channel: Channel, source: str, folder: str, name: str, in_place: bool = False) -> None:
    """`in_place` is for a file whose folder we may not write to."""
    if channel.is_local:
        _copy_here(source, os.path.join(folder, name))
    else:
        with tempfile.TemporaryDirectory() as staging:  # so that no name is a word of a command
            os.symlink(source, os.path.join(staging, name))
            _rsync(channel, staging, [name], folder, "--copy-links", *["--inplace"] * in_place)
    if not os.path.exists(source):
        raise SkyError(f"{source} was removed while it was being sent. Put it back, and try again.")


def copy_on_node(channel: Channel, source: str, paths: Sequence[str], folder: str) -> None:
    """As `send_entries`, from a folder that the node sees."""
    done = channel.run(["rsync", *_EXACTLY, "--links", f"{source}/", f"{folder}/"], _listed(paths))
    if done.status:
        raise SkyError(f"{channel.name}: can't copy files to {folder}: {done.complaint}")


def _listed(paths: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(f"./{path}\0") for path in paths)  # a leading # or ; would make a comment


def _copy_here(source: str, target: str) -> None:
    is_folder = not os.path.islink(source) and os.path.isdir(source)
    was_folder = not os.path.islink(target) and os.path.isdir(target)
    try:
        if is_folder:
            if not was_folder:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(target)
                os.makedirs(target, exist_ok=True)
            return
        # A running script keeps the file that it opened.
        beside = os.path.join(os.path.dirname(target), f".skylaunch-{os.urandom(6).hex()}")
        try:
            shutil.copy2(source, beside, follow_symlinks=False)
            if was_folder:
                os.rmdir(target)
            os.replace(beside, target)
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(beside)
            raise
    except OSError as error:
        if os.path.lexists(source):
            raise SkyError(f"Can't copy {source} to {target}: {error.strerror}.") from None


def _rsync(channel: Channel, source: str, paths: Sequence[str], folder: str, *options: str) -> None:
    require_rsync()
    command = [
        *("rsync", *_EXACTLY, "--compress", *options),
        f"--timeout={_SILENT_SECONDS}",
        "--blocking-io",  # or the remote shell's `cat` fails on a full pipe
        f"--rsh=sh -c '{_REMOTE_SHELL}' sh",
        f"--rsync-path=echo {_BEGIN} && cd {shlex.quote(folder)} && exec rsync",
        *("./", "node:."),
    ]
    names = _listed(paths)
    env = {**(channel.env or os.environ), "SKYLAUNCH_PREFIX": shlex.join(channel.shell_prefix)}

    def attempt() -> None:
        done = run_rsync(command, names, source, env, channel.on_progress)
        ending, errors = _ENDING.search(done.stderr), _ENDING.sub(b"", done.stderr)
        status = int(ending[1]) if ending else None
        if done.returncode in _DELIVERED and status in _DELIVERED:
            return
        if status is not None and status > _KILLED:
            channel.raise_if_lost(CONNECTION_FAILED, errors)
        said = "\n".join((errors + done.stdout).decode(errors="replace").strip().splitlines()[:10])
        said = said or f"rsync ended with status {status or done.returncode}."
        raise SkyError(
            f"{channel.name}: can't copy files to {folder}: {said}\n"
            "Check that the disk there has room, and that the folder and its files belong to the login user."
        )

    retry(attempt, is_passing, channel.tries)
