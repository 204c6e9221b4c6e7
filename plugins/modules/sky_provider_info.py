#!/usr/bin/python
"""The documentation of the action plugin `sky_provider_info`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_provider_info
short_description: Say which providers are enabled
version_added: 0.1.0
description:
- For each provider, whose credentials it has, and what is missing.
- With O(deep), also whether a launch of the task would get its image and its quota there. Nothing is rented.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
- skylaunch.cluster.request.deep
- skylaunch.cluster.request.catalog_dir
- skylaunch.cluster.request.catalog_mirror
options:
  gpus:
    description:
    - The accelerators that O(deep) asks about, such as V(A100:8).
    - When it is not given, the variable C(sky_gpus) is used.
    type: raw
"""

EXAMPLES = r"""
- name: Check one provider
  skylaunch.cluster.sky_provider_info:
    providers: local
"""

RETURN = r"""
providers:
  description:
  - Each provider's C(name), C(enabled), C(identity) and C(problems).
  - With O(deep) also C(rehearsal), which holds C(ready), C(offer) and C(findings), or is null where nothing was tried.
  returned: success
  type: list
  elements: dict
"""
