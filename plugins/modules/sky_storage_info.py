#!/usr/bin/python
"""The documentation of the action plugin `sky_storage_info`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_storage_info
short_description: List the storage that bills while no machine runs
version_added: 0.2.0
description:
- Prints and returns the volumes and buckets that Skylaunch made, and the disks of stopped clusters, of every owner.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.account
"""

EXAMPLES = r"""
- name: List what is stored
  skylaunch.cluster.sky_storage_info:
"""

RETURN = r"""
storage:
  description:
  - Each one's C(kind) (V(volume), V(bucket) or V(disks)), C(name), C(id), C(owner), C(infra), C(size_gib),
    C(created_at), C(last_used_at) and C(used_by). What is not known is null.
  returned: success
  type: list
  elements: dict
unreachable:
  description: The reason for each provider, store or bucket that could not be asked.
  returned: when there is one
  type: dict
"""
