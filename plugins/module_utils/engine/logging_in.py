"""`ssh`: a shell or a command on a node, in the job's environment, on this process's own standard streams."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..cluster.identity import ClusterId
from ..errors import InputError
from ..remote import bundle, forwarding, login_shell
from ..remote.agent import NoPythonError
from ..remote.connect import SshChannel
from ..remote.forwarding import Forward
from . import locate, ssh_names
from .cache import ClusterCache
from .environment import Environment
from .nodes import Node, open_nodes
from .request import Request
from .staying_awake import staying_awake

# A shared connection would keep a forwarded port open afterwards, and gives up too soon on a quiet network.
_OWN_CONNECTION = ("ControlPath=none", "ServerAliveInterval=30", "ExitOnForwardFailure=yes")


@dataclass(frozen=True)
class Session:
    words: Sequence[str] = ()  # one word is a line for bash; several are a program and its arguments
    node: int = 0
    forwards: Sequence[Forward] = ()
    wants_terminal: bool = False  # a shell gets one unasked
    only_forwards: bool = False

    @property
    def script(self) -> str:
        return self.words[0] or ":" if len(self.words) == 1 else shlex.join(self.words)

    @property
    def has_terminal(self) -> bool:
        return (self.wants_terminal or not self.words) and os.isatty(0) and os.isatty(1)


def with_node(request: Request) -> tuple[Request, int]:
    """`dev-worker1` is a worker of `dev`, if this controller knows that cluster and none of the longer name."""

    def is_known(name: str) -> bool:
        return ClusterCache(request.home, ClusterId(request.owner, name).key).place is not None

    found = re.fullmatch(r"(.+)-worker([1-9][0-9]*)", request.cluster.name)
    if found and is_known(found[1]) and not is_known(found[0]):
        return request.with_variables(cluster=found[1]), int(found[2])
    return request, 0


def log_in(env: Environment, request: Request, session: Session) -> int:
    """Returns the command's exit status, or 255 if the connection was lost. For the main thread."""
    with open_nodes(env, locate.require(env, request, up=True)) as nodes:
        if session.node >= len(nodes):
            has = f"its workers are 1 to {len(nodes) - 1}" if len(nodes) > 1 else "it has only its head"
            raise InputError(f"The cluster {request.cluster.name!r} has no worker {session.node}: {has}.")
        head, node = nodes[0], nodes[session.node]
        if node.machine.state != "running":
            raise InputError(f"Worker {node.index} is {node.machine.state}. Run launch to repair the cluster.")
        try:
            node.reach()
        except NoPythonError:
            if session.forwards and not isinstance(node.channel, SshChannel):
                raise
            env.warn("The node is not set up, so this is its plain shell. Run launch to repair the cluster.")
            return _attend(env, node, session, ["sh", "-c", session.script or 'exec "${SHELL:-sh}"'], [])
        about = node.agent.call("shell.describe")
        ssh_names.refresh(env, node.cluster, has_logged_in=True)
        ours = [node.python, "-I", f"{about['root']}/bundles/{bundle.digest()}"]
        shell = [*ours, "agent.shell", about["root"], os.environ.get("TERM") or "dumb", session.script]
        if not node.is_head:
            head.reach()
            about = head.agent.call("shell.describe")
        # The idle rule by itself sees only sshd's terminals, and only those on the head.
        with staying_awake([head] if about["logins_count"] else []) as hold:
            if about["logins_count"]:
                head.agent.call("awake.stay", **hold)
            return _attend(env, node, session, shell, [*ours, "agent.relay"])


def _attend(env: Environment, node: Node, session: Session, shell: list[str], relay: list[str]) -> int:
    channel = node.channel
    if isinstance(channel, SshChannel):
        for forward in session.forwards:
            forward.listen().close()  # for one clear message
        return _run(_ssh_words(channel, session, shell), channel.env)
    with contextlib.ExitStack() as stack:
        for forward in session.forwards:
            if channel.is_local and forward.port == forward.host_port and forward.host in ("localhost", "127.0.0.1"):
                env.say(f"Port {forward.port} needs no forwarding: the node is this machine.")
                continue
            argv = channel.command([*relay, forward.host, str(forward.host_port)])
            stack.enter_context(forwarding.relayed(forward, argv, channel.env))
        if session.only_forwards:
            return _run(["sleep", str(2**31 - 1)], None)
        on_a_terminal = getattr(node.access, "terminal_argv", ()) if session.has_terminal else ()
        return _run([*on_a_terminal, *shell] if on_a_terminal else channel.command(shell), channel.env)


def _ssh_words(channel: SshChannel, session: Session, shell: list[str]) -> list[str]:
    """Of two values for an option, ssh takes the first."""
    program, _no_terminal, *rest = channel.prefix
    words = [program, "-t" if session.has_terminal and not session.only_forwards else "-T"]
    if session.forwards or session.has_terminal:
        words += [word for option in _OWN_CONNECTION for word in ("-o", option)]
    words += [word for forward in session.forwards for word in ("-L", str(forward))]
    return [*words, "-N", *rest] if session.only_forwards else [*words, *rest, login_shell.command_line(shell)]


def _run(argv: Sequence[str], env: Mapping[str, str] | None) -> int:
    """A signal is the child's to act on, and must not leave it behind."""
    with subprocess.Popen(argv, env=env) as child:
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        before = [signal.signal(number, lambda heard, frame: child.send_signal(heard)) for number in numbers]
        try:
            status = child.wait()
        finally:
            for number, handler in zip(numbers, before, strict=True):
                signal.signal(number, handler)
    return status if status >= 0 else 128 - status
