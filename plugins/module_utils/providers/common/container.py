"""A rented container that is a whole cluster, and ends itself with the key that its provider gives it."""

from __future__ import annotations

import base64
import gzip
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...cluster.abilities import Stoppable
from ...cluster.failures import ProviderError
from ...cluster.model import HEAD_SLOT, Access, CommandAccess, Health, Lifetime, Machine, Spec
from ...cluster.provider import Context, Provider
from ...plan.offer import Place
from .boot import boot_script
from .ending import private_file

END_PROGRAM = "/usr/local/sbin/skylaunch-end"
_OWN_FILE = "/etc/skylaunch-own"
_SETTING = "own_container"
INSTALL = "for try in 1 2 3; do apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y {} && break; done"


@dataclass(frozen=True)
class OwnKey:
    """The container's variables that hold its id and key, and shell lines that use them as `$id` and `$key`."""

    id_variable: str
    key_variable: str
    stop: str
    delete: str


def start_line(spec: Spec, own: OwnKey, commands: Sequence[str] = ()) -> str:
    """A shell line, free of quotes, that arms the watchdog and lets the controller in. Makers limit its size."""
    choice = f'if [ "$1" = stop ] || [ -n "$KEEP_DISKS" ]; then {own.stop}; else {own.delete}; fi'
    end = f"{{ read -r id; read -r key; }} <{_OWN_FILE}\n{choice}\n"
    script = boot_script(
        spec.lifetime,
        "root",
        spec.public_key,
        ["sh", END_PROGRAM, "delete" if spec.lifetime.delete else "stop"],
        power_off=False,
        commands=[
            f'umask 077; printf "%s\\n" "${own.id_variable}" "${own.key_variable}" >{_OWN_FILE}',
            private_file(END_PROGRAM, end),
            # An SSH session does not inherit the image's variables, such as its PATH.
            "export DEBIAN_FRONTEND=noninteractive",
            f"unset {own.key_variable} HOME PWD OLDPWD SHLVL; export -p >/etc/profile.d/00-skylaunch-image.sh",
            f"command -v curl || {INSTALL.format('curl')}",
            *commands,
        ],
    )
    lines = (line.strip() for line in script.splitlines())
    packed = gzip.compress("\n".join(line for line in lines if line and line[0] != "#").encode(), mtime=0)
    return f"echo {base64.b64encode(packed).decode()} | base64 -d | gunzip >/.skylaunch-start; sh /.skylaunch-start"


def own_settings(machine: Machine) -> dict[str, Any]:
    """For `node_settings`."""
    return {_SETTING: machine.id}


def outside_or_inside(provider: type[Provider]) -> Callable[[Context], Provider]:
    """For `PROVIDER`: in the container itself, neither the SDK nor the user's key is there."""

    class Inside(_OwnContainer):
        about = provider.about

    return lambda context: Inside(context) if _SETTING in context.settings else provider(context)


class _OwnContainer(Provider, Stoppable):
    def check(self) -> Health:
        return Health(f"the container {self.context.settings[_SETTING]}")

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        place = near or Place(self.about.name)
        return [Machine(self.context.settings[_SETTING], key or "", HEAD_SLOT, "running", place)]

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        raise ProviderError("A container's own key can't make machines.")

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        raise ProviderError("A container can't start itself.")

    def stop(self, machines: Sequence[Machine]) -> None:
        self._end("stop")

    def delete(self, machines: Sequence[Machine]) -> None:
        self._end("delete")

    def access(self, machine: Machine, host: int = 0) -> Access:
        return CommandAccess()

    def _end(self, verb: str) -> None:
        done = subprocess.run(["sh", END_PROGRAM, verb], capture_output=True, text=True, check=False)
        if done.returncode:
            raise ProviderError(f"{self.about.title} could not {verb} this container: {done.stdout}{done.stderr}")
