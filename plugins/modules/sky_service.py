#!/usr/bin/python
"""The documentation of the action plugin `sky_service`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_service
short_description: Keep a task's replicas behind one endpoint
version_added: 0.2.0
description:
- V(present) brings the service to the state that the task's C(service) section describes, and returns when it is ready.
  A changed task is rolled out as a new version. If that fails, so does the module, and the old version serves on.
- V(absent) deletes the replicas and the endpoint, and confirms it.
- O(max_hourly_cost) and O(max_total_cost) are for all replicas together. A run without them keeps them,
  and V(-1) removes them.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.task
- skylaunch.cluster.request.minimize
- skylaunch.cluster.request.catalog_dir
- skylaunch.cluster.request.catalog_mirror
- skylaunch.cluster.request.retry_for
- skylaunch.cluster.request.controller
- skylaunch.cluster.request.forward_credentials
- skylaunch.cluster.request.detach
- skylaunch.cluster.service
options:
  state:
    description: The wanted state.
    type: str
    choices:
    - present
    - absent
    default: present
  max_total_cost:
    description:
    - A budget in US dollars, for all versions together. A run without it keeps it, and V(-1) removes it.
    - When it is not given, the variable C(sky_max_total_cost) is used.
    type: float
  service_token:
    description:
    - The bearer token that every request must carry. Only its SHA-256 digest leaves this machine.
    - A run without it keeps the service's token, and V(none) removes that.
    - When it is not given, the variable C(sky_service_token) is used, and then E(SKYLAUNCH_SERVICE_TOKEN).
    type: str
  source_ranges:
    description:
    - The IPv4 ranges that may connect to the endpoint. A run without it keeps them, and V(none) removes them.
    - When it is not given, the variable C(sky_source_ranges) is used.
    type: list
    elements: str
  update_mode:
    description:
    - With V(rolling), which is the default, each new replica takes an old one's place when it is ready. With
      V(blue_green), traffic moves once all are.
    - When it is not given, the variable C(sky_update_mode) is used.
    type: str
"""

EXAMPLES = r"""
- name: Serve the workdir's files from two replicas
  skylaunch.cluster.sky_service:
    service: files
    infra: local
    task:
      service: {readiness_probe: /, replicas: 2, ports: 8000}
      run: python -m http.server $SKYLAUNCH_PORT
  register: files

- name: Ask it
  ansible.builtin.uri:
    url: "{{ files.service.endpoint }}"

- name: Take it down
  skylaunch.cluster.sky_service:
    service: files
    state: absent
"""

RETURN = r"""
service:
  description:
  - The service's C(name), C(status), C(version), C(endpoint), C(hourly_cost), C(cost_so_far) and C(replicas).
  - Each replica has C(id), C(status), C(version) and C(infra).
  returned: except in check mode for a service that does not exist
  type: dict
plan:
  description: The choice for one replica, and those that were considered, as in C(sky_result.plan).
  returned: when new replicas were planned
  type: dict
"""
