"""Reaches a node of a Slurm allocation through the login node and srun."""

from __future__ import annotations

DOCUMENTATION = """
name: srun
short_description: Run tasks on a node of a cluster on Slurm, which has no sshd
author: The Skylaunch maintainers (@skylaunch)
version_added: 0.2.0
description:
  - Runs commands and moves files with C(srun), inside the allocation and as the account that holds it.
  - The nodes that the launch playbook and the inventory plugin add have this connection and its variable already.
  - The remote user is ignored, and C(become) can't ask for a password.
options:
  command:
    description: The command line on the controller that, followed by a command's words, runs them on the node.
    type: str
    required: true
    vars:
      - name: ansible_srun_command
  pipelining:
    description: Send modules through standard input, which takes one job step for each task instead of five.
    type: bool
    default: true
    vars:
      - name: ansible_pipelining
"""

import os
import shlex
import subprocess
import tempfile
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError, AnsibleFileNotFound
from ansible.plugins.connection import ConnectionBase

from ..module_utils.errors import SkyError
from ..module_utils.remote.connect import Channel


class Connection(ConnectionBase):
    transport = "skylaunch.cluster.srun"
    has_pipelining = True

    def _connect(self) -> Connection:
        self._connected = True
        return self

    def close(self) -> None:
        self._connected = False

    def reset(self) -> None:
        self.close()

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        super().exec_command(cmd, in_data=in_data, sudoable=sudoable)
        if sudoable and self.become and self.become.expect_prompt():
            raise AnsibleError("become can't give a password through srun. Leave the password out.")
        done = self._run(["/bin/sh", "-c", cmd], input=in_data or b"", stdout=subprocess.PIPE)
        return done.returncode, done.stdout, done.stderr

    def put_file(self, in_path: str, out_path: str) -> None:
        super().put_file(in_path, out_path)
        if not os.path.exists(in_path):
            raise AnsibleFileNotFound(f"file or module does not exist: {in_path}")
        with open(in_path, "rb") as source:
            self._transfer(f"write {out_path}", ["/bin/sh", "-c", 'cat > "$1"', "sh", out_path], stdin=source)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        super().fetch_file(in_path, out_path)
        with tempfile.TemporaryDirectory(dir=os.path.dirname(os.path.abspath(out_path))) as folder:
            with open(f"{folder}/partial", "wb") as copy:
                self._transfer(f"read {in_path}", ["cat", "--", in_path], input=b"", stdout=copy)
            os.replace(copy.name, out_path)

    def _transfer(self, what: str, words: list[str], **streams: Any) -> None:
        done = self._run(words, **{"stdout": subprocess.DEVNULL, **streams})
        if done.returncode:
            raise AnsibleError(f"Can't {what} on the node: {done.stderr.decode(errors='replace').strip()}")

    def _run(self, words: list[str], **streams: Any) -> subprocess.CompletedProcess[bytes]:
        channel = Channel("the node", shlex.split(self.get_option("command")))
        done = subprocess.run(channel.command(words), stderr=subprocess.PIPE, check=False, **streams)
        try:
            channel.raise_if_lost(done.returncode, done.stderr)
        except SkyError as error:
            raise AnsibleConnectionFailure(str(error)) from None
        return done
