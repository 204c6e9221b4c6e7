#!/usr/bin/python
"""The documentation of the action plugin `sky_job`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_job
short_description: Run a task's job on a cluster
version_added: 0.1.0
description:
- Queues the job and, unless detached, prints its output as it comes, each line marked by rank.
- A job that does not succeed fails the task with the rank, the exit code and the last lines.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.nodes
- skylaunch.cluster.request.return_output
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.task
- skylaunch.cluster.request.detach
- skylaunch.cluster.request.down
- skylaunch.cluster.request.log_limit
- skylaunch.cluster.request.job_name
- skylaunch.cluster.request.idle_gpu_minutes
options:
  setup:
    description:
    - First run the task's C(setup) on the nodes where its text, the variables, the container or a sent file changed.
    - The variable C(sky_setup) may be C(always) or C(never) instead of C(auto).
    type: bool
    default: false
  log_bucket:
    description:
    - The URL of a bucket that gets the job's logs.
    - When it is not given, the variable C(sky_log_bucket) is used.
    type: str
"""

EXAMPLES = r"""
- name: Run a command on every node
  skylaunch.cluster.sky_job:
    cluster: demo
    run: echo hello from rank $SKYPILOT_NODE_RANK
"""

RETURN = r"""
job:
  description: The job's C(id), C(status), C(exit_codes) in rank order, and C(log_file), a copy of its log.
  returned: when there is a job
  type: dict
  sample:
    id: 3
    status: FAILED
    exit_codes:
    - 0
    - 7
stdout:
  description: The job's output, up to O(log_limit) bytes.
  returned: when the log was followed, with O(return_output)
  type: str
stdout_lines:
  description: The same, line by line.
  returned: with RV(stdout)
  type: list
  elements: str
rc:
  description: The exit status of the rank that failed first, or 0. It is 1 for a job that was cancelled or lost.
  returned: when the job has ended
  type: int
"""
