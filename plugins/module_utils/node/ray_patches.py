"""Runs `ray start` in this process, changing what its options cannot. Only for the pinned version of Ray.

This is the one file that reaches into Ray's private functions. Check each patch when the pin moves.
"""

from __future__ import annotations

import gc
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

from .layout import Layout
from .stages import write_private

VERSION = "2.61.0"
# The raylet insists on two agents and ends when one does. This one costs nothing, and ends when the raylet does.
_IDLE_AGENT = "/bin/sh -c 'exec cat'"
_NO_PORT = 1  # privileged, so no other user can pose as an agent
_PAUSE = 0.02
_OTHER_COMMANDS = ("ray.serve.scripts", "ray.util.state.state_cli", "ray.dashboard.modules.job.cli")


def _flag(word: str) -> tuple[str, str]:
    name, equals, value = word[2:].partition("=")
    return name, value if equals else "true"


class PatchedRay:
    def __init__(self, layout: Layout, plan: dict[str, Any], head_listens: Callable[[], bool]) -> None:
        """Loads Ray, which a worker can do while its head starts."""
        self.layout, self.plan, self.head_listens = layout, plan, head_listens
        gc.disable()
        # Ray's command line does without these when they fail to load, and they are most of its start-up time.
        unused = [*_OTHER_COMMANDS, *([] if plan["dashboard"] else ["ray.dashboard.optional_deps"])]
        sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
        from ray.scripts.scripts import start

        self._command = start
        self._patch()

    def _patch(self) -> None:
        from ray._private import accelerators, node, services

        services.ConsolePopen = self._spawn
        services.resolve_ip_for_localhost = lambda host: host  # Ray would swap loopback for a reachable address
        node.Node._prepare_socket_file = lambda this, path, default_prefix: self._socket(default_prefix)
        node.Node.start_ray_client_server = lambda this: None
        if not self.plan["dashboard"]:  # without this, it starts all the same, to gather usage figures
            node.Node.start_api_server = lambda this, **options: None
        # We name the accelerators ourselves; looking for TPUs asks a metadata address.
        accelerators.get_all_accelerator_resource_names = lambda: ["GPU"] if self.plan["gpus"] else []

    def _raylet_command(self, command: list[str]) -> list[str]:
        """With its flags in a file, since `ray status` and `ray.init("auto")` find a Ray by `--gcs-address`."""
        flags = {name.replace("-", "_"): value for name, value in map(_flag, command[1:])}
        if self.plan["lean"]:
            flags.update(dashboard_agent_command=_IDLE_AGENT, runtime_env_agent_command=_IDLE_AGENT)
            flags.update(num_prestart_python_workers="0")
            for port in "metrics_agent", "metrics_export", "runtime_env_agent", "dashboard_agent_listen":
                flags[f"{port}_port"] = str(_NO_PORT)
        write_private(self.layout.ray / "flags", "".join(f"--{name}={value}\n" for name, value in flags.items()))
        # A driver that was given our address finds its node by the program's name and this one flag.
        return [command[0], f"--node_id={flags['node_id']}", f"--flagfile={self.layout.ray / 'flags'}"]

    def _spawn(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        program = os.path.basename(command[0])
        if program == "raylet":
            command = self._raylet_command(command)
        elif any(word.endswith("/dashboard.py") for word in command):
            # Its usage module asks three clouds' metadata addresses even when it is turned off.
            options["env"] = {**options["env"], **self.plan["dashboard_env"]}
        process = subprocess.Popen(command, **options)
        # Ray would pause for a whole second if its first try to connect came too early.
        while program == "gcs_server" and not self.head_listens():
            if process.poll() is not None:
                raise SystemExit(f"Ray's head ended with code {process.returncode} before it opened its port.")
            time.sleep(_PAUSE)
        return process

    def _socket(self, name: str) -> str:
        path = Path(self.plan["sockets"]) / name
        path.unlink(missing_ok=True)
        return str(path)

    def _await_head_node(self) -> None:
        from ray._raylet import GcsClient

        client = GcsClient(address=self.plan["address"])
        while not any(node.is_head_node for node in client.get_all_node_info(timeout=30).values()):
            time.sleep(_PAUSE)

    def start(self) -> None:
        if not self.plan["is_head"]:
            self._await_head_node()
        self._command.main(self.plan["options"], prog_name="ray start", standalone_mode=False)
