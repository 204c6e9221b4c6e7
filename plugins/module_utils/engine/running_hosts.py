"""The running nodes of every cluster, as hosts for the inventory plugin."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..cluster.identity import ClusterId, is_owned_by
from ..cluster.model import Machine, SshAccess
from ..errors import SkyError
from ..parallel import each
from . import hosts, overview
from .environment import Environment
from .model import Cluster
from .nodes import Node
from .request import Request

# Every command that reads the inventory waits this long for a node that does not answer.
_PATIENCE_SECONDS = 20
_OWN_KEY_ONLY = "IdentitiesOnly=yes"


def running_hosts(
    env: Environment, request: Request, names: Collection[str], owners: Collection[str], log_in: bool
) -> list[dict[str, Any]]:
    """Each as the arguments of `add_host`. Empty `names` or `owners` stand for all."""
    found = []
    for machines in overview.all_clusters(env):
        key = machines[0].key
        identity = next((machine.record.id for machine in machines if machine.record), None)
        # Where the provider has no room for a record, only the key tells whose cluster it is.
        guesses = (replace(request.cluster, name=name) for name in names)
        name = identity.name if identity else next((one.name for one in guesses if one.shares_name_with(key)), key)
        known_owners = (identity.owner,) if identity else (request.owner, *owners)
        owner = next((one for one in known_owners if is_owned_by(key, one)), None)
        if (not names or name in names) and (not owners or owner in owners):
            found += [
                (node, name, owner, owner == request.owner)
                for node in _nodes(env, ClusterId(owner or "", name), machines)
            ]
    return each(lambda item: _describe(*item, log_in), found)


def _nodes(env: Environment, identity: ClusterId, machines: Sequence[Machine]) -> Iterator[Node]:
    """Numbered by slot, so that a lost node renames no other."""
    own, cluster = env.about_cluster(machines[0].key), Cluster(identity, tuple(machines))
    for machine in machines:
        if machine.state == "running" and machine.slot is not None:
            try:
                for host in range(len(machine.hosts)):
                    yield Node(own, cluster, machine.slot * len(machine.hosts) + host, machine, host)
            except SkyError as error:
                env.warn(f"{machine.id} is left out: {error}")


def _describe(node: Node, cluster_name: str, owner: str | None, is_own: bool, log_in: bool) -> dict[str, Any]:
    provider = node.machine.place.provider
    sky_node = {**hosts.describe_node(node, cluster_name), "owner": owner, "infra": str(node.machine.place)}
    traits = [("provider", provider), ("owner", owner), *(("accelerator", name) for name in sky_node["accelerators"])]
    groups = hosts.groups_of(cluster_name, node.index) + [hosts.group_name(kind, name) for kind, name in traits if name]
    variables = _way_in(node, is_own) if log_in else _portable(node)
    return {"name": node.name, "groups": groups, **variables, "sky_node": sky_node}


def _way_in(node: Node, is_own: bool) -> dict[str, Any]:
    user = None
    try:
        node.admit(_PATIENCE_SECONDS, add_key=is_own)
        if is_own and not isinstance(node.access, SshAccess):
            user = node.channel.run_once(["id", "-un"]).stdout.decode().strip()
    except SkyError as error:
        node.env.warn(f"{node.name} is listed, but may not be reachable. {error}")
    variables = hosts.connection_variables(node, user if user and not user.isdigit() else None)
    if not is_own and "ansible_ssh_args" in variables:  # the agent may hold a key that it knows
        variables["ansible_ssh_args"] = variables["ansible_ssh_args"].replace(_OWN_KEY_ONLY, "IdentitiesOnly=no")
    return variables


def _portable(node: Node) -> dict[str, Any]:
    """Nothing that names a file of this controller's home."""
    access = node.access
    variables = {"ansible_python_interpreter": "python3", **access.variables}
    if not isinstance(access, SshAccess):
        return variables
    words = [*access.options, *(["-o", f"ProxyCommand={access.proxy_command}"] if access.proxy_command else [])]
    return {**variables, **hosts.address_variables(access), "ansible_ssh_common_args": shlex.join(words)}
