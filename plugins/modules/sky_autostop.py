#!/usr/bin/python
"""The documentation of the action plugin `sky_autostop`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_autostop
short_description: Change a cluster's idle rule and lifetime
version_added: 0.1.0
description:
- The lifetime counts from the cluster's latest start. Where the provider does not allow a change, the error says
  why.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.idle_minutes
- skylaunch.cluster.request.down
- skylaunch.cluster.request.max_hours
options:
  wait_for:
    description:
    - What keeps a cluster from being idle, V(jobs_and_ssh), V(jobs) or V(none).
    - When it is not given, the variable C(sky_wait_for) is used.
    type: str
"""

EXAMPLES = r"""
- name: Stop after two idle hours
  skylaunch.cluster.sky_autostop:
    cluster: demo
    idle_minutes: 120

- name: Clear the rule
  skylaunch.cluster.sky_autostop:
    cluster: demo
    idle_minutes: -1
"""

RETURN = r"""
cluster:
  description: The cluster, as in C(sky_result.cluster).
  returned: success
  type: dict
  sample:
    name: train
    status: UP
    infra: local
    hourly_cost: 0.0
"""
