"""Turns a request for a Ray node into the options and the environment that start it."""

from __future__ import annotations

import ipaddress
import json
import math
import os
import socket
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Sequence

from ..errors import InputError
from . import allotment, cleanup, processes, programs
from .layout import Layout

HEAD_PORT = 6380
DASHBOARD_PORT = 8266
OBJECT_MANAGER_PORT = 8076
WORKER_PORTS = (11002, 19999)
NODE_RESOURCE_AMOUNT = 10000
LOOPBACK = "127.0.0.1"
_LONGEST_SOCKET_FOLDER = 107 - len("/plasma_store")
_LEAN_OBJECT_STORE_BYTES = 200 * 2**20
_NOT_GPUS = ("tpu", "trainium", "inferentia", "gaudi")
_OUR_OPTIONS = ("--head", "--address", "--port", "--node-ip-address", "--temp-dir", "--block")

_SETTINGS = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_SCHEDULER_EVENTS": "0",
    "RAY_DEDUP_LOGS": "0",
    "RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "minor",
    # A silent node counts as dead after about 35 s, and a worker notices a new head within seconds.
    "RAY_health_check_period_ms": "2000",
    "RAY_health_check_timeout_ms": "5000",
    "RAY_health_check_failure_threshold": "5",
    "RAY_raylet_liveness_self_check_interval_ms": "2000",
}
# Ray's own 5 s end a start on a busy machine. A driver keeps them, so that it soon notices a dead head.
_PATIENT_START = {"RAY_gcs_rpc_server_connect_timeout_s": "60", "RAY_py_gcs_connect_timeout_s": "60"}
_LEAN_SETTINGS = {
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_ray_event": "0",
    "RAY_worker_niceness": "0",  # jobs inherit it
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # it would end a job for using the memory that the user pays for
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # a driver below `uv run` would ask for the agent that we leave out
    "OPENBLAS_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class RayRequest:
    role: str = "head"
    head_address: str | None = None  # for workers
    port: int = HEAD_PORT
    node_ip: str | None = None
    index: int = 0
    accelerators: dict[str, float] = field(default_factory=dict)
    num_gpus: int | None = None
    num_cpus: int | None = None
    shared_machine: bool = False
    own_machine: bool = True
    token_file: str | None = None
    python: str | None = None
    extra_options: Sequence[str] = ()
    dashboard: bool = False
    lean: bool = True  # only what schedules tasks: no agents, metrics or forwarding of logs
    timeout: float = 300
    head_timeout: float | None = None  # a worker gives up on a head that has been silent for this long

    def token_path(self, layout: Layout) -> Path:
        return Path(self.token_file).expanduser().absolute() if self.token_file else layout.ray_token

    def check(self) -> None:
        if self.role not in ("head", "worker"):
            raise InputError(f"role: must be head or worker, not {self.role!r}.")
        if self.role == "worker" and not self.head_address:
            raise InputError("head_address: a worker needs the address of its head.")
        if self.head_address and self.head_address.count(":") == 1:
            raise InputError(f"head_address: give only the host of {self.head_address!r} here, and its port as `port`.")
        if not 0 < self.port < 65536:
            raise InputError(f"port: must be from 1 to 65535, not {self.port}.")
        for name, count in self.accelerators.items():
            if isinstance(count, bool) or not isinstance(count, (int, float)) or not 0 < count < math.inf:
                raise InputError(f"accelerators.{name}: must be a number above zero, not {count!r}.")
        _split_resources(self.extra_options)
        for option in self.extra_options:
            if option.partition("=")[0] in _OUR_OPTIONS:
                raise InputError(f"extra_options: remove {option}, which follows from the other settings.")


def node_resource(index: int) -> str:
    return f"skylaunch-node-{index}"


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("", port))
        except OSError:
            return False
    return True


def _for_ray(host: str) -> str:
    """Ray listens on every interface unless its address is 127.0.0.1 itself."""
    try:
        return LOOPBACK if ipaddress.ip_address(host).is_loopback else host
    except ValueError:
        return LOOPBACK if host == "localhost" else host


