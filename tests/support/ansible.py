"""Runs ansible-playbook as a user would, and reads what it left."""

import json
import os
import re
import subprocess
import sys
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.paths import REPOSITORY

BIN = Path(sys.executable).parent
USER = "tester"


@dataclass
class Run:
    status: int
    output: str
    result: dict

    @property
    def changed_tasks(self):
        sections = re.split(r"^TASK \[(.*)\] \**$", self.output, flags=re.MULTILINE)
        return [name for name, body in zip(sections[1::2], sections[2::2], strict=True) if "\nchanged: [" in body]


class Controller:
    """A machine that runs Ansible: its own SKYLAUNCH_HOME, environment and standing variables."""

    def __init__(self, folder, env=None, variables=None, inventory=None, programs=BIN):
        self.folder = Path(folder)
        self.home = self.folder / "skylaunch-home"
        self.variables = dict(variables or {})
        self.inventory = inventory
        self.programs = programs
        (self.folder / "user").mkdir(parents=True, exist_ok=True)
        self.env = {
            "PATH": f"{programs}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(self.folder / "user"),
            "LANG": "C.UTF-8",
            "USER": USER,
            "SKYLAUNCH_HOME": str(self.home),
            "ANSIBLE_CONFIG": str(REPOSITORY / "ansible.cfg"),
            # Under HOME, a socket's path would be too long.
            "ANSIBLE_SSH_CONTROL_PATH_DIR": f"{tempfile.gettempdir()}/ansible-cp-{zlib.crc32(bytes(self.folder)):x}",
            **(env or {}),
        }

    def start(self, playbook, *flags, **variables):
        """`playbook` is one of ours by name, a path, or a list of plays. `finish` awaits the process."""
        scratch = Path(tempfile.mkdtemp(dir=self.folder, prefix="run-"))
        if isinstance(playbook, list):
            (scratch / "play.yml").write_text(yaml.safe_dump(playbook, sort_keys=False))
            playbook = scratch / "play.yml"
        target = str(playbook) if isinstance(playbook, Path) else f"skylaunch.cluster.{playbook}"
        given = {**self.variables, "sky_result_file": scratch / "result.json", **variables}
        (scratch / "variables.json").write_text(json.dumps(given, default=os.fspath))
        inventory = ["-i", str(self.inventory)] if self.inventory else []
        with (scratch / "output").open("wb") as output:
            process = subprocess.Popen(
                [self.programs / "ansible-playbook", target, "-e", f"@{scratch}/variables.json", *inventory, *flags],
                cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                start_new_session=True,
            )  # fmt: skip
        process.scratch = scratch
        return process

    @staticmethod
    def output_so_far(process):
        return (process.scratch / "output").read_text(errors="replace")

    def finish(self, process, fails=False, timeout=540):
        process.wait(timeout)
        result = process.scratch / "result.json"
        output = self.output_so_far(process)
        assert (process.returncode != 0) == fails, output[-8000:]
        assert "Skylaunch has a bug" not in output, output[-8000:]
        return Run(process.returncode, output, json.loads(result.read_text()) if result.exists() else {})

    def run(self, playbook, *flags, fails=False, **variables):
        return self.finish(self.start(playbook, *flags, **variables), fails)
