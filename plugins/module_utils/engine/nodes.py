"""The hosts of a running cluster, and the way to each."""

from __future__ import annotations

import contextlib
import copy
import shlex
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ..cluster.identity import short_hash
from ..cluster.model import Machine, SshAccess
from ..errors import NoToolkitError, SkyError, WaitTimeoutError
from ..node.boot import BOOT_SECONDS
from ..node.layout import default_root
from ..node.login import PROGRAM as LOGIN_PROGRAM
from ..node.stages import write_private
from ..remote.agent import RUNTIME_PYTHON, Agent, NoPythonError
from ..remote.channel import ConnectionLostError
from ..remote.connect import Channel, HostKeyError, KeyRefusedError, SshChannel, is_passing, open_channel, ssh_quoted
from ..waiting import retry, wait_for
from . import locate
from .environment import Environment
from .model import Cluster, Nodes

_RUNNING_PATIENCE_SECONDS = 45.0
_PUBLISHING_SECONDS = 30  # between a guest's new host key and the provider's word of it
_KEY_RESEND_SECONDS = 30
_KNOWN_HOSTS_LOCK = threading.Lock()
_ADD_KEY = (
    'umask 077; mkdir -p "$HOME/.ssh"; keys=$HOME/.ssh/authorized_keys; '
    'grep -qsF -- "$1" "$keys" || printf "\\n%s\\n" "$1" >> "$keys"'
)


def node_name(key: str, index: int) -> str:
    return f"{key}-{f'worker{index}' if index else 'head'}"


