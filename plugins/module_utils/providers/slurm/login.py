"""Runs Slurm's commands on a login node, and makes the words that lead through it to a compute node."""

from __future__ import annotations

import codecs
import re
import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ...cluster.failures import DeniedError, ProviderError, UnknownRefusalError, UnreachableError
from ...cluster.identity import short_hash
from ...cluster.model import CommandAccess
from ...cluster.provider import Context
from ...node.stages import write_private
from ...remote import host_scripts, login_shell
from ...remote.channel import Completed, ConnectionLostError
from ...remote.connect import Channel, KeyRefusedError, SshChannel, open_channel, socket_folder
from ...waiting import retry
from ..inventory.hosts import Host, is_reached_by_ssh
from . import ways_in

Tagged = dict[str, list[str]]
TRIES = 4
_SCRIPTS = Path(__file__).parent / "scripts"
_NO_ANSWER = re.compile(
    r"Unable to contact slurm controller|Socket timed out|Zero Bytes were transmitted|temporarily unavailable"
    r"|temporarily unable|in standby mode"
)
_NOT_ALLOWED = re.compile(r"Access/permission denied|Invalid user id|authentication", re.IGNORECASE)
_NOT_FOUND = 127


@cache
def script(name: str) -> str:
    """Without its comments, as it travels with every command."""
    return re.sub(r"(?m)^ *#(?!!).*\n", "", (_SCRIPTS / f"{name}.sh").read_text(encoding="utf-8"))


def _command(text: str, *arguments: object) -> list[str]:
    return ["sh", "-c", script("prelude") + text, "sh", *map(str, arguments)]


def may_pass(error: Exception) -> bool:
    return isinstance(error, UnreachableError)


class Login:
    def __init__(self, name: str, way: ways_in.Way, context: Context) -> None:
        self.name = name
        self._channel = _open(name, way, context)

    @property
    def warm_sign(self) -> str:
        """The socket of the connection that is kept. This machine is always logged in to."""
        return str(self._channel.socket) if isinstance(self._channel, SshChannel) else "/"

    def ask(self, name: str, *arguments: object) -> Tagged:
        """One of our scripts that is safe to repeat."""
        return retry(lambda: self.ask_once(name, *arguments), may_pass, TRIES)

    def ask_once(self, name: str, *arguments: object, stdin: bytes = b"") -> Tagged:
        return host_scripts.tagged(self.run_once(_command(script(name), *arguments), stdin).text)

    def run(self, *words: object) -> str:
        """A command that is safe to repeat."""
        return retry(lambda: self.run_once(_command('exec "$@"', *words)), may_pass, TRIES).text

    def run_once(self, argv: Sequence[str], stdin: bytes = b"") -> Completed:
        try:
            done = self._channel.run_once(argv, stdin)
        except KeyRefusedError as error:
            raise DeniedError(f"{error} Check the user and the key of that login node.", "region") from None
        except ConnectionLostError as error:
            raise UnreachableError(str(error), "region") from None
        if done.status:
            raise self._failure(done)
        return done

    def way_to(self, job: int, node: str, root: str, python: str, terminal: bool = False) -> tuple[str, ...]:
        """Followed by a command's words, these run it on the node."""
        enter = _command(script("enter"), job, node, root, python, "terminal" if terminal else "pipes")
        if self._channel.is_local:
            return tuple(enter)
        ssh = ["-tt" if terminal and word == "-T" else word for word in self._channel.prefix]
        return (*login_shell.words_prefix(ssh), *enter)

    def _failure(self, done: Completed) -> ProviderError:
        said = f"Slurm at {self.name}: {' '.join(done.complaint.split()) or f'a command ended with {done.status}'}"
        if done.status == _NOT_FOUND:
            return DeniedError(f"{said}. Put Slurm's commands on the PATH of a login there.", "region")
        if _NO_ANSWER.search(said):
            return UnreachableError(said, "region")
        return DeniedError(said, "zone") if _NOT_ALLOWED.search(said) else UnknownRefusalError(said)


def _open(name: str, way: ways_in.Way, context: Context) -> Channel:
    label = f"the login node of {name}"
    if way == "config":
        path, text = ways_in.config_file(context), ways_in.read_config(context)
        if path.read_bytes().startswith(codecs.BOM_UTF8):  # which ssh takes for a part of the first word
            path = socket_folder(context.home) / f"slurm-{short_hash(str(path), 10)}"
            write_private(path, text)
        variables = {"ansible_ssh_common_args": shlex.join(["-F", str(path)])}
        return SshChannel(label, Host(name, variables).access(), context.home, (), text)
    if way == "inventory" and is_reached_by_ssh(host := context.inventory(ways_in.GROUP)[name]):
        return SshChannel(label, Host(name, host).access(), context.home, (), "")
    # sbatch hands its environment to the job, so the controller's credentials stay out of it.
    here = open_channel(CommandAccess(), label, context.home)
    wanted = ("PATH", "SLURM_CONF", "SLURM_JWT", "SBATCH_")
    here.env = {**(here.env or {}), **{key: text for key, text in context.environ.items() if key.startswith(wanted)}}
    here.env = {key: text for key, text in here.env.items() if key != "CUDA_VISIBLE_DEVICES"}
    return here
