"""A cluster's nodes as Ansible inventory hosts."""

from __future__ import annotations

import re
import shlex
from typing import Any

from ..cluster.model import SshAccess
from .environment import Environment
from .model import Nodes
from .nodes import Node, open_nodes


def group_name(kind: str, value: str) -> str:
    return f"sky_{kind}_" + re.sub(r"\W", "_", value, flags=re.ASCII)


def groups_of(cluster_name: str, index: int) -> list[str]:
    return ["sky_nodes", "sky_workers" if index else "sky_head", group_name("cluster", cluster_name)]


def connection_variables(node: Node, user: str | None) -> dict[str, Any]:
    """Never a password: the play copies those from the inventory host, unseen.

    `user` is who commands run as there. Left unsaid, Ansible would believe -u, which AWX always passes.
    """
    variables = {"ansible_python_interpreter": node.python, "ansible_pipelining": True, **node.access.variables}
    if user:
        variables["ansible_user"] = user
    words = node.ssh_words()
    if not isinstance(node.access, SshAccess) or words is None:
        return variables
    return {
        **variables,
        **address_variables(node.access),
        "ansible_ssh_args": shlex.join(words),
        "ansible_ssh_retries": 6,
    }


def address_variables(access: SshAccess) -> dict[str, Any]:
    """A node is in the group `all` too, whose port and jump host are meant for the user's other hosts."""
    port = access.port or (None if access.own_settings else 22)
    return {
        "ansible_connection": "ssh",
        "ansible_host": access.host,
        "ansible_ssh_common_args": "",
        "ansible_ssh_extra_args": "",
        **({"ansible_user": access.user} if access.user else {}),
        **({"ansible_port": port} if port else {}),
    }


def describe_hosts(env: Environment, known: Nodes) -> list[dict[str, Any]]:
    """Each node that is set up, with what it is to run."""
    with open_nodes(env, known) as nodes:
        return [_describe_host(node, vars(known.daemons[node.index])) for node in nodes if node.index in known.daemons]


def _describe_host(node: Node, more: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `add_host`. `more` is added to the host's `sky_node`."""
    name = node.cluster.id.name
    return {
        "name": node.name,
        "groups": groups_of(name, node.index),
        **connection_variables(node, node.facts["user"]),
        "sky_node": {**describe_node(node, name), **more},
    }


def describe_node(node: Node, cluster_name: str) -> dict[str, Any]:
    record = node.machine.record
    accelerator = record and record.accelerator
    role = "head" if node.is_head else "worker"
    return {
        "cluster": cluster_name,
        "id": node.machine.id,
        "role": role,
        "rank": node.index,
        "internal_ip": node.address.internal_ip,
        "external_ip": node.address.external_ip,
        "accelerators": {accelerator.name: accelerator.count} if accelerator else {},
        "inventory_host": node.machine.details.get("inventory_host"),
    }
