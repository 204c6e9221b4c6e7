#!/usr/bin/python
"""The documentation of the action plugin `sky_download`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_download
short_description: Copy a job's results to the controller
version_added: 0.1.0
description:
- Copies from every node into a folder for each rank, such as C(rank-0). Unchanged files are skipped.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.job
options:
  paths:
    description:
    - Paths or patterns to copy, relative to the workdir, starting with C(~/), or absolute. By default the job's
      logs.
    - When it is not given, the variable C(sky_paths) is used.
    type: list
    elements: str
  dest:
    description:
    - The folder on the controller to copy into. By default C(./sky_downloads/CLUSTER).
    - When it is not given, the variable C(sky_dest) is used.
    type: path
"""

EXAMPLES = r"""
- name: Fetch the latest job's logs
  skylaunch.cluster.sky_download:
    cluster: demo
    dest: results
"""

RETURN = r"""
downloaded:
  description: The paths on the controller.
  returned: success
  type: list
  elements: str
"""
