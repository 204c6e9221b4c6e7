#!/usr/bin/python
"""The documentation of the action plugin `sky_cluster_info`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_cluster_info
short_description: List clusters
version_added: 0.1.0
description:
- Prints and returns one cluster, or those of every owner on every enabled provider. It reads labels.
- A cluster that this controller has logged in to is also asked for its idle rule and jobs, for a few seconds at most.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.matching
"""

EXAMPLES = r"""
- name: List all clusters
  skylaunch.cluster.sky_cluster_info:

- name: Look at one
  skylaunch.cluster.sky_cluster_info:
    cluster: demo
"""

RETURN = r"""
clusters:
  description: Each as in C(sky_result.cluster).
  returned: success
  type: list
  elements: dict
"""
