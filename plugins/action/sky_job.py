"""Runs a task's job on a cluster."""

from __future__ import annotations

import time
from typing import Any

from ..module_utils.engine import finishing, gpu_check, jobs, locate, planning, remembered
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.model import Nodes
from ..module_utils.engine.request import Request
from ..module_utils.errors import SkyError
from ..plugin_utils.job_step import RETURN_OUTPUT, FollowingAction
from ..plugin_utils.options import (
    CLUSTER_OPTIONS,
    TASK_OPTIONS,
    options_from_variables,
)
from ..plugin_utils.store import node_failures


class ActionModule(FollowingAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS,
        *TASK_OPTIONS,
        "job_name",
        "detach",
        "down",
        "log_limit",
        "idle_gpu_minutes",
        "log_bucket",
        setup={"type": "bool", "default": False},
        nodes={"type": "dict"},
        **RETURN_OUTPUT,
    )
    stage = "job"

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        nodes = self.passed_nodes() or planning.plan_job(env, request, workdir_only=False)
        self._raise_node_failures(env, nodes)
        if request.get("roles"):  # otherwise the files' step has checked
            with finishing.undoing_without_gpus(env, request, nodes.cluster):
                nodes = gpu_check.require_visible(env, request, nodes)
        if nodes.cluster.choice and not env.check_mode:
            remembered.end_building(env.home, env.key)
        self.store.entry.result.pop("job", None)  # each task, and each item of a loop, is a job of its own
        job = jobs.run_job(env, request, nodes, options["setup"], hides_command=bool(self._task.no_log))
        if job.state and request.get("detach") and self.store.playbook is None:  # no summary follows
            env.say(f"Job {job.state['id']} is queued. Follow it with the logs playbook.")
        if not env.check_mode:  # another controller may have finished the cluster
            remembered.end_building(env.home, env.key)
        return {"changed": job.changed}

    def _raise_node_failures(self, env: Environment, nodes: Nodes) -> None:
        """What went wrong in the nodes' own play ends the launch before its job."""
        entry = self.store.entry
        if entry.handed_over_at:
            entry.add_time("ray", time.time() - entry.handed_over_at)
            entry.handed_over_at = None
        if failures := node_failures():
            raise SkyError("\n".join([*locate.losses(env, nodes.cluster.place), *failures]))
