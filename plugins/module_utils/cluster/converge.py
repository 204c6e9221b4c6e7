"""What can change on a cluster whose machines stay: who may reach SSH, the open ports, and the labels."""

from __future__ import annotations

from collections.abc import Sequence

from .abilities import OpensPorts
from .labels import ensure_labels
from .model import Machine, Spec
from .provider import Provider


def converge(
    provider: Provider,
    spec: Spec,
    machines: Sequence[Machine],
    *,
    has_task: bool,
    exact_ports: bool,
    check_mode: bool = False,
) -> list[str]:
    """Returns what changed, or would, as the lines of a diff."""
    differences = ensure_labels(provider, spec, machines, has_task, check_mode)
    if provider.restrict_ssh(spec, machines, check_mode):
        differences.append("+ SSH from ssh_source_ranges alone")
    ports = spec.resources.ports
    if not isinstance(provider, OpensPorts) or not (ports or exact_ports):
        return differences
    if provider.open_ports(spec, machines, exact_ports, check_mode):
        differences.append(f"+ open ports: {', '.join(ports) or 'none'}{', and no others' if exact_ports else ''}")
    return differences
