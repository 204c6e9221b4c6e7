#!/usr/bin/python
"""The documentation of the action plugin `sky_runtime`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_runtime
short_description: Set up every node of a cluster at once
version_added: 0.1.0
description:
- Installs the missing packages and the private runtime on all nodes side by side, tunes created machines, and sets
  the idle rule. A stage whose inputs are unchanged is skipped.
- Ray and the skylet are left to M(skylaunch.cluster.ray_start) and M(skylaunch.cluster.skylet).
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.machines
- skylaunch.cluster.request.nodes
- skylaunch.cluster.request.apt_timeout
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.task
- skylaunch.cluster.request.idle_minutes
- skylaunch.cluster.request.down
options:
  keep_groups:
    description:
    - Whether nodes on hosts of your inventory are to join those hosts' groups and get their variables.
    - When it is not given, they are if C(sky_roles) is set. See RV(kept_variables).
    type: bool
    version_added: 0.2.0
  apt_mirrors:
    description:
    - The apt mirrors to try when a node's own fails.
    - When it is not given, the variable C(sky_apt_mirrors) is used.
    type: list
    elements: str
  package_index:
    description:
    - The URL of the Python package index that nodes install the runtime from.
    - When it is not given, the variable C(sky_package_index) is used.
    type: str
  proxy:
    description:
    - The URL of an HTTP proxy for the nodes' downloads.
    - When it is not given, the variable C(sky_proxy) is used.
    type: str
  wheel_dir:
    description:
    - A folder of wheels, on the nodes, to install the runtime from.
    - When it is not given, the variable C(sky_wheel_dir) is used.
    type: path
  python_mirror:
    description:
    - Where uv downloads a Python for nodes that have none that is new enough.
    - When it is not given, the variable C(sky_python_mirror) is used.
    type: str
  conda_installer:
    description:
    - The URL, or the path on the nodes, of the Miniforge installer.
    - When it is not given, the variable C(sky_conda_installer) is used.
    type: str
  ray_options:
    description:
    - More options for C(ray start), as a list or text.
    - When it is not given, the variable C(sky_ray_options) is used.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Set up the nodes
  skylaunch.cluster.sky_runtime:
    cluster: demo
"""

RETURN = r"""
hosts:
  description: For each node, the arguments of M(ansible.builtin.add_host).
  returned: success
  type: list
  elements: dict
pending:
  description: The hosts that need Ray, the skylet or the user's roles.
  returned: success
  type: list
  elements: str
user_roles:
  description: The roles of C(sky_roles), as they were found.
  returned: success
  type: list
  elements: str
kept_variables:
  description: For each node that is to keep its host's groups, the names of the variables that the host has of its own.
  returned: success
  type: dict
nodes:
  description: To pass on, unchanged, as the option C(nodes) of M(skylaunch.cluster.sky_files) or
    M(skylaunch.cluster.sky_job).
    C(cluster) and C(ids) say what it is about.
  returned: success
  type: dict
"""
