"""The files by which a cluster's containers let each other in, and nobody else.

The cluster's key is both the user's key and every host's key, so neither side can be impersonated from outside.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

PORT = 10022  # SkyPilot's, which task files name
_ALIAS = "skylaunch-container"
_SET_BY_A_LOGIN = re.compile(r"HOME|PWD|OLDPWD|SHLVL|TERM|USER|LOGNAME|SHELL|_|SKYLAUNCH_.*")
_LONGEST_OPTIONS = 15000  # before OpenSSH 7.8, a line of authorized_keys held 16 KiB


@dataclass(frozen=True)
class Mesh:
    private_key: str = field(repr=False)
    public_key: str
    peers: Mapping[str, Sequence[str]]  # each node's address, and its names


@dataclass(frozen=True)
class Login:
    """One node's end."""

    address: str
    user: str
    environment: Mapping[str, str] = field(repr=False)
    ports: tuple[int, ...] = (PORT,)


def _quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _lines(*lines: str) -> str:
    return "".join(f"{line}\n" for line in lines)


def authorized_key(public_key: str, environment: Mapping[str, str]) -> str:
    """A login inherits nothing, and mpirun must find there what the image put on the path."""
    options = [
        'environment="{}={}"'.format(name, value.replace('"', '\\"'))
        for name, value in sorted(environment.items(), key=lambda item: (item[0] != "PATH", len(item[1])))
        if re.fullmatch(r"\w+", name, re.ASCII)
        and not _SET_BY_A_LOGIN.fullmatch(name)
        and not re.search(r"[\r\n]|\\\Z", value)
    ]
    while sum(len(option.encode(errors="replace")) + 1 for option in options) > _LONGEST_OPTIONS:
        options.pop()
    return f"{','.join(options)} {public_key}\n".lstrip()


def _server(folder: str, login: Login) -> str:
    return _lines(
        *(f"Port {port}" for port in login.ports),
        f"ListenAddress {login.address}",
        f"HostKey {_quoted(f'{folder}/key')}",
        f"PidFile {_quoted(f'{folder}/pid')}",
        f"AuthorizedKeysFile {_quoted(f'{folder}/authorized_keys')}",
        f"AllowUsers {login.user}",
        "AuthenticationMethods publickey",
        "PasswordAuthentication no",
        "ChallengeResponseAuthentication no",
        "PermitUserEnvironment yes",
        "PermitRootLogin yes",
        "StrictModes no",  # images leave their homes open to a group; the folder itself is private
        "PrintMotd no",
        "UseDNS no",
        "LogLevel ERROR",
        "MaxSessions 200",
        "MaxStartups 150:30:200",
        "Subsystem sftp internal-sftp",
    )


def _client(folder: str, login: Login, mesh: Mesh) -> str:
    names = {address: list(known_as) for address, known_as in mesh.peers.items()}
    names[login.address] += ["localhost", "127.0.0.1"]
    return _lines(
        *(f"Host {' '.join(known_as)}\n  HostName {address}" for address, known_as in names.items() if known_as),
        f"Host {' '.join(name for address, known_as in names.items() for name in (address, *known_as))}",
        f"  Port {PORT}",
        f"  IdentityFile {_quoted(f'{folder}/key')}",
        f"  GlobalKnownHostsFile {_quoted(f'{folder}/known_hosts')}",
        f"  HostKeyAlias {_ALIAS}",
        "  UserKnownHostsFile /dev/null",
        "  StrictHostKeyChecking yes",
        "  CheckHostIP no",
        "  LogLevel ERROR",
        "Host *",
    )


def files(folder: str, login: Login, mesh: Mesh) -> dict[str, str]:
    """By their names in `folder`."""
    return {
        "key": mesh.private_key.strip() + "\n",
        "known_hosts": f"{_ALIAS} {mesh.public_key}\n",
        "authorized_keys": authorized_key(mesh.public_key, login.environment),
        "sshd_config": _server(folder, login),
        "ssh_config": _client(folder, login, mesh),
    }
