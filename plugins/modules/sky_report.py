#!/usr/bin/python
"""The documentation of the action plugin `sky_report`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_report
short_description: End a run of a Skylaunch playbook
version_added: 0.1.0
description:
- Returns what the modules have found since M(skylaunch.cluster.sky_request), in the shape of C(sky_result). It
  never holds a secret.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
options:
  result_file:
    description:
    - A path to write the result to, as JSON.
    - When it is not given, the variable C(sky_result_file) is used.
    type: path
  publish:
    description:
    - Also publish the result as the statistic C(sky_result), as M(ansible.builtin.set_stats) does. AWX makes an
      artifact of it.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Write the result
  skylaunch.cluster.sky_report:
    result_file: result.json
"""

RETURN = r"""
result:
  description: What becomes C(sky_result).
  returned: success
  type: dict
"""
