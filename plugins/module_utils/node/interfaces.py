"""Tells PyTorch's gloo which network leads to the other nodes, where the host's own name would mislead it."""

from __future__ import annotations

import contextlib
import fcntl
import socket
import struct
from pathlib import Path
from typing import Mapping

_GET_ADDRESS = 0x8915  # SIOCGIFADDR


def is_named_for_loopback(hostname: str, hosts: str) -> bool:
    """As Debian and Ubuntu have it: `127.0.1.1 NAME`."""
    entries = (line.partition("#")[0].split() for line in hosts.splitlines())
    first = next((words[0] for words in entries if hostname in words[1:]), "")
    return first.startswith("127.") or first == "::1"


def _interface_of(address: str) -> str | None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for _index, name in socket.if_nameindex():
            with contextlib.suppress(OSError):  # it has no address
                answer = fcntl.ioctl(handle, _GET_ADDRESS, struct.pack("40s", name.encode()))
                if socket.inet_ntoa(answer[20:24]) == address:
                    return name
    return None


def job_defaults(env: Mapping[str, str]) -> dict[str, str]:
    """Gloo listens on the address of the host's name, and the other nodes can't reach a loopback one."""
    addresses, rank = env.get("SKYPILOT_NODE_IPS", "").split(), env.get("SKYPILOT_NODE_RANK", "")
    if len(addresses) < 2 or not rank.isdecimal() or int(rank) >= len(addresses) or "GLOO_SOCKET_IFNAME" in env:
        return {}
    with contextlib.suppress(OSError):
        is_misled = is_named_for_loopback(socket.gethostname(), Path("/etc/hosts").read_text(errors="replace"))
        if is_misled and (name := _interface_of(addresses[int(rank)])):
            return {"GLOO_SOCKET_IFNAME": name}
    return {}
