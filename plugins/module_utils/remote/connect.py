"""Channels to nodes: over SSH, through a provider's own program, or to this machine."""

from __future__ import annotations

import contextlib
import os
import stat
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..cluster.identity import short_hash
from ..cluster.model import Access, SshAccess
from ..errors import SkyError
from ..waiting import retry
from . import login_shell
from .channel import Completed, ConnectionLostError, Shell

CONNECTION_FAILED = 255
_SOCKET_FOLDER_LIMIT = 70  # leaves room for a socket's name and ssh's suffix within 108 bytes
_AS_ROOT = 'if [ "$(id -u)" = 0 ]; then exec "$@"; fi; exec sudo -n -- "$@"'
# The password is the first line of the input. Only sudo may read it, and only if it asks.
_AS_ROOT_WITH_PASSWORD = (
    'IFS= read -r password; if [ "$(id -u)" = 0 ]; then exec "$@"; fi; '
    'if sudo -n -k true 2>/dev/null; then exec sudo -n -- "$@"; fi; '
    '{ printf "%s\\n" "$password"; cat; } | sudo -S -k -p "" -- "$@"'
)
_ASKPASS = '#!/bin/sh\nprintf "%s\\n" "$SKYLAUNCH_SSH_PASSWORD"\n'
# A node on this machine sees what a login would, and none of the credentials that the controller was given.
_LOGIN_VARIABLES = (
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_",
    "TZ",
    "TMPDIR",
    "XDG_",
    "LD_LIBRARY_PATH",
    "CUDA_",
)
_SITE_VARIABLES = ("SSL_CERT_", "REQUESTS_CA_", "CURL_CA_", "PIP_", "UV_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class KeyRefusedError(ConnectionLostError):
    """The node answered, and did not let us in."""


class HostKeyError(SkyError):
    """The node is not the machine that it was."""


class Channel(Shell):
    """`prefix` followed by a command's words runs the command. No prefix means this machine."""

    def __init__(self, name: str, prefix: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self.name = name
        self.prefix = list(prefix)
        self.env = env  # for the process on the controller
        self.tries = 7
        self.become_password: str | None = None
        self.on_progress: Callable[[int, int], None] | None = None  # of a transfer: the bytes done, and in all

    @property
    def is_local(self) -> bool:
        return not self.prefix

    @property
    def shell_prefix(self) -> list[str]:
        """Followed by one shell line, runs it. For programs that expect a remote shell, such as rsync."""
        return [*self.prefix, "sh", "-c"]

    def command(self, argv: Sequence[str]) -> list[str]:
        return [*self.prefix, *argv]

    def run(self, argv: Sequence[str], stdin: bytes = b"", as_root: bool = False) -> Completed:
        if as_root and self.become_password:
            argv, stdin = (
                ["sh", "-c", _AS_ROOT_WITH_PASSWORD, "sh", *argv],
                f"{self.become_password}\n".encode() + stdin,
            )
        elif as_root:
            argv = ["sh", "-c", _AS_ROOT, "sh", *argv]
        return retry(lambda: self.run_once(argv, stdin), is_passing, self.tries)

    def run_once(self, argv: Sequence[str], stdin: bytes = b"") -> Completed:
        done = subprocess.run(self.command(argv), input=stdin, capture_output=True, env=self.env, check=False)
        self.raise_if_lost(done.returncode, done.stderr)
        return Completed(done.returncode, done.stdout, done.stderr)

    def raise_if_lost(self, status: int, stderr: bytes) -> None:
        # A negative status is the death of our own end of the connection.
        if self.is_local or 0 <= status < CONNECTION_FAILED:
            return
        said = stderr.decode(errors="replace").strip()[-500:]
        # ssh has one status for all its failures, so only its words tell them apart.
        if "Host key verification failed" in said:
            raise HostKeyError(
                f"{self.name} does not show the host key that is known for it, so it was not trusted: {said}"
            )
        kind = KeyRefusedError if "Permission denied (" in said else ConnectionLostError
        raise kind(f"Can't reach {self.name}: {said or 'the connection was closed'}")

    def close(self) -> None:
        """End the connection that is kept between commands."""


class SshChannel(Channel):
    def __init__(self, name: str, access: SshAccess, home: Path, options: Sequence[str], instance: str) -> None:
        folder = socket_folder(home)
        self.socket = folder / short_hash(repr((access.host, access.port, access.user, access.options, instance)), 16)
        self.options = [*access.options, *options, *_options_for(access, self.socket)]
        env = None
        if access.password:
            askpass = folder / "askpass"
            askpass.write_text(_ASKPASS)
            askpass.chmod(0o700)
            env = {**os.environ, "SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"}
            env["SKYLAUNCH_SSH_PASSWORD"] = access.password
        prompts = ["-o", "NumberOfPasswordPrompts=1" if access.password else "BatchMode=yes"]
        super().__init__(name, ["ssh", "-T", *self.options, *prompts, "--", access.host], env)
        self.become_password = access.become_password

    @property
    def shell_prefix(self) -> list[str]:
        return login_shell.shell_prefix(self.prefix)

    def command(self, argv: Sequence[str]) -> list[str]:
        return [*self.prefix, login_shell.command_line(argv)]

    def close(self) -> None:
        close_socket(self.socket)


def close_socket(socket: Path) -> None:
    if socket.exists():
        subprocess.run(["ssh", "-F", "none", "-O", "exit", "-S", str(socket), "node"], capture_output=True, check=False)


def is_passing(error: Exception) -> bool:
    return isinstance(error, ConnectionLostError) and not isinstance(error, KeyRefusedError)


def ssh_quoted(path: Path) -> str:
    """A path as the value of an ssh option."""
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _options_for(access: SshAccess, socket: Path) -> list[str]:
    settings = {
        "User": access.user,
        "Port": access.port,
        "ProxyCommand": access.proxy_command,
        "ControlMaster": "auto",
        "ControlPersist": "300",
        "ControlPath": ssh_quoted(socket),
        "ConnectTimeout": 10,
        "ServerAliveInterval": 5,
        "ServerAliveCountMax": 4,
        "LogLevel": "ERROR",
    }
    return [word for name, value in settings.items() if value for word in ("-o", f"{name}={value}")]


def socket_folder(home: Path) -> Path:
    folder = home / "ssh"
    if len(os.fsencode(folder)) > _SOCKET_FOLDER_LIMIT:
        folder = Path(tempfile.gettempdir()) / f"skylaunch-ssh-{short_hash(f'{os.getuid()}{home}', 10)}"
    with contextlib.suppress(FileExistsError):
        folder.mkdir(mode=0o700, parents=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
        raise SkyError(f"{folder} belongs to someone else, so SSH connections can't be kept there. Remove it.")
    return folder


def open_channel(access: Access, name: str, home: Path, options: Sequence[str] = (), instance: str = "") -> Channel:
    """`options` are further words for ssh. `instance` tells apart machines that had one address in turn."""
    if isinstance(access, SshAccess):
        return SshChannel(name, access, home, options, instance)
    if access.argv:
        return Channel(name, access.argv)
    kept = _LOGIN_VARIABLES + _SITE_VARIABLES
    return Channel(name, (), {key: value for key, value in os.environ.items() if key.upper().startswith(kept)})
