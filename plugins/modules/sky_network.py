#!/usr/bin/python
"""The documentation of the action plugin `sky_network`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_network
short_description: Make the network, firewall and identity of a cluster
version_added: 0.1.0
description:
- Does what M(skylaunch.cluster.sky_instances) does before it creates machines, in the place that it would try first,
  and creates no machine.
- C(down) removes what belongs to the cluster, and C(reap) does so once that has been unused for an hour.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.resources
- skylaunch.cluster.request.watchdog_minutes
- skylaunch.cluster.request.plan
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.task
- skylaunch.cluster.request.minimize
- skylaunch.cluster.request.catalog_dir
- skylaunch.cluster.request.catalog_mirror
- skylaunch.cluster.request.max_hours
- skylaunch.cluster.request.idle_minutes
- skylaunch.cluster.request.down
options:
  state:
    description: V(absent) removes what the cluster owns besides machines, and is refused while it has any.
    type: str
    choices:
    - present
    - absent
    default: present
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Prepare the place for a cluster
  skylaunch.cluster.sky_network:
    cluster: planned
    infra: local
"""

RETURN = r"""
infra:
  description: The place.
  returned: success
  type: str
  sample: aws/us-east-1/us-east-1a
plan:
  description: To pass on, unchanged, as the option C(plan) of M(skylaunch.cluster.sky_instances). C(cluster) and C(ids)
    say what it is about.
  returned: success
  type: dict
"""
