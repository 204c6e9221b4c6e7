"""Has Ansible apply the user's roles to a cluster that is up."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.inventories import Origin
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.masking import Masker
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.stages import read_record, write_private

_PLAYBOOK = "skylaunch.cluster.launch"
# The variables may hold secrets, so they are in no file and no process list.
_WITH_VARIABLES_FROM_INPUT = (
    "import sys; from ansible.cli.playbook import main; "
    "main(['ansible-playbook', *sys.argv[1:], '--extra-vars', sys.stdin.read()])"
)


def review(request: Request, origin: Origin | None, masker: Masker) -> None:
    """Only Ansible knows where it looks for roles, and a wrong name must be found before anything is rented."""
    _run(request, origin, masker, "--check", "--tags", "sky_plan")


def apply(request: Request, origin: Origin | None, masker: Masker) -> None:
    _run(request, origin, masker, "--skip-tags", "sky_job,sky_files")


def _run(request: Request, origin: Origin | None, masker: Masker, *flags: str) -> None:
    sources = [f"--inventory={source}" for source in (origin.sources if origin else ())]
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.json"
        given = {**request.given, "cluster": request.cluster.name, "result_file": str(result)}
        # With neither a task nor a command, the playbook would run its example.
        given |= {} if request.values.keys() & {"task", "run"} else {"run": "true"}
        variables = {f"sky_{name}": _never_templated(value) for name, value in given.items()}
        text = json.dumps(variables, default=os.fspath).encode()
        command = [sys.executable, "-P", "-c", _WITH_VARIABLES_FROM_INPUT, _PLAYBOOK, *sources, *flags]
        env = {**os.environ, "ANSIBLE_STDOUT_CALLBACK": "default", "ANSIBLE_NOCOLOR": "true"}
        done = subprocess.run(
            command, env=env, input=text, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
        )
        error = read_record(result).get("error")
        failures = _failures(done.stdout.decode(errors="replace"))
    if done.returncode and "--check" in flags and error:
        raise InputError(error)
    if done.returncode:
        log = request.home / "logs" / request.cluster.key / "roles.log"
        write_private(log, masker.mask(done.stdout.decode(errors="replace")))
        raise SkyError(f"{error or failures or 'Ansible failed.'}\nAll that Ansible printed is in {log}")


def _failures(output: str) -> str:
    return "\n".join(line for line in output.splitlines() if line.startswith(("ERROR!", "[ERROR]")))


def _never_templated(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _never_templated(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_never_templated(member) for member in value]
    return {"__ansible_unsafe": value} if isinstance(value, str) else value
