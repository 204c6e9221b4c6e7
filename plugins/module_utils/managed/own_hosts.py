"""Lets the jobs controller, which has no Ansible, work on the hosts of the user's inventory.

On this machine it logs in as the user does. On one of the hosts it has a key of its own, which the others accept for as
long as it has work: the user's keys stay where they are.
"""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..engine.environment import Environment, Inventory
from ..engine.keys import controller_key
from ..engine.nodes import Node
from ..engine.request import Request
from ..errors import SkyError
from ..parallel import outcomes
from ..providers.inventory.hosts import Host, is_reached_by_ssh
from ..remote.channel import Completed
from ..remote.connect import open_channel, ssh_quoted

PROVIDER, EVERY_HOST = "inventory", "all"
_FOLDER = "own-hosts"
_SLURM_LOGINS = "slurm_login"
_KEY_FILE = "ansible_ssh_private_key_file"
_ACCEPT_KEY = """umask 077; mkdir -p "$HOME/.ssh"; keys=$HOME/.ssh/authorized_keys
if ! grep -qsF -- "$1" "$keys"; then
    [ -z "$(tail -c 1 "$keys" 2>/dev/null)" ] || echo >> "$keys"
    echo "restrict $1 skylaunch-jobs-controller" >> "$keys" || exit
fi
echo; echo "login $(id -un) $SSH_CONNECTION"
"""
_DROP_KEY = """keys=$(readlink -f "$HOME/.ssh/authorized_keys") && draft=$(mktemp "$keys.XXXXXX") || exit
cp -p "$keys" "$draft" && { grep -vF -- "$1" "$keys" > "$draft" || [ $? = 1 ]; } && mv "$draft" "$keys"
rm -f "$draft"
"""

Variables = Mapping[str, Any]


def groups_for(request: Request, providers: Collection[str]) -> list[str]:
    wanted = [each for task in request.tasks for each in task.resources if each.provider == PROVIDER]
    groups = {each.region or EVERY_HOST for each in wanted} if PROVIDER in providers else set()
    return sorted(groups | ({_SLURM_LOGINS} if "slurm" in providers else set()))


def describe(env: Environment, request: Request, head: Node, groups: Collection[str]) -> dict[str, Any]:
    """The groups, and their hosts as the controller reaches them. Safe to repeat."""
    # A run without the inventory must not take its hosts from the work that has them.
    listed = {group: hosts for group in groups if (hosts := env.inventory(group))}
    hosts = {name: each for group in listed.values() for name, each in group.items() if is_reached_by_ssh(each)}
    if head.channel.is_local:
        hosts = {name: _from_any_folder(variables) for name, variables in hosts.items()}
    else:
        hosts = _introduce(env, request, head, {name: each for name, each in hosts.items() if name != head.machine.id})
    return {
        "groups": {group: [name for name in names if name in hosts] for group, names in listed.items()},
        "hosts": hosts,
    }


def _from_any_folder(variables: Variables) -> Variables:
    key = variables.get(_KEY_FILE)
    return {**variables, _KEY_FILE: os.path.abspath(os.path.expanduser(key))} if key else dict(variables)


def _introduce(env: Environment, request: Request, head: Node, hosts: Mapping[str, Variables]) -> dict[str, Variables]:
    key = head.runtime_agent.call("managed.hosts_key")
    known_hosts = f"UserKnownHostsFile={ssh_quoted(Path(key['known_hosts']))}"
    options = ["-o", "IdentitiesOnly=yes", "-o", known_hosts, "-o", "StrictHostKeyChecking=accept-new"]
    passwords = ["ansible_become_password"] if request.get("forward_credentials") else []
    kept = ("sky_host_", "ansible_python_interpreter", "ansible_shell_", *passwords)

    def introduce(name: str) -> Variables:
        done = _run(name, hosts[name], env.home, _ACCEPT_KEY, key["public"])
        words = done.text.strip().rpartition("\n")[2].split()
        if done.status or len(words) != 6:
            raise SkyError(f"Can't add the jobs controller's key to ~/.ssh/authorized_keys. {done.complaint}")
        user, address, port = words[1], words[4], words[5]
        # The user's own way in may be a tunnel, an alias or a public address.
        is_tunnel = address.startswith("127.") or address == "::1"
        host = Host(name, hosts[name])
        return {
            **{variable: value for variable, value in hosts[name].items() if variable.startswith(kept)},
            "ansible_host": host.ip or (host.address if is_tunnel else address),
            "ansible_port": port,
            "ansible_user": user,
            "ansible_ssh_common_args": shlex.join(options),
            _KEY_FILE: key["identity_file"],
        }

    reached = {}
    for name, outcome in zip(hosts, outcomes(introduce, hosts), strict=True):
        if isinstance(outcome, SkyError):
            env.warn(f"The jobs controller will not use the host {name}: {outcome}")
        elif isinstance(outcome, Exception):
            raise outcome
        else:
            reached[name] = outcome
    return reached


def _run(name: str, variables: Variables, home: Path, script: str, public_key: str) -> Completed:
    return open_channel(Host(name, variables).access(), name, home).run_once(["sh", "-c", script, "sh", public_key])


def as_inventory(described: Mapping[str, Any]) -> Inventory:
    hosts = described.get("hosts", {})
    groups = {**described.get("groups", {}), EVERY_HOST: hosts}
    return lambda group: {name: hosts[name] for name in groups.get(group, ())}


def own_key(folder: Path) -> dict[str, str]:
    """`folder` is the controller's."""
    key = controller_key(folder / _FOLDER)
    known_hosts = folder / _FOLDER / "known_hosts"
    return {"public": key.public, "identity_file": str(key.identity_file), "known_hosts": str(known_hosts)}


def withdraw_key(folder: Path, described: Mapping[str, Any]) -> None:
    """On a host that does not answer the line stays. It opens nothing once the controller has been taken down."""
    if not (folder / _FOLDER).exists():
        return
    key = own_key(folder)
    hosts = described.get("hosts", {})

    def withdraw(name: str) -> None:
        with contextlib.closing(open_channel(Host(name, hosts[name]).access(), name, folder / "home")):
            _run(name, hosts[name], folder / "home", _DROP_KEY, key["public"])

    outcomes(withdraw, hosts)
    Path(key["known_hosts"]).unlink(missing_ok=True)
