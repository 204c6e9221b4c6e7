"""What the modules for services share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  service:
    description:
    - The service's name. By default O(cluster), else the task's name, else the stem of its file.
    - When it is not given, the variable C(sky_service) is used.
    type: str
"""
