"""Keeps a cluster's entry in the OpenSSH file right."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Sequence

from ..cluster.identity import short_hash
from ..cluster.model import HEAD_SLOT, Machine, SshAccess
from ..errors import SkyError
from . import remembered, ssh_file
from .environment import Environment
from .model import Cluster
from .nodes import Node, open_nodes

# Of what `ssh -G` prints for one of the user's own hosts, those settings that say how to get in.
_TEXT = (
    *("hostname", "user", "port", "proxyjump", "proxycommand", "identitiesonly", "forwardagent"),
    *("hostkeyalias", "stricthostkeychecking", "userknownhostsfile"),
)
_PATHS = ("identityfile", "certificatefile", "identityagent")


def is_familiar(env: Environment, machines: Sequence[Machine]) -> bool:
    """Whether this controller has logged in to that cluster, and not only to a twin of it."""
    here, there = env.cache.place, machines[0].place
    is_the_one = here is not None and (here.provider, here.region) == (there.provider, there.region)
    return is_the_one and remembered.has_logged_in(env.cache)


def publish(env: Environment, nodes: Sequence[Node]) -> None:
    """After a login. The file is a convenience, so nothing fails for its sake."""
    cluster = nodes[0].cluster
    try:
        remembered.note_login(env.cache)
        if not is_familiar(env, cluster.machines):
            return
        if not all(isinstance(node.access, SshAccess) for node in nodes):
            ssh_file.drop(env.home, env.key)
            return
        before, config = ssh_file.stamps(env.home).get(env.key), ssh_file.users_config()
        sources = (
            [(node.ssh_config_entry(), node.ssh_words()) for node in nodes],
            config.exists() and config.stat().st_mtime,
        )
        if (stamp := f"{_stamp(cluster)} {short_hash(repr(sources), 16)}") == before:
            return
        name = ssh_file.put(env.home, env.key, cluster.id.name, stamp, [(node.name, _settings(node)) for node in nodes])
    except (SkyError, OSError, RuntimeError) as error:  # the last for a user with no home
        env.warn(f"Plain ssh can't find the cluster by its name. {error}")
        return
    if before is None and name != cluster.id.name:
        env.say(f"To plain ssh the cluster is {name}, as {cluster.id.name!r} is another host's name or can't be one.")


def refresh(env: Environment, cluster: Cluster, has_logged_in: bool = False) -> None:
    """For machines that may have changed since this controller last logged in. It does not log in."""
    if has_logged_in:
        with contextlib.suppress(OSError):
            remembered.note_login(env.cache)
    head = cluster.machines[0] if cluster.machines else None
    if head is None or not is_familiar(env, cluster.machines):
        return
    if head.slot != HEAD_SLOT or head.state != "running":
        ssh_file.drop(env.home, env.key)
    elif not ssh_file.stamps(env.home).get(env.key, "").startswith(_stamp(cluster)):
        with open_nodes(env, cluster) as nodes:
            running = [node for node in nodes if node.machine.state == "running"]
            running = [node for position, node in enumerate(running) if node.index == position]
            try:
                for node in running:
                    node.admit(0, add_key=False)
            except SkyError:  # the provider has no host key yet, and the old address may be a stranger's by now
                ssh_file.drop(env.home, env.key)
            else:
                publish(env, running)


def _stamp(cluster: Cluster) -> str:
    facts = [(each.id, each.state, each.hosts, each.started_at) for each in cluster.machines]
    return short_hash(repr(facts), 16)


def _settings(node: Node) -> list[str]:
    access = node.access
    if isinstance(access, SshAccess) and access.own_settings:
        return _users_settings(access)
    own = [line.strip() for line in (node.ssh_config_entry(node.name) or "").splitlines()[1:]]
    # A `Host *` of the user's is meant for other hosts' port.
    return own if any(line.startswith("Port ") for line in own) else [*own, "Port 22"]


def _users_settings(access: SshAccess) -> list[str]:
    """The inventory's options and the user's settings for that host would not apply under the cluster's name."""
    given = {"User": access.user, "Port": access.port, "ProxyCommand": access.proxy_command}
    options = [*access.options, *(word for name, value in given.items() if value for word in ("-o", f"{name}={value}"))]
    shown = subprocess.run(["ssh", "-G", *options, "--", access.host], capture_output=True, text=True, check=False)
    if shown.returncode:
        raise SkyError(f"ssh refuses the settings for {access.host}: {shown.stderr.strip()}")
    settings = [line.partition(" ")[::2] for line in shown.stdout.splitlines()]
    return [
        f'{name} "{value}"' if name in _PATHS else f"{name} {value}"
        for name, value in settings
        if name in (*_TEXT, *_PATHS)
    ]
