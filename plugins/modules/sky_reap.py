#!/usr/bin/python
"""The documentation of the action plugin `sky_reap`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_reap
short_description: End what nobody came back for
version_added: 0.1.0
description:
- Ends clusters that are past their lifetime, of every owner, and deletes resources that have been without a cluster
  for an hour. An expired cluster that can stop keeps its disks.
- Logs in to rented machines that can't end themselves, and applies their idle rule and the rule for forgotten machines.
- O(cluster), O(owner) and O(infra) narrow it. In check mode it lists what it would end.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
options:
  stopped_age:
    description:
    - Also delete clusters that have been stopped for this long, in days or as V(12h).
    - When it is not given, the variable C(sky_stopped_age) is used.
    type: str
  timer_minutes:
    description:
    - Also have cron run the playbook C(reap) this often, from 1 to 60, with the same scope. V(-1) removes the timer.
    - When it is not given, the variable C(sky_timer_minutes) is used.
    type: int
"""

EXAMPLES = r"""
- name: Reap, and delete what has been stopped for a month
  skylaunch.cluster.sky_reap:
    stopped_age: 30
"""

RETURN = r"""
reaped:
  description: Each one's C(name), C(provider), C(action) and C(reason).
  returned: success
  type: list
  elements: dict
unchecked:
  description: The clusters that may be unable to end themselves and could not be logged in to, each with the reason.
  returned: success
  type: dict
"""
