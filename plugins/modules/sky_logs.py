#!/usr/bin/python
"""The documentation of the action plugin `sky_logs`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_logs
short_description: Show a job's log
version_added: 0.1.0
description:
- Follows a job to its end, keeps a copy of its log on the controller, and fails if the job did not succeed.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.return_output
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.job
- skylaunch.cluster.request.follow
- skylaunch.cluster.request.tail
- skylaunch.cluster.request.log_limit
"""

EXAMPLES = r"""
- name: Show the latest job's last lines
  skylaunch.cluster.sky_logs:
    cluster: demo
    tail: 20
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
