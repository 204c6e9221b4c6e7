#!/usr/bin/python
"""Starts or stops a Ray head or worker on the target host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: ray_start
short_description: Start or stop a Ray head or worker
version_added: 0.1.0
description:
  - Runs one Ray node on the host, with token authentication on, and returns when it is alive in its cluster.
  - A small keeper starts the node again if it dies. A worker rejoins a head that was restarted.
  - The node is restarted when an option or the token changes. Other Rays on the host are neither seen nor touched.
  - If the host has no Ray, a private copy is installed under O(root).
  - A Ray other than the version that Skylaunch installs is started by a plain C(ray start).
author: The Skylaunch maintainers (@skylaunch)
attributes:
  check_mode:
    description: Says whether the node would be started, restarted or stopped.
    support: full
  diff_mode:
    description: Shows the node's state and settings before and after.
    support: full
options:
  state:
    description:
      - Whether the node should run.
      - V(absent) also removes its token, its logs and its start at boot. The rest of O(root) stays, with the private
        Python and what jobs have left, and so does O(token_file).
    type: str
    choices: [started, stopped, absent]
    default: started
  enabled:
    description:
      - Whether it starts at boot. By default that stays as it is, which at first means yes on a machine that Skylaunch
        created, and no on any other.
      - On your own host, V(true) installs a systemd unit, which takes root or C(sudo) without a password.
      - A change restarts it. One that is V(stopped) stays down at boot until it is V(started) again.
    type: bool
  root:
    description: The private folder that holds the node's token, logs and state. Each node on a host needs its own.
    type: path
    default: ~/.skylaunch-node/ray
  role:
    description: A head starts a cluster; a worker joins one.
    type: str
    choices: [head, worker]
    default: head
  head_address:
    description: The head's host, without a port. A worker needs it, and waits for a head that is not up yet.
    type: str
  port:
    description:
      - The head's port. The default is 6380.
      - A head picks a free port instead if 6380 is taken or O(shared_machine) is set, and returns it in RV(port).
    type: int
  node_ip:
    description:
      - The address at which other nodes reach this one. The default is the one on the route to the head.
      - With a loopback address, Ray listens on loopback only.
    type: str
  index:
    description: The node gets the custom resource C(skylaunch-node-INDEX), by which work can be sent to it.
    type: int
    default: 0
  accelerators:
    description: Names and counts, which become custom resources.
    type: dict
  num_gpus:
    description: The number of GPUs. The default comes from O(accelerators), or else from C(nvidia-smi).
    type: int
  num_cpus:
    description: The number of CPUs. The default is all of them.
    type: int
  shared_machine:
    description: Use free ports, because other nodes or clusters run on this host.
    type: bool
    default: false
  own_machine:
    description: When Ray has to be installed, keep the download cache under O(root) too.
    type: bool
    default: true
  token:
    description: The cluster's secret, the same on every node. Without it or O(token_file), a head makes one.
    type: str
  token_file:
    description: A file on the host that holds the secret. The default is C(ray/token) under O(root).
    type: path
  python:
    description:
      - A Python that has Ray.
      - The default is the private one under O(root), else the one that runs this module, else C(python3) on the path.
    type: path
  extra_options:
    description: More options for C(ray start), one word in each item.
    type: list
    elements: str
  dashboard:
    description: Serve Ray's dashboard on the head, at port 8266 of loopback. O(python) must have C(ray[default]).
    type: bool
    default: false
  lean:
    description:
      - Start only what runs tasks and actors, with a small object store. There are no runtime environments, no metrics,
        and no forwarding of output to drivers.
      - A lean node starts faster. O(dashboard) turns this off.
    type: bool
    default: false
  timeout:
    description: How many seconds to wait for the node.
    type: float
    default: 300
  head_timeout:
    description:
      - A worker gives up before O(timeout) once its head's machine has not answered for this many seconds, or has
        answered for twice as long without starting Ray.
      - By default it waits on, since the head's machine may still be booting.
    type: float
"""

EXAMPLES = r"""
- name: Start Ray on the head
  skylaunch.cluster.ray_start:
    role: head
    enabled: false  # true would start it at every boot
    accelerators: {A100: 8}
    token: "{{ cluster_token }}"
  register: head

- name: Join a worker to it
  skylaunch.cluster.ray_start:
    role: worker
    root: ~/.skylaunch-node/worker
    head_address: "{{ head.node_ip }}"
    port: "{{ head.port }}"
    index: 1
    token: "{{ cluster_token }}"

- name: Stop both, and no other Ray
  skylaunch.cluster.ray_start:
    root: "{{ item }}"
    state: stopped
  loop: [~/.skylaunch-node/worker, ~/.skylaunch-node/ray]

- name: Start a third node by itself
  skylaunch.cluster.ray_start:
    root: ~/.skylaunch-node/trial
    lean: true

- name: Remove it, with its token and its logs
  skylaunch.cluster.ray_start:
    root: ~/.skylaunch-node/trial
    state: absent
"""

RETURN = r"""
root:
  description: The node's folder, as a full path.
  returned: when O(state=started)
  type: str
role:
  description: V(head) or V(worker).
  returned: when O(state=started)
  type: str
index:
  description: The node's index.
  returned: when O(state=started)
  type: int
address:
  description: The head's address, as C(ray.init) takes it.
  returned: when the node runs
  type: str
  sample: 10.0.0.4:6380
port:
  description: The head's port.
  returned: when the node runs
  type: int
node_ip:
  description: This node's address.
  returned: when the node runs
  type: str
gpus:
  description: The number of GPUs that the node offers.
  returned: when the node runs
  type: int
dashboard_port:
  description: The dashboard's port on loopback, or null.
  returned: when the node runs
  type: int
token_file:
  description: Where the secret is. A driver needs C(RAY_AUTH_MODE=token) and this path in C(RAY_AUTH_TOKEN_PATH).
  returned: when the node runs
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.errors import SkyError
from ..module_utils.node import ray_module


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["started", "stopped", "absent"], "default": "started"},
            "enabled": {"type": "bool"},
            "root": {"type": "path", "default": "~/.skylaunch-node/ray"},
            "role": {"type": "str", "choices": ["head", "worker"], "default": "head"},
            "head_address": {"type": "str"},
            "port": {"type": "int"},
            "node_ip": {"type": "str"},
            "index": {"type": "int", "default": 0},
            "accelerators": {"type": "dict"},
            "num_gpus": {"type": "int"},
            "num_cpus": {"type": "int"},
            "shared_machine": {"type": "bool", "default": False},
            "own_machine": {"type": "bool", "default": True},
            "token": {"type": "str", "no_log": True},
            "token_file": {"type": "path", "no_log": False},
            "python": {"type": "path"},
            "extra_options": {"type": "list", "elements": "str"},
            "dashboard": {"type": "bool", "default": False},
            "lean": {"type": "bool", "default": False},
            "timeout": {"type": "float", "default": 300},
            "head_timeout": {"type": "float"},
        },
        supports_check_mode=True,
    )
    try:
        result = ray_module.apply(module.params, module.check_mode)
    except (SkyError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(**result)


if __name__ == "__main__":
    main()
