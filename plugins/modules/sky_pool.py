#!/usr/bin/python
"""The documentation of the action plugin `sky_pool`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_pool
short_description: Keep a pool of warm workers for managed jobs
version_added: 0.1.0
description:
- V(present) keeps that many workers set up, replaces lost ones, and resizes or updates the pool without cutting
  off a job.
- V(absent) deletes the workers. It is refused while the pool has live jobs.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.task
- skylaunch.cluster.request.minimize
- skylaunch.cluster.request.catalog_dir
- skylaunch.cluster.request.catalog_mirror
- skylaunch.cluster.request.max_hours
- skylaunch.cluster.request.idle_minutes
- skylaunch.cluster.request.down
- skylaunch.cluster.request.controller
- skylaunch.cluster.request.forward_credentials
- skylaunch.cluster.request.detach
- skylaunch.cluster.request.pool
options:
  state:
    description: The wanted state.
    type: str
    choices:
    - present
    - absent
    default: present
  workers:
    description:
    - The number of workers. It replaces the task's C(pool.workers).
    - When it is not given, the variable C(sky_workers) is used.
    type: int
"""

EXAMPLES = r"""
- name: Keep one worker warm
  skylaunch.cluster.sky_pool:
    pool: warm
    infra: local
    workers: 1

- name: Take the pool down
  skylaunch.cluster.sky_pool:
    pool: warm
    state: absent
"""

RETURN = r"""
pool:
  description: The pool's C(name), C(size), C(ready) and C(workers).
  returned: when it is present
  type: dict
plan:
  description: The choice, those that were considered and the attempts, as in C(sky_result.plan).
  returned: when machines were planned
  type: dict
"""
