#!/usr/bin/python
"""The documentation of the action plugin `sky_service_logs`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_service_logs
short_description: Show the log of a service's replica, balancer or controller
version_added: 0.2.0
description:
- The logs of the latest 20 replicas that are gone can be shown too.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.controller
- skylaunch.cluster.request.tail
- skylaunch.cluster.request.log_limit
- skylaunch.cluster.service
options:
  replica:
    description:
    - A replica's id, V(balancer) or V(controller). By default the newest replica.
    - When it is not given, the variable C(sky_replica) is used.
    type: str
  follow:
    description:
    - Go on until the replica or the service is gone. By default it returns at the log's end.
    - When it is not given, the variable C(sky_follow) is used.
    type: bool
"""

EXAMPLES = r"""
- name: Show what the controller last did for a service
  skylaunch.cluster.sky_service_logs:
    service: files
    replica: controller
    tail: 20
"""

RETURN = r"""
service:
  description: The service, as M(skylaunch.cluster.sky_service) returns it.
  returned: success
  type: dict
"""
