#!/usr/bin/python
"""Keeps the skylet on a cluster's head installed, current and running."""

from __future__ import annotations

DOCUMENTATION = r"""
module: skylet
short_description: Run the daemon that keeps a cluster's job queue and idle rule
version_added: 0.1.0
description:
  - Copies the controller's own code to the node if the node lacks it, and starts the skylet.
  - Restarts the skylet only when its code or its settings have changed, or it is dead. Running jobs go on.
  - Never replaces a newer version of the code with an older one.
  - Returns once the skylet's socket answers. Jobs wait until Ray runs in the same O(root), see
    M(skylaunch.cluster.ray_start).
  - A node that has no runtime yet gets the default one.
author: The Skylaunch maintainers (@skylaunch)
attributes:
  check_mode:
    description: Can report what would change without changing it.
    support: full
  diff_mode:
    description: Shows the code's digest, the settings and whether the skylet runs.
    support: full
options:
  root:
    description: The node's private folder.
    type: path
    default: ~/.skylaunch-node/ray
  state:
    description:
      - V(started) is for the head.
      - V(present) only installs the code, which is what a worker needs.
      - V(stopped) ends the skylet and leaves its jobs running.
      - V(absent) also removes its settings, its own log and its start at boot, so that no later command starts it
        again. The jobs' records and logs stay, with the code and the runtime that jobs use.
    type: str
    choices: [started, present, stopped, absent]
    default: started
  enabled:
    description:
      - Whether it starts at boot. By default that stays as it is, which at first means yes on a machine that Skylaunch
        created, and no on any other.
      - On your own host, V(true) installs a systemd unit, which takes root or C(sudo) without a password.
      - A change restarts it. One that is V(stopped) stays down at boot until it is V(started) again.
      - It is ignored with V(present) and V(absent).
    type: bool
  settings:
    description: What the skylet knows about its cluster. Put no secret here.
    type: dict
    default: {}
    suboptions:
      format:
        description: The version of this mapping's layout.
        type: int
      cluster_name:
        description: Jobs see it in C(SKYPILOT_CLUSTER_INFO). V(sky) if absent.
        type: str
      cloud:
        description: Jobs see it in C(SKYPILOT_CLUSTER_INFO).
        type: str
      region:
        description: Jobs see it in C(SKYPILOT_CLUSTER_INFO).
        type: str
      zone:
        description: Jobs see it in C(SKYPILOT_CLUSTER_INFO).
        type: str
      nodes:
        description: The cluster's hosts, the head included. If absent, the head alone.
        type: list
        elements: dict
        suboptions:
          index:
            description: The index that its Ray was started with. The head has V(0).
            type: int
            required: true
          ip:
            description: Its address inside the cluster.
            type: str
            required: true
          root:
            description: Its private folder.
            type: str
            required: true
          node:
            description: Hosts with the same number count as one node of a task, like those of a TPU slice.
            type: int
      tcp_port:
        description: Also listen on this loopback port. Every user of the machine can then run jobs as you.
        type: int
      end_command:
        description:
          - The command that ends the cluster. It gets V(stop) or V(down) as one more word, and is retried.
          - With neither this nor O(settings.has_watchdog), the idle rule never fires.
        type: list
        elements: str
      has_watchdog:
        description: Send heartbeats to each machine's watchdog, and use it when O(settings.end_command) keeps failing.
        type: bool
      ended_from_outside:
        description: Whether the machines are unable to end their bill, so that the idle rule is left to C(reap).
        type: bool
      watch_logins:
        description: Whether an SSH login on the head can hold the idle rule back. V(true) if absent.
        type: bool
      expires_at:
        description: When to cancel all jobs and end the cluster, in seconds since the epoch.
        type: raw
      down_on_expiry:
        description: Delete the cluster at O(settings.expires_at) instead of stopping it.
        type: bool
  bundle:
    description: The controller's code. The action plugin sets this; do not.
    type: dict
    suboptions:
      digest:
        description: Its name.
        type: str
        required: true
      version:
        description: Its version.
        type: str
        required: true
      archive:
        description: Its content, in Base64, once the node has asked for it.
        type: str
"""

EXAMPLES = r"""
- name: Run the skylet on a single machine
  skylaunch.cluster.skylet:
    settings:
      cluster_name: lab
    enabled: false  # true would start it at every boot
  register: skylet

- name: Show where gRPC clients reach it
  ansible.builtin.debug:
    var: skylet.address

- name: End it again
  skylaunch.cluster.skylet:
    state: stopped

- name: Remove it
  skylaunch.cluster.skylet:
    state: absent
"""

RETURN = r"""
address:
  description: The gRPC address of the socket, which only the node's user can open.
  returned: when the skylet runs
  type: str
  sample: unix:/home/ubuntu/.skylaunch-node/ray/skylet/skylet.sock
pid:
  description: The skylet's process.
  returned: when the skylet runs
  type: int
code_digest:
  description: The digest of the node's current code.
  returned: when the node has code
  type: str
"""

