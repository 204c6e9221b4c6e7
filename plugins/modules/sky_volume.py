#!/usr/bin/python
"""The documentation of the action plugin `sky_volume`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_volume
short_description: Make, grow or delete a named volume
version_added: 0.2.0
description:
- A named volume outlives clusters. It is an EBS volume on AWS, a persistent disk on GCP, and a PersistentVolumeClaim
  on Kubernetes. A task mounts it under C(volumes), and is planned where it is.
- V(present) makes it, grows it and adds labels. It never shrinks or moves one.
- V(absent) deletes it with all that it holds. That is refused while a cluster has it, stopped or not.
- A volume that Skylaunch did not make is never changed.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.account
options:
  volume:
    description:
    - The path of a volume file as SkyPilot reads it, the same as a mapping, or only a name. The other options replace
      its keys.
    - When it is not given, the variable C(sky_volume) is used.
    type: raw
  name:
    description: The volume's name.
    type: str
  size:
    description:
    - Its size in GiB, or with a unit such as V(2TB).
    - When it is not given, the variable C(sky_volume_size) is used.
    type: str
  type:
    description: V(aws-ebs), V(gcp-disk) or V(k8s-pvc). By default that of the provider in O(infra).
    type: str
  use_existing:
    description: Whether it must exist already. It is then not made, and may be one that Skylaunch did not make.
    type: bool
  volume_labels:
    description: Labels that it is to have. Others stay.
    type: dict
  volume_config:
    description:
    - The volume file's C(config). AWS and GCP take C(disk_type), C(iops) and C(throughput). Kubernetes takes
      C(namespace), C(storage_class_name) and C(access_mode).
    type: dict
  state:
    description: The wanted state.
    type: str
    choices:
    - present
    - absent
    default: present
"""

EXAMPLES = r"""
- name: Keep a volume for checkpoints
  skylaunch.cluster.sky_volume:
    name: checkpoints
    infra: aws/us-east-1/us-east-1a
    size: 100

- name: Delete it
  skylaunch.cluster.sky_volume:
    name: checkpoints
    state: absent
"""

RETURN = r"""
volume:
  description: Its C(name), C(id), C(owner), C(infra), C(size_gib), C(created_at), C(last_used_at) and C(used_by).
  returned: when O(state=present) and it exists
  type: dict
"""
