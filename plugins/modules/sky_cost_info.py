#!/usr/bin/python
"""The documentation of the action plugin `sky_cost_info`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_cost_info
short_description: Report what clusters, managed jobs and services have cost
version_added: 0.2.0
description:
- Lists each period of running, live or ended, from the ledger and from what the providers show now.
- The figures are list prices, not a bill. It covers every owner, unless O(owner), O(cluster) or O(infra) narrows it.
- It changes nothing at a provider, and reports a change only when it writes O(report_file).
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- skylaunch.cluster.request
- skylaunch.cluster.request.cluster
options:
  since:
    description:
    - The start of the period. A date or a time in UTC, an age such as V(7d), or V(all).
    - By default it is 30 days before the end.
    - When it is not given, the variable C(sky_since) is used.
    type: str
  until:
    description:
    - The end of the period, by default now. A date includes that day.
    - When it is not given, the variable C(sky_until) is used.
    type: str
  group_by:
    description:
    - What the totals are by. V(owner), as by default, V(provider), V(name), V(kind) or V(label:NAME).
    - When it is not given, the variable C(sky_group_by) is used.
    type: str
  report_file:
    description:
    - Files to write. A name that ends in C(.csv) gets the rows, and one in C(.html) a page with a chart.
    - When it is not given, the variable C(sky_report_file) is used.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Report the last week by provider
  skylaunch.cluster.sky_cost_info:
    since: 7d
    group_by: provider
"""

RETURN = r"""
costs:
  description: One row for each period in which a cluster ran, the latest first.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The name of the cluster, or of the managed job, pool or service that it worked for.
      type: str
    owner:
      description: Whose it is.
      type: str
    infra:
      description: Where it ran.
      type: str
    started_at:
      description: When it began to run, in UTC.
      type: str
    ended_at:
      description: When it stopped or was deleted. Null while it runs.
      type: str
    hours:
      description: How long it ran within the report's period.
      type: float
    cost:
      description: US dollars for all its nodes within the report's period. Null where the price is unknown.
      type: float
    estimated:
      description: Whether a start or an end was not seen. The cost then lies between C(min_cost) and C(max_cost).
      type: bool
cost_totals:
  description: The sum of the rows, with its C(groups) and its C(days).
  returned: success
  type: dict
unreachable:
  description: Why a provider, or the shared ledger, did not answer.
  returned: when one did not
  type: dict
"""
