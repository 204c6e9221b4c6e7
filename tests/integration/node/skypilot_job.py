"""For SkyPilot's Python: skypilot_job.py ANSWER_FILE, with envs and probing scripts as JSON on standard input.

Answers with the variables that SkyPilot's backend gives `setup` and `run`, and each probe's outcome in its wrapper.
"""

import ast
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import sky
from sky.backends import cloud_vm_ray_backend, task_codegen
from sky.skylet import log_lib
from sky.utils import registry

asked = json.load(sys.stdin)
ips = asked["ips"]
task = sky.Task(setup="true", run="true", envs=asked["envs"], num_nodes=len(ips))
task.set_resources(sky.Resources(accelerators="L4:1"))
handle = mock.Mock(cluster_name="dev", internal_ips=lambda: ips)
handle.launched_resources = SimpleNamespace(cloud=sky.AWS(), region="us-east-1", zone="us-east-1a")
handle.provision_runtime_metadata.setup_done = False
handle.get_command_runners.return_value = [mock.Mock()]
backend = cloud_vm_ray_backend.CloudVmRayBackend()


def setup_variables(generator):
    """Some are in the script that the backend sends, and the job's program adds the others."""
    with mock.patch.object(log_lib, "make_task_bash_script", return_value="") as wrap:
        backend._setup(handle, task, detach_setup=True)
    added = backend._get_task_env_vars(task, 7, handle)
    generator.add_setup(len(ips), {"L4": 1, "CPU": 0.5}, ips, added, "/logs", setup_cmd="true")
    calls = (node for node in ast.walk(ast.parse("\n".join(generator._code))) if isinstance(node, ast.keyword))
    literal = next(call.value for call in calls if call.arg == "env_vars" and isinstance(call.value, ast.Dict))
    return {**ast.literal_eval(literal), **wrap.call_args.kwargs["env_vars"]}


def run_variables(generator):
    """Runs the part of the job's program that starts rank 0, with a stand-in for Ray."""
    before = len(generator._code)
    generator._add_ray_task(
        "true", "probe", {"L4": 1, "CPU": 0.5}, "/logs", backend._get_task_env_vars(task, 7, handle), 0
    )
    start = mock.Mock()
    names = {
        "job_ip_list_str": "\n".join(ips),
        "job_ip_rank_list": ips,
        "job_ip_rank_map": {ip: rank for rank, ip in enumerate(ips)},
        "gang_scheduling_id_to_ip": ips,
        "cluster_ips_to_node_id": {ip: rank for rank, ip in enumerate(ips)},
        "run_bash_command_with_log_and_return_pid": start,
        "futures": [],
        "ray": mock.Mock(),
        "pg": None,
        "os": os,
    }
    exec("\n".join(generator._code[before:]), names)
    return start.options.return_value.remote.call_args.kwargs["env_vars"]


def outcome(name, script, variables):
    Path.home().joinpath(".bashrc").write_text(asked["bashrc"])
    log = Path.home() / f"{name}.log"
    status = log_lib.run_bash_command_with_log(script, str(log), variables)
    return [status, log.read_text()]


generator = task_codegen.RayCodeGen()
generator.add_prologue(7)
variables = {"setup": setup_variables(generator), "run": run_variables(generator)}
answer = {
    "variables": {phase: outcome(phase, asked["list_variables"], given)[1] for phase, given in variables.items()},
    "probes": {name: outcome(name, script, variables["run"]) for name, script in asked["probes"].items()},
    "clouds": {name: str(cloud) for name, cloud in registry.CLOUD_REGISTRY.items()},
}
Path(sys.argv[1]).write_text(json.dumps(answer))
