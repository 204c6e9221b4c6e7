#!/usr/bin/python
"""The documentation of the action plugin `sky_packages`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_packages
short_description: Install the system packages that a cluster's nodes need
version_added: 0.2.0
description:
- Logs in to every node at once, and installs what is missing of Python, rsync and what the task's files need. A mirror
  that fails gives way to the next.
- It logs in nowhere if this controller has seen them installed. M(skylaunch.cluster.sky_runtime) checks the nodes.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.task
- skylaunch.cluster.request.machines
- skylaunch.cluster.request.apt_timeout
options:
  apt_mirrors:
    description:
    - Mirrors to try, in order, after the machine's own.
    - When it is not given, the variable C(sky_apt_mirrors) is used.
    type: list
    elements: str
  proxy:
    description:
    - The HTTP proxy through which nodes download.
    - When it is not given, the variable C(sky_proxy) is used.
    type: str
"""

EXAMPLES = r"""
- name: Install the packages on a cluster's nodes
  skylaunch.cluster.sky_packages:
    cluster: demo
"""

RETURN = r"""
packages:
  description: For each node, the C(mirror) that served it, what was C(installed), and the C(tries).
  returned: when something was installed
  type: dict
nodes:
  description: To pass on, unchanged, as the option C(nodes) of M(skylaunch.cluster.sky_runtime). C(cluster) and C(ids)
    say what it is about.
  returned: success
  type: dict
"""
