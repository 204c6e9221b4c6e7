"""The options of the modules that are about an account, and not about one cluster."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  owner:
    description:
    - Whom to act for. By default C(awx_user_name), else the login name.
    - When it is not given, the variable C(sky_owner) is used.
    type: str
  infra:
    description:
    - The place, such as V(aws), V(gcp/us-central1/us-central1-a) or V(k8s/CONTEXT).
    - When it is not given, the variable C(sky_infra) is used.
    type: str
  providers:
    description:
    - The providers to ask. By default those with credentials.
    - When it is not given, the variable C(sky_providers) is used.
    type: list
    elements: str
  config:
    description:
    - Provider settings, as under a task's C(config).
    - When it is not given, the variable C(sky_config) is used.
    type: dict
"""
