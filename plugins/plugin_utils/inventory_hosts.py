"""The user's inventory as plain values, with what ansible.cfg and the command line add to each host."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils.errors import InputError
from ..module_utils.masking import Masker
from . import internals
from .plain import plain

# Each variable that the provider reads, and the option of Ansible's ssh plugin that it stands for.
_SSH_OPTIONS = {
    "ansible_host": "host",
    "ansible_port": "port",
    "ansible_user": "remote_user",
    "ansible_password": "password",
    "ansible_ssh_private_key_file": "private_key_file",
    "ansible_ssh_args": "ssh_args",
    "ansible_ssh_common_args": "ssh_common_args",
    "ansible_ssh_extra_args": "ssh_extra_args",
    "ansible_host_key_checking": "host_key_checking",
}
_WANTED = re.compile(
    r"sky_host_|ansible_(ssh_|become|sudo_|shell_|pass|private_key|host_key_checking|python_interpreter)"
    r"|ansible_(host|port|user|connection)$"
)
_SAYS_WHERE = ("ansible_host", "ansible_port", "ansible_user", "ansible_ssh_port", "ansible_ssh_user")
# A password such as `ubuntu` would blank out the user's name in every message.
_SHORTEST_MASKED = 8

Variables = Mapping[str, Any]


class _Group(Mapping[str, Variables]):
    """Describes a host only when it is asked for, as that runs the user's templates."""

    def __init__(self, names: list[str], describe: Callable[[str], Variables]) -> None:
        self._names = dict.fromkeys(names)
        self._describe = describe

    def __getitem__(self, name: str) -> Variables:
        if name not in self._names:
            raise KeyError(name)
        return self._describe(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def read_inventory(
    variables: Variables, masker: Masker, password: str | None = None, become_password: str | None = None
) -> Callable[[str], Mapping[str, Variables]]:
    """A `Context.inventory` from `groups` and `hostvars`: without the controller, and the nodes that we have added."""

    @cache
    def describe(name: str) -> Variables:
        try:
            return _describe(name, variables["hostvars"][name], masker, password, become_password)
        except AnsibleError as error:
            raise InputError(f"The inventory's host {name}: {error}") from error

    def is_controller(name: str) -> bool:
        return name == "localhost" and not any(key in variables["hostvars"][name] for key in _SAYS_WHERE)

    @cache
    def hosts(group: str) -> _Group:
        groups = variables.get("groups", {})
        added = set(groups.get("sky_nodes", ()))
        names = [plain(name) for name in groups.get(group, ()) if name not in added and not is_controller(name)]
        return _Group(names, describe)

    return hosts


def _describe(
    name: str, host: Variables, masker: Masker, password: str | None, become_password: str | None
) -> Variables:
    found = {key: plain(host[key]) for key in host if _WANTED.match(key)}
    variables = {"inventory_hostname": name, **found}
    resolved = {variable: internals.ssh_option(option, variables) for variable, option in _SSH_OPTIONS.items()}
    passwords = {
        "ansible_password": plain(resolved["ansible_password"] or password),
        "ansible_become_password": plain(internals.sudo_password(variables) or become_password),
    }
    masker.add(each for each in passwords.values() if len(each or "") >= _SHORTEST_MASKED)
    return {plain(key): plain(value) for key, value in (found | resolved | passwords).items() if value is not None}