import base64
import importlib.util
import os
import sys
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.errors import SkyError
from ..module_utils.node import bundles, cleanup, runtime, services, skylet_service, stages
from ..module_utils.node.layout import Layout
from ..module_utils.node.skylet_service import SERVICE

HOST = {
    "index": {"type": "int", "required": True},
    "ip": {"type": "str", "required": True},
    "root": {"type": "str", "required": True},
    "node": {"type": "int"},
}
SETTINGS = {
    **{name: {"type": "str"} for name in ("cluster_name", "cloud", "region", "zone")},
    **{name: {"type": "bool"} for name in ("has_watchdog", "ended_from_outside", "watch_logins", "down_on_expiry")},
    "format": {"type": "int"},
    "nodes": {"type": "list", "elements": "dict", "options": HOST},
    "tcp_port": {"type": "int"},
    "end_command": {"type": "list", "elements": "str"},
    "expires_at": {"type": "raw"},
}
BUNDLE = {
    "digest": {"type": "str", "required": True},
    "version": {"type": "str", "required": True},
    "archive": {"type": "str", "no_log": True},  # no secret, but too long for a log
}
OPTIONS = {
    "root": {"type": "path", "default": "~/.skylaunch-node/ray"},
    "state": {"type": "str", "choices": ["started", "present", "stopped", "absent"], "default": "started"},
    "enabled": {"type": "bool"},
    "settings": {"type": "dict", "default": {}, "options": SETTINGS},
    "bundle": {"type": "dict", "options": BUNDLE},
}


def describe(layout: Layout) -> dict[str, Any]:
    return {
        "code": bundles.current_digest(layout),
        "running": skylet_service.state(layout)["alive"],
        "enabled": services.is_enabled(layout, SERVICE),
        "settings": stages.read_record(skylet_service.settings_file(layout)),
    }


def install(layout: Layout, bundle: dict[str, Any]) -> None:
    if bundle["archive"]:
        bundles.unpack(layout, bundle["digest"], base64.b64decode(bundle["archive"]))
    if (layout.bundles / bundle["digest"]).exists():
        bundles.activate(layout, bundle["digest"])
    if not layout.python.exists():
        has_all = sys.version_info >= (3, 11) and all(map(importlib.util.find_spec, ("ray", "grpc", "pip", "uv")))
        runtime.ensure(layout, runtime.RuntimeRequest(borrowed_python=sys.executable if has_all else None))


def remove(layout: Layout, check_mode: bool) -> bool:
    log = skylet_service.log_file(layout)
    files = [path for path in (skylet_service.settings_file(layout), log, log.with_suffix(".old")) if path.exists()]
    changed = bool(files) or services.is_installed(layout, SERVICE)
    for path in () if check_mode else files:  # first, or a command that follows a log would start it again
        path.unlink()
    changed |= skylet_service.stop(layout, check_mode)
    if not check_mode:
        services.choose(layout, SERVICE, None)
        cleanup.remove_outside(layout, only="skylet")
    return changed


def converge(layout: Layout, params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    before = describe(layout)
    after, bundle = dict(before), params["bundle"]
    enabled = params["enabled"] if params["state"] in ("started", "stopped") else None
    changes_boot = services.needs_change(layout, SERVICE, enabled)
    if params["state"] == "absent":
        changed = remove(layout, check_mode)
        after.update(running=False, settings={})
    elif params["state"] == "stopped":
        changed = skylet_service.stop(layout, check_mode)
        after["running"] = False
    else:
        outdated = bundles.is_outdated(layout, bundle["digest"], bundle["version"])
        if outdated and not (check_mode or bundle["archive"] or (layout.bundles / bundle["digest"]).exists()):
            return {"needs_archive": True}
        changed = outdated or not layout.python.exists()
        after["code"] = bundle["digest"] if outdated else before["code"]
        if changed and not check_mode:
            install(layout, bundle)
    if changes_boot:
        changed, after["enabled"] = True, enabled
        if not check_mode:  # systemd can't take over one that runs
            skylet_service.stop(layout)
            services.choose(layout, SERVICE, enabled)
    if params["state"] == "started":
        changed |= skylet_service.ensure(layout, params["settings"], check_mode)
        after.update(running=True, settings=skylet_service.normalized(params["settings"]))
    now = {**skylet_service.state(layout), "code_digest": bundles.current_digest(layout)}
    found = {key: now[key] for key in ("address", "pid", "code_digest") if now[key]}
    return {"changed": changed, "diff": {"before": before, "after": after}, **found}


def main() -> None:
    needs_code = [("state", state, ["bundle"]) for state in ("started", "present")]
    module = AnsibleModule(OPTIONS, supports_check_mode=True, required_if=needs_code)
    try:
        result = converge(Layout(os.path.abspath(module.params["root"])), module.params, module.check_mode)
    except (SkyError, OSError) as error:
        module.fail_json(msg=str(error))
    if not module._diff:
        result.pop("diff", None)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
