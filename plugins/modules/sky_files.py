#!/usr/bin/python
"""The documentation of the action plugin `sky_files`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_files
short_description: Send a task's files to every node
version_added: 0.1.0
description:
- Sends the workdir and the file mounts, mounts the buckets, and starts the task's container.
- Only what differs is sent, and no file on a node is deleted.
- Used alone, it adds to the mounts that the cluster has.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.nodes
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.task
options:
  workdir_only:
    description: Send the workdir alone.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Send a folder as the workdir
  skylaunch.cluster.sky_files:
    cluster: demo
    workdir: project
"""

RETURN = r"""
nodes:
  description: To pass on, unchanged, as the option C(nodes) of M(skylaunch.cluster.sky_job). C(cluster) and C(ids)
    say what it is about.
  returned: success
  type: dict
"""
