"""Runs `ray start` in this process, changing what its options cannot. It exits when the node is alive.

Ray's tools find other Rays by looking at processes: `ray stop` by name and command line, `ray status` and
`ray.init("auto")` by a raylet's `--gcs-address`. So the servers start under other names, with their flags in a file.
"""

from __future__ import annotations

import gc
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from . import keep_name, processes
from .layout import Layout
from .stages import read_record, write_private, write_record

# The raylet insists on two agents and ends when one does. This one costs nothing, and ends when the raylet does.
_IDLE_AGENT = "/bin/sh -c 'exec cat'"
_NO_PORT = 1  # privileged, so no other user can pose as an agent
_PAUSE = 0.02
WAITING = "Waiting for the head"
_OTHER_COMMANDS = ("ray.serve.scripts", "ray.util.state.state_cli", "ray.dashboard.modules.job.cli")


def _listens(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=5).close()
    except OSError:
        return False
    return True


class _Starter:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.plan = read_record(layout.ray / "plan.json")
        self.servers: dict[str, str | None] = {}

    def _raylet_command(self, command: list[str]) -> list[str]:
        flags = {name.replace("-", "_"): value for name, value in map(self._flag, command[1:])}
        worker = shlex.split(flags["python_worker_command"])
        entry = str(Path(__file__).with_name("ray_entry.py"))
        flags["python_worker_command"] = shlex.join(entry if w.endswith("/default_worker.py") else w for w in worker)
        if self.plan["lean"]:
            flags.update(dashboard_agent_command=_IDLE_AGENT, runtime_env_agent_command=_IDLE_AGENT)
            flags.update(num_prestart_python_workers="0")
            for port in "metrics_agent", "metrics_export", "runtime_env_agent", "dashboard_agent_listen":
                flags[f"{port}_port"] = str(_NO_PORT)
        write_private(self.layout.ray / "flags", "".join(f"--{name}={value}\n" for name, value in flags.items()))
        # A driver that was given our address finds its node by the program's name and this one flag.
        return [command[0], f"--node_id={flags['node_id']}", f"--flagfile={self.layout.ray / 'flags'}"]

    @staticmethod
    def _flag(word: str) -> tuple[str, str]:
        name, equals, value = word[2:].partition("=")
        return name, value if equals else "true"

    def _spawn(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        alias = {"raylet": "sky-node", "gcs_server": "sky-head"}.get(os.path.basename(command[0]))
        if alias is None:
            if any(word.endswith("/dashboard.py") for word in command):
                # Its usage module asks three clouds' metadata addresses even when it is turned off.
                options["env"] = {**options["env"], **self.plan["dashboard_env"]}
            return subprocess.Popen(command, **options)
        link = self.layout.ray / alias
        link.unlink(missing_ok=True)
        link.symlink_to(command[0])
        if alias == "sky-node":
            command = self._raylet_command(command)
        library = keep_name.library(os.uname().machine)
        if library and self.plan["lean"]:  # Ray's real agents would be ended anyway, and take the raylet along
            (self.layout.ray / f"{alias}.so").write_bytes(library)
            # Relative to our working folder, since this variable has no way to quote a space.
            options["env"]["LD_PRELOAD"] = f"./{alias}.so {options['env'].get('LD_PRELOAD', '')}"
        server = subprocess.Popen(command, executable=link, **options)
        self.servers[alias] = processes.identity(server.pid)
        # Ray would pause for a whole second if its first try to connect came too early.
        while alias == "sky-head" and not _listens(self.plan["head"], self.plan["port"]):
            if server.poll() is not None:
                raise SystemExit(f"Ray's head ended with code {server.returncode} before it opened its port.")
            time.sleep(_PAUSE)
        return server

    def _await_head(self) -> None:
        """The keeper's caller sets the limit."""
        from ray._raylet import GcsClient

        os.write(1, f"{WAITING} at {self.plan['address']}\n".encode())
        started = time.monotonic()
        while not _listens(self.plan["head"], self.plan["port"]):
            time.sleep(min(_PAUSE + (time.monotonic() - started) / 20, 2))
        client = GcsClient(address=self.plan["address"])
        while not any(node.is_head_node for node in client.get_all_node_info(timeout=30).values()):
            time.sleep(_PAUSE)

    def _adjust_ray(self) -> None:
        from ray._private import accelerators, node, services

        services.ConsolePopen = self._spawn
        services.resolve_ip_for_localhost = lambda host: host  # Ray would swap loopback for a reachable address
        node.Node._prepare_socket_file = lambda this, path, default_prefix: self._socket(default_prefix)
        node.Node.start_ray_client_server = lambda this: None
        if not self.plan["dashboard"]:  # without this, it starts all the same, to gather usage figures
            node.Node.start_api_server = lambda this, **options: None
        # We name the accelerators ourselves; looking for TPUs asks a metadata address.
        accelerators.get_all_accelerator_resource_names = lambda: ["GPU"] if self.plan["gpus"] else []

    def _socket(self, name: str) -> str:
        path = Path(self.plan["sockets"]) / name
        path.unlink(missing_ok=True)
        return str(path)

    def start(self) -> None:
        gc.disable()
        # Ray's command line does without these when they fail to load, and they are most of its start-up time.
        unused = [*_OTHER_COMMANDS, *([] if self.plan["dashboard"] else ["ray.dashboard.optional_deps"])]
        sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
        import ray
        from ray.scripts.scripts import start

        self._adjust_ray()
        if not self.plan["is_head"]:
            self._await_head()
        start.main(self.plan["options"], prog_name="ray start", standalone_mode=False)
        write_record(self.layout.ray / "servers.json", {"servers": self.servers, "version": ray.__version__})


def main() -> None:
    try:
        _Starter(Layout(sys.argv[1])).start()
    except Exception as error:
        raise SystemExit(f"{type(error).__name__}: {error}") from None
    os._exit(0)  # tearing the interpreter down would only take time


if __name__ == "__main__":
    main()
