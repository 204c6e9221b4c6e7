#!/usr/bin/python
"""The documentation of the action plugin `sky_plan`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_plan
short_description: Check a task and choose its machines
version_added: 0.1.0
description:
- Finds the cluster or, if there is none, ranks the machines that fit and prints the priced plan. It creates nothing.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.resources
- skylaunch.cluster.request.watchdog_minutes
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.task
- skylaunch.cluster.request.minimize
- skylaunch.cluster.request.catalog_dir
- skylaunch.cluster.request.catalog_mirror
- skylaunch.cluster.request.max_hours
- skylaunch.cluster.request.idle_minutes
- skylaunch.cluster.request.down
options:
  purpose:
    description:
    - V(launch) finds the cluster or the machines for it. V(start) takes a cluster as it was made. V(exec) checks that
      a cluster is up and can take the job.
    - By default the playbook that M(skylaunch.cluster.sky_request) named, else V(launch).
    type: str
    choices:
    - launch
    - start
    - exec
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Plan two nodes on this machine
  skylaunch.cluster.sky_plan:
    cluster: planned
    infra: local
    num_nodes: 2
"""

RETURN = r"""
plan:
  description: The choice, those that were considered and the attempts, as in C(sky_result.plan).
  returned: when machines were planned
  type: dict
cluster:
  description: The cluster, as in C(sky_result.cluster).
  returned: success
  type: dict
  sample:
    name: train
    status: UP
    infra: local
    hourly_cost: 0.0
nodes:
  description: To pass on, unchanged, as the option C(nodes) of M(skylaunch.cluster.sky_files) or
    M(skylaunch.cluster.sky_job).
    C(cluster) and C(ids) say what it is about.
  returned: for V(exec)
  type: dict
"""
