#!/usr/bin/python
"""The documentation of the action plugin `sky_job_info`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_job_info
short_description: List a cluster's jobs
version_added: 0.1.0
description:
- Prints and returns the jobs, the newest first. With O(all=false), only those that have not ended.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.all
- skylaunch.cluster.request.limit
"""

EXAMPLES = r"""
- name: List the jobs
  skylaunch.cluster.sky_job_info:
    cluster: demo
"""

RETURN = r"""
jobs:
  description: Each job's C(id), C(name), C(command), C(status), C(exit_codes) and times.
  returned: success
  type: list
  elements: dict
jobs_left_out:
  description: How many older jobs, all of which have ended, O(limit) left out.
  returned: success
  type: int
  version_added: 0.2.0
"""