class Node:
    """One host. Indexes follow rank order, so the head is 0."""

    def __init__(
        self,
        env: Environment,
        cluster: Cluster,
        index: int,
        machine: Machine,
        host: int = 0,
        facts: Mapping[str, Any] | None = None,
    ) -> None:
        self.env = env
        self.cluster = cluster
        self.known_facts: dict[str, Any] | None = copy.deepcopy(dict(facts)) if facts else None
        self.index = index
        self.machine = machine
        self.address = machine.hosts[host]
        self.name = node_name(machine.key, index)
        self.provider = env.provider(machine.place.provider)
        self.access = self.provider.access(machine, host)
        self._host = host
        # Addresses and even ids are reused, so host keys are filed under a name that is not.
        born = machine.started_at if self.provider.about.capabilities.node_is_container else machine.created_at
        self._alias = f"{machine.key}-{short_hash(f'{machine.id} {born} {host}', 10)}"

    @property
    def is_head(self) -> bool:
        return self.index == 0

    @property
    def ip(self) -> str:
        """Where the other nodes reach it."""
        return self.address.internal_ip or self.address.external_ip or "127.0.0.1"

    @property
    def own_machine(self) -> bool:
        return self.provider.about.capabilities.own_machines

    @property
    def shares_machine(self) -> bool:
        """With other nodes or users, so it takes free ports and installs no system package."""
        return self.channel.is_local or self.provider.about.capabilities.shared_nodes

    @property
    def runs_boot_script(self) -> bool:
        return self.provider.about.capabilities.boot_script and not self.own_machine and not self.channel.is_local

    @property
    def is_in_first_boot(self) -> bool:
        born = max(self.machine.created_at or 0, self.cluster.started_at if self.cluster.created else 0)
        return time.time() - born < BOOT_SECONDS

    @property
    def root(self) -> str:
        """The node's folder. It may start with `~`; `facts["root"]` does not."""
        return getattr(self.access, "root", None) or default_root(self.machine.key)

    @property
    def python(self) -> str:
        named = self.access.variables.get("ansible_python_interpreter", "")
        return sys.executable if self.channel.is_local else named if named.startswith("/") else "python3"

    @property
    def facts(self) -> dict[str, Any]:
        """See `agent.nodes.facts`."""
        self.learn_facts()
        return self.known_facts or {}

    def learn_facts(self) -> None:
        """Asks only once, and not at all where an earlier operation did."""
        if self.known_facts:
            return
        facts = self.agent.call("nodes.facts", own_machine=self.own_machine, boot_script=self.runs_boot_script)
        self.known_facts = facts
        if not facts["has_booted"]:
            unarmed = "" if facts["has_watchdog"] else " Until it has, no watchdog ends the machine if it is forgotten."
            self.env.warn(f"The boot script of {self._label} has not finished within {BOOT_SECONDS} s.{unarmed}")
        if facts["was_booting"] and self._pinning and self.is_in_first_boot:
            self.pin_host_keys_again()  # the open connection would hide a new key until the first boot is long past

    @cached_property
    def channel(self) -> Channel:
        instance = f"{self._alias} {self.machine.started_at}" if self._pinning else ""
        options = [word for name, value in self._pinning.items() for word in ("-o", f"{name}={value}")]
        channel = open_channel(self.access, self._label, self.env.home, options, instance)
        if self.env.reporter.transfer:
            channel.on_progress = partial(self.env.reporter.transfer, self.name)
        if isinstance(channel, SshChannel):
            self.env.cache.sockets.mkdir(mode=0o700, parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                (self.env.cache.sockets / channel.socket.name).symlink_to(channel.socket)
        return channel

    @cached_property
    def agent(self) -> Agent:
        return self.env.agents.like(Agent(self.channel, self.root, self.python, self.say))

    @cached_property
    def runtime_agent(self) -> Agent:
        """The agent on the private runtime's Python, which can speak to the skylet."""
        return self.env.agents.like(Agent(self.channel, self.root, RUNTIME_PYTHON, self.env.say))

    def say(self, message: str) -> None:
        self.env.say(f"{self._label}: {message}")

    def reach(self, agent: Agent | None = None) -> None:
        """Get in: wait out a boot, pin the host key, and add this controller's key if the node does not know it.

        Raises `NoPythonError` once in, if the node has none.
        """
        agent = agent or self.agent
        if not self._pinning:
            retry(agent.connect, is_passing, tries=4)
            return
        self._pin_host_keys(BOOT_SECONDS)
        # Most providers do not tell when a machine was last started.
        started_at = max(self.machine.started_at or self.machine.created_at or time.time(), self.cluster.started_at)
        self._enter(agent.connect, max(_RUNNING_PATIENCE_SECONDS, started_at + BOOT_SECONDS - time.time()))

    def admit(self, patience: float, add_key: bool) -> None:
        """Like `reach`, for others who will log in: it installs nothing, and waits for no boot."""
        if self._pinning:
            self._pin_host_keys(patience)
            if add_key:
                self._enter(lambda: self.channel.run_once(["true"]), patience)

    def _enter(self, connect: Callable[[], object], patience: float) -> None:
        entry = _Entry(self, connect)
        try:
            wait_for(entry.try_to_enter, f"SSH on {self._label}", patience, self.env.say, longest_pause=2)
        except WaitTimeoutError as error:
            if entry.mismatch:
                raise entry.mismatch from error
            raise ConnectionLostError(f"{error} {entry.last_failure}") from error

    def ssh_words(self) -> list[str] | None:
        """The options with which Ansible shares our connection."""
        return self.channel.options if isinstance(self.channel, SshChannel) else None

    def ssh_config_entry(self, *names: str) -> str | None:
        if not isinstance(self.access, SshAccess):
            return None
        access = self.access
        settings = {
            "HostName": access.host,
            "User": access.user,
            "Port": access.port,
            "ProxyCommand": access.proxy_command,
        }
        lines = [f"  {name} {value}" for name, value in (settings | self._pinning).items() if value]
        return "\n".join([f"Host {' '.join(names)}", *lines, ""])

    def login_command(self) -> str:
        """The user's own ~/.bashrc is not ours to change, so there a program of ours opens the job's shell."""
        program = shlex.quote(f"{self.facts['root']}/{LOGIN_PROGRAM}")
        if isinstance(self.access, SshAccess):
            target = ["-t", self.name, program] if self.own_machine else [self.name]
            return shlex.join(["ssh", "-F", str(self.env.cache.ssh_config), *self.access.options, *target])
        if self.channel.is_local:
            return program
        if self.access.terminal_argv:  # too long to show
            script = self.env.cache.folder / "login"
            if not self.env.check_mode:
                write_private(script, f'exec {shlex.join(self.access.terminal_argv)} {program} "$@"\n')
            return shlex.join(["sh", str(script)])
        return shlex.join([*self.channel.prefix, "bash", "-i"])

    @property
    def _label(self) -> str:
        role = f"worker {self.index}" if self.index else "the head"
        return f"{role} ({self.machine.details.get('inventory_host') or self.machine.id})"

    @cached_property
    def _pinning(self) -> dict[str, str]:
        """ssh's settings for a machine that we created. The user's own hosts keep the user's."""
        if not isinstance(self.access, SshAccess) or self.access.own_settings:
            return {}
        return {
            "IdentityFile": ssh_quoted(self.env.login_key.identity_file),
            "IdentitiesOnly": "yes",
            "HostKeyAlias": self._alias,
            "UserKnownHostsFile": ssh_quoted(self.env.cache.known_hosts),
            "GlobalKnownHostsFile": "/dev/null",
            "HashKnownHosts": "no",
            "CheckHostIP": "no",
            "StrictHostKeyChecking": "accept-new",
        }

    def _pin_host_keys(self, patience: float) -> None:
        known_hosts = self.env.cache.known_hosts
        known_hosts.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if known_hosts.exists() and f"{self._alias} " in known_hosts.read_text():
            return

        def published() -> list[list[str]] | None:
            keys = self._published_host_keys()
            if keys is None:  # ssh pins the first that it sees
                return [[]]
            return [keys] if keys else None

        keys = wait_for(published, f"the host key of {self._label}", patience, self.env.say)[0]
        with _KNOWN_HOSTS_LOCK, known_hosts.open("a") as file:
            file.write("".join(f"{self._alias} {key}\n" for key in keys))

    def _published_host_keys(self) -> list[str] | None:
        keys = self.provider.host_keys(self.machine)
        if keys is None:
            return None
        return keys[self._host] if len(keys) > self._host else []

    def pin_host_keys_again(self) -> bool:
        """Replace the pinned keys by those that the provider names now. False if it can't name any."""
        keys = self._published_host_keys()
        if keys:
            # In place, as other threads and ssh itself append to the file.
            with _KNOWN_HOSTS_LOCK, self.env.cache.known_hosts.open("r+") as file:
                lines = file.readlines()
                others = [line for line in lines if not line.startswith(f"{self._alias} ")]
                wanted = [*others, *(f"{self._alias} {key}\n" for key in keys)]
                if set(wanted) != set(lines):
                    file.seek(0)
                    file.writelines(wanted)
                    file.truncate()
        return keys is not None


class _Entry:
    """One node's way in, tried again and again while it boots or learns our key."""

    def __init__(self, node: Node, connect: Callable[[], object]) -> None:
        self.node = node
        self.connect = connect
        self.last_failure = ""
        self.key_sent_at: float | None = None
        self.mismatch: HostKeyError | None = None
        self.mismatch_since = 0.0
        self.public_key = node.env.login_key.public

    def try_to_enter(self) -> bool:
        try:
            self.connect()
        except NoPythonError:
            self._keep_key()
            raise
        except HostKeyError as error:
            self._ask_for_host_keys(error)
            return False
        except ConnectionLostError as error:
            self.last_failure, self.mismatch = str(error), None
            if isinstance(error, KeyRefusedError):
                self._send_key()
            return False
        self._keep_key()
        return True

    def _ask_for_host_keys(self, mismatch: HostKeyError) -> None:
        """A provider's guest agent may replace the key that cloud-init made. After the first boot, nothing may."""
        if self.mismatch is None:
            self.mismatch, self.mismatch_since = mismatch, time.monotonic()
        overdue = time.monotonic() - self.mismatch_since > _PUBLISHING_SECONDS
        if overdue or not self.node.is_in_first_boot or not self.node.pin_host_keys_again():
            raise mismatch

    def _send_key(self) -> None:
        node = self.node
        age = time.time() - (node.machine.created_at or 0)
        if node.cluster.created or (not node.provider.about.capabilities.authorize and age < BOOT_SECONDS / 4):
            return  # its first boot has yet to install the key
        if self.key_sent_at is None or time.monotonic() > self.key_sent_at + _KEY_RESEND_SECONDS:
            node.provider.authorize([node.machine], self.public_key)
            self.key_sent_at = time.monotonic()

    def _keep_key(self) -> None:
        if self.key_sent_at is not None:
            self.node.channel.run(["sh", "-c", _ADD_KEY, "sh", self.public_key])


@contextlib.contextmanager
def open_nodes(env: Environment, known: Cluster | Nodes) -> Iterator[list[Node]]:
    """The cluster's hosts. Their agents end with the block, unless the environment keeps them."""
    cluster, facts = (known.cluster, known.facts) if isinstance(known, Nodes) else (known, {})
    hosts = [(machine, host) for machine in cluster.machines for host in range(len(machine.hosts))]
    nodes = [Node(env, cluster, index, *host, facts.get(index)) for index, host in enumerate(hosts)]
    went_well = False  # a failure may leave an agent in the middle of an answer
    try:
        yield nodes
        went_well = True
    finally:
        for node in nodes:
            for name in ("agent", "runtime_agent"):
                if name in vars(node) and went_well:
                    env.agents.release(getattr(node, name))
                elif name in vars(node):
                    getattr(node, name).close()


@contextlib.contextmanager
def naming_losses(env: Environment, cluster: Cluster) -> Iterator[None]:
    """Puts what the provider says of lost machines before a failure that may be their doing."""
    try:
        yield
    except SkyError as error:
        if lost := locate.losses(env, cluster.place):
            raise SkyError("\n".join([*lost, str(error)])) from error
        raise


def with_facts(known: Nodes, nodes: Sequence[Node]) -> Nodes:
    return replace(known, facts={node.index: node.known_facts for node in nodes if node.known_facts})


def write_ssh_config(env: Environment, nodes: Sequence[Node]) -> None:
    """For editors and tunnels."""
    entries = [entry for node in nodes if (entry := node.ssh_config_entry(node.name))]
    if entries:
        write_private(env.cache.ssh_config, "\n".join(entries))


def raise_failures(outcomes: Sequence[object]) -> None:
    """One error that names every node that failed."""
    failures = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
    for failure in failures:
        if len(failures) == 1 or not isinstance(failure, SkyError):
            raise failure
    if failures:
        # One node that can't use its GPUs decides, whatever the others met.
        kind = NoToolkitError if any(isinstance(failure, NoToolkitError) for failure in failures) else SkyError
        raise kind("\n".join(dict.fromkeys(map(str, failures))))
