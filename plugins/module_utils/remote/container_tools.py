"""Gives a container what task files count on. Nothing here fails a launch, since a job may need none of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import SkyError
from ..waiting import Say
from . import host_scripts, packages
from .channel import Completed, ConnectionLostError, Shell
from .package_facts import Package

SSH = (Package("openssh-server", command="sshd"), Package("openssh-client", "openssh-clients", "ssh"))
# A container that is the node itself has these from the node's own stages.
TOOLS = (
    Package("ca-certificates"),
    *(Package(name, command=name) for name in ("rsync", "curl", "wget", "patch")),
    Package("python3-pip", command="pip"),
    Package("python-is-python3", "python-unversioned-command", "python"),
)


class ContainerShell(Shell):
    """Runs as root in a container, through the node that it is on."""

    def __init__(self, node: Shell, way_in: Sequence[str]) -> None:
        self.name = f"{node.name}'s container"
        self._node, self._way_in = node, way_in

    def run(self, argv: Sequence[str], stdin: bytes = b"", as_root: bool = False) -> Completed:
        # The image is known to have bash, and may have no sh.
        words = ["bash", "--posix", *argv[1:]] if argv[0] == "sh" else argv
        return self._node.run([*self._way_in, *words], stdin)


@dataclass(frozen=True)
class Order:
    folder: str  # in the container, for its user alone
    wanted: Sequence[Package]
    ssh_address: str | None
    ssh_files: Mapping[str, str]
    mirrors: Sequence[str] | None
    proxy: str | None
    silence: int


@dataclass(frozen=True)
class Result:
    lacks: tuple[str, ...]  # commands
    reasons: tuple[str, ...]


def _packed(files: Mapping[str, str]) -> bytes:
    parts = (
        f">{name}\n" + "".join(f"|{line}\n" for line in text.rstrip("\n").split("\n")) for name, text in files.items()
    )
    return "".join(parts).encode(errors="replace")


def _install(shell: Shell, order: Order, say: Say) -> packages.Report:
    patience = packages.Patience(tries=2, silence=order.silence)
    try:
        return packages.install(shell, (), order.wanted, order.mirrors, say, proxy=order.proxy, patience=patience)
    except ConnectionLostError:
        raise
    except SkyError as error:
        return packages.Report(warnings=(str(error),))


def equip(shell: Shell, order: Order, say: Say) -> Result:
    report = _install(shell, order, say) if order.wanted else packages.Report()
    scripts = {"sudo": "container_sudo", "start": "container_sshd"} if order.ssh_address else {"sudo": "container_sudo"}
    files = {name: (host_scripts.SCRIPTS / f"{script}.sh").read_text("utf-8") for name, script in scripts.items()}
    commands = [package.command for package in order.wanted if package.command]
    update = "" if report.tries else "update"
    argv = host_scripts.command("container_equip", order.folder, order.ssh_address or "", update, *commands)
    done = shell.run(argv, _packed({**files, **order.ssh_files, "proxy": order.proxy or ""}))
    lines = host_scripts.tagged(done.text)
    if "end" not in lines:
        return Result(("sudo", *commands), (*report.warnings, f"{shell.name} could not be prepared: {done.complaint}"))
    said = " ".join(dict.fromkeys(line.strip() for line in lines.get("said", ())))
    ssh = [f"{shell.name} takes no SSH logins: {said}"] if said else []
    return Result(tuple(lines.get("lacks", ())), (*report.warnings, *ssh))
