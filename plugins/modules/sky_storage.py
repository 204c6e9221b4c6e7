#!/usr/bin/python
"""The documentation of the action plugin `sky_storage`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_storage
short_description: Delete a volume, a bucket, or a stopped cluster with its disks
version_added: 0.2.0
description:
- Deletes one thing that M(skylaunch.cluster.sky_storage_info) lists, with all that it holds.
- It fails for one that is in use, that Skylaunch did not make, or that has another owner.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.account
options:
  storage:
    description:
    - A volume's name or id, a bucket's URL, or V(cluster:NAME).
    - When it is not given, the variable C(sky_storage) is used.
    type: str
    aliases:
    - name
  state:
    description: The wanted state. It must be written out.
    type: str
    choices:
    - absent
    required: true
"""

EXAMPLES = r"""
- name: Delete a volume
  skylaunch.cluster.sky_storage:
    name: checkpoints
    state: absent
"""

RETURN = r"""
"""
