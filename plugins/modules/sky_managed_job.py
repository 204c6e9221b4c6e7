#!/usr/bin/python
"""The documentation of the action plugin `sky_managed_job`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_managed_job
short_description: Run a job that survives preemption
version_added: 0.1.0
description:
- Hands a task, a pipeline or a group to the jobs controller, which it launches if there is none. The controller
  gets the machines, brings the job back after a preemption, keeps its log and deletes the machines at the end.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.task
- skylaunch.cluster.request.minimize
- skylaunch.cluster.request.catalog_dir
- skylaunch.cluster.request.catalog_mirror
- skylaunch.cluster.request.max_hours
- skylaunch.cluster.request.idle_minutes
- skylaunch.cluster.request.down
- skylaunch.cluster.request.controller
- skylaunch.cluster.request.forward_credentials
- skylaunch.cluster.request.detach
- skylaunch.cluster.request.pool
- skylaunch.cluster.request.retry_for
- skylaunch.cluster.request.log_limit
- skylaunch.cluster.request.idle_gpu_minutes
options:
  priority:
    description:
    - Jobs with a higher one start first. It replaces the task's.
    - When it is not given, the variable C(sky_priority) is used.
    type: int
  num_jobs:
    description:
    - How many copies of the job to submit.
    - When it is not given, the variable C(sky_num_jobs) is used.
    type: int
"""

EXAMPLES = r"""
- name: Run a managed job on this machine
  skylaunch.cluster.sky_managed_job:
    infra: local
    run: echo $SKYPILOT_TASK_ID
"""

RETURN = r"""
job:
  description: The job's C(id), C(name), C(status), C(recoveries), C(infra), C(cost_so_far) and C(tasks).
  returned: when there is a job
  type: dict
jobs:
  description: Every job that was submitted.
  returned: success
  type: list
  elements: dict
plan:
  description: The choice, those that were considered and the attempts, as in C(sky_result.plan).
  returned: when machines were planned
  type: dict
"""