def _own_address(towards: str) -> str:
    """The address that the routing table picks. Connecting a datagram socket sends nothing."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in towards else socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect((towards, 9))
            return str(probe.getsockname()[0])
    except OSError:  # no default route
        return next(iter((programs.output_of(["hostname", "-I"]) or "").split()), LOOPBACK)


def count_gpus(request: RayRequest) -> int:
    if request.num_gpus is not None:
        return request.num_gpus
    if (allotted := allotment.gpus(os.environ)) is not None:
        return len(allotted)
    if request.accelerators:
        counts = (count for name, count in request.accelerators.items() if not name.lower().startswith(_NOT_GPUS))
        return math.ceil(sum(counts))
    listed = programs.output_of(["nvidia-smi", "--list-gpus"]) or ""
    return sum(line.startswith("GPU ") for line in listed.splitlines())


def _split_resources(extra_options: Sequence[str]) -> tuple[dict[str, float], list[str]]:
    """Ray keeps only the last `--resources`, which would lose ours."""
    resources: dict[str, float] = {}
    others = []
    words = iter(extra_options)
    for word in words:
        name, equals, value = word.partition("=")
        if name != "--resources":
            others.append(word)
            continue
        try:
            resources.update(json.loads(value if equals else next(words, "")))
        except (ValueError, TypeError):
            raise InputError('extra_options: --resources takes a JSON object, such as {"disk": 1}.') from None
    return resources, others


def shared_environment(layout: Layout, request: RayRequest) -> dict[str, str]:
    """What Ray's own processes and a driver must agree on."""
    lean = _LEAN_SETTINGS if request.lean and not request.dashboard else {}
    return {**_SETTINGS, **lean, "RAY_AUTH_TOKEN_PATH": str(request.token_path(layout))}


def environment(layout: Layout, request: RayRequest) -> dict[str, str]:
    inherited = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LD_LIBRARY_PATH"]
    inherited += ["AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT"]  # for rclone, which workers run
    if request.own_machine:  # their Ray may be found that way, whereas an image's path could only shadow ours
        inherited.append("PYTHONPATH")
    return {
        **{name: os.environ[name] for name in inherited if name in os.environ},
        **allotment.variables(os.environ),
        **shared_environment(layout, request),
        **_PATIENT_START,
        "RAY_worker_maximum_startup_concurrency": str(3 * (request.num_cpus or os.cpu_count() or 1)),
        "RAY_TMPDIR": str(layout.ray),
        processes.MARKER: str(layout.root),
    }


def make(layout: Layout, request: RayRequest) -> dict[str, Any]:
    """What the starter reads."""
    is_head = request.role == "head"
    lean = request.lean and not request.dashboard
    node_ip = request.node_ip or _own_address(request.head_address or "192.0.2.1")
    head = _for_ray(node_ip if is_head else str(request.head_address))
    address = f"[{head}]:{request.port}" if ":" in head else f"{head}:{request.port}"
    resources, extra_options = _split_resources(request.extra_options)
    resources.update({**request.accelerators, node_resource(request.index): NODE_RESOURCE_AMOUNT})
    usual_ports = not request.shared_machine and is_free(OBJECT_MANAGER_PORT)
    gpus = count_gpus(request)
    options = {
        "node-ip-address": _for_ray(node_ip),
        "node-name": node_ip,
        # The dashboard keeps sockets of its own deep in this folder.
        "temp-dir": cleanup.short_folder(layout, "ray") if request.dashboard else layout.ray / "tmp",
        "resources": json.dumps(resources),
        "num-gpus": gpus,
        "num-cpus": request.num_cpus,
        "object-manager-port": OBJECT_MANAGER_PORT if usual_ports else 0,
        "min-worker-port": WORKER_PORTS[0] if usual_ports else 0,
        "max-worker-port": WORKER_PORTS[1] if usual_ports else 0,
        "dashboard-agent-listen-port": 0,
        "include-log-monitor": not lean,
        "object-store-memory": _LEAN_OBJECT_STORE_BYTES if lean else None,
    }
    if is_head:
        options.update({"port": request.port, "include-dashboard": request.dashboard, "dashboard-host": LOOPBACK})
        options["dashboard-port"] = DASHBOARD_PORT if is_free(DASHBOARD_PORT) else free_port()
    words = [f"--{name}={value}" for name, value in options.items() if value is not None]
    words += ["--head", "--no-monitor"] if is_head else [f"--address={address}"]
    fits = len(os.fsencode(layout.ray)) <= _LONGEST_SOCKET_FOLDER
    return {
        "request": asdict(request),
        "token_file": str(request.token_path(layout)),
        "is_head": is_head,
        "head": head,
        "port": request.port,
        "address": address,
        "node_ip": node_ip,
        "lean": lean,
        "gpus": gpus,
        "dashboard": request.dashboard,
        "dashboard_port": options.get("dashboard-port") if request.dashboard else None,
        "dashboard_env": {"http_proxy": f"http://{LOOPBACK}:1", "no_proxy": f"localhost,{LOOPBACK},{node_ip}"},
        "sockets": str(layout.ray if fits else cleanup.short_folder(layout, "ray")),
        "options": [*words, "--disable-usage-stats", *extra_options],
        "driver_env": shared_environment(layout, request),
    }


def free_port() -> int:
    """From below the range that outgoing connections use, so that none of those takes it in the meantime."""
    while True:
        port = 20000 + int.from_bytes(os.urandom(2), "big") % 12000
        if is_free(port):
            return port
