#!/usr/bin/python
"""The documentation of the action plugin `sky_metrics_info`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_metrics_info
short_description: Show what a cluster's nodes use of their CPUs, memory, disks and GPUs
version_added: 0.2.0
description:
- Prints and returns each node's present use, and a reading for each minute of the last hour.
- GPUs are read with C(nvidia-smi), C(rocm-smi) or C(amd-smi). A node that does not answer gives a warning.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
"""

EXAMPLES = r"""
- name: Show the nodes' load
  skylaunch.cluster.sky_metrics_info:
    cluster: demo
"""

RETURN = r"""
metrics:
  description:
  - Each node's C(node), C(cpus), C(cpu_percent), C(memory), C(disk), C(volumes), C(gpus), C(gpu_problem) and
    C(history). One that did not answer has C(node) and C(error).
  returned: success
  type: list
  elements: dict
"""
