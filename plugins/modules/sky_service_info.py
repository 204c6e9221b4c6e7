#!/usr/bin/python
"""The documentation of the action plugin `sky_service_info`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_service_info
short_description: List services and their replicas
version_added: 0.2.0
description:
- All of the owner's services, or the one that is named.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.controller
- skylaunch.cluster.service
"""

EXAMPLES = r"""
- name: List the services
  skylaunch.cluster.sky_service_info:
  register: found
"""

RETURN = r"""
services:
  description: Each as M(skylaunch.cluster.sky_service) returns it.
  returned: success
  type: list
  elements: dict
service:
  description: The one that is named. Its C(status) is V(ABSENT) if there is none.
  returned: when a service is named
  type: dict
"""
