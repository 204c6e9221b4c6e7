#!/usr/bin/python
"""The documentation of the action plugin `sky_instances`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_instances
short_description: Manage a cluster's machines on any provider
version_added: 0.1.0
description:
- V(present) leaves the wanted number of machines running, with one head. It restarts stopped machines before it
  creates any, fails over from place to place, and rolls back a partial result.
- A larger O(num_nodes) adds workers. A smaller one deletes the last workers, and is refused while a job may use them.
- Without a skylet, a rented machine ends itself after O(watchdog_minutes). Each run renews that, and
  C(cluster.watchdog_ends_at) in the result says when it is. O(idle_minutes) takes effect once there is a skylet.
- A cluster that exists with other resources is refused, and nothing is deleted.
- V(stopped) keeps the disks. V(absent) deletes all that the cluster owns, and confirms that it is gone.
- With O(matching) or O(all_clusters), those two states apply to several of the owner's clusters.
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
- skylaunch.cluster.request.retry_for
- skylaunch.cluster.request.matching
- skylaunch.cluster.request.all_clusters
options:
  state:
    description: The wanted state.
    type: str
    choices:
    - present
    - stopped
    - absent
    default: present
  workers_only:
    description: Stop or delete the workers, and leave the head.
    type: bool
    default: false
  wait:
    description:
    - With V(false), V(present) returns once the machines are asked for. Poll with
      M(skylaunch.cluster.sky_cluster_info).
    - A place that fails only later is then not failed over from, and ports are opened by the next run.
    type: bool
    default: true
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Make two nodes on this machine
  skylaunch.cluster.sky_instances:
    cluster: pair
    infra: local
    num_nodes: 2

- name: Stop them
  skylaunch.cluster.sky_instances:
    cluster: pair
    state: stopped

- name: Delete them
  skylaunch.cluster.sky_instances:
    cluster: pair
    state: absent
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
clusters:
  description: Each cluster that was picked, as in C(sky_result.cluster).
  returned: with O(matching) or O(all_clusters)
  type: list
  elements: dict
  version_added: 0.2.0
plan:
  description: The choice, those that were considered and the attempts, as in C(sky_result.plan).
  returned: when machines were planned
  type: dict
machines:
  description: To pass on, unchanged, as the option C(machines) of M(skylaunch.cluster.sky_packages) or
    M(skylaunch.cluster.sky_runtime).
    C(cluster) and C(ids) say what it is about.
  returned: success
  type: dict
"""
