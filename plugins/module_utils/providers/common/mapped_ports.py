"""Ports that are named when a machine is made, and that the provider maps to numbers of its own choice."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ...cluster.failures import BadRequestError
from ...cluster.model import Machine

SSH_PORT = 22


def each_port(ports: Iterable[str]) -> list[int]:
    """The numbers in `["8000", "8080-8081"]`."""
    ranges = (port.split("-") for port in ports)
    return sorted({number for ends in ranges for number in range(int(ends[0]), int(ends[-1]) + 1)})


def port_details(outside: Mapping[int, object]) -> dict[str, str]:
    """For `Machine.details`, from the outer port of each inner one."""
    return {"port" if inner == SSH_PORT else f"port {inner}": str(outer) for inner, outer in outside.items()}


def refuse_other_ports(title: str, head: Machine, ports: Sequence[str], exactly: bool) -> None:
    present = {int(name.removeprefix("port ")) for name in head.details if name.startswith("port ")}
    if exactly and (surplus := sorted(present - {*each_port(ports)})):
        raise BadRequestError(
            f"{title} can't close a port of a machine that exists, and {head.id} also has "
            f"{', '.join(map(str, surplus))} open. List those too, or run down and launch again."
        )
    mapped_endpoints(title, head, ports)


def mapped_endpoints(title: str, head: Machine, ports: Sequence[str]) -> dict[str, str]:
    outside = {port: head.details.get("port" if port == SSH_PORT else f"port {port}") for port in each_port(ports)}
    if missing := [str(port) for port, outer in outside.items() if not outer]:
        raise BadRequestError(
            f"{title} opens ports only when it makes a machine, and {head.id} lacks {', '.join(missing)}. "
            "Run down and launch again, or use an SSH tunnel."
        )
    return {str(port): f"{head.hosts[0].external_ip}:{outer}" for port, outer in outside.items()}
