#!/usr/bin/python
"""Documentation of the action plugin of the same name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sky_task_info
short_description: Read a SkyPilot task file
version_added: 0.1.0
author: The Skylaunch maintainers (@skylaunch)
description:
  - Reads a task file on the controller, and returns what it means and which of its keys are not supported.
  - A bad file fails with its name, the line and the cure. The file is never treated as a Jinja template.
  - It needs no credentials, price list or network.
options:
  path:
    description: The task file. A relative path starts from the folder where the command was typed.
    type: str
    required: true
attributes:
  action:
    description: Runs on the controller, whatever the task's host is.
    support: full
  check_mode:
    description: It changes nothing, so it works the same in check mode.
    support: full
  diff_mode:
    description: It changes nothing, so there is never a difference to show.
    support: N/A
notes:
  - The values under C(secrets) are never returned. Those under C(envs) are, so keep credentials under C(secrets).
"""

EXAMPLES = r"""
- name: Read a task file
  skylaunch.cluster.sky_task_info:
    path: train.yaml
  register: train

- name: Make sure that it can be launched as it is
  ansible.builtin.assert:
    that:
      - train.refused == []
      - train.tasks[0].required == []
"""

RETURN = r"""
tasks:
  description: The file's tasks, in order. Two files that mean the same give equal lists.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The task's name, or null.
      type: str
    num_nodes:
      description: How many machines it needs.
      type: int
    setup:
      description: The setup script as written, or null.
      type: str
    run:
      description: The job's script as written, or null.
      type: str
    envs:
      description: The environment variables that have a value, as strings.
      type: dict
    secrets:
      description: The names of its secrets, sorted.
      type: list
      elements: str
    required:
      description: The names under C(envs) and C(secrets) that have no value, sorted.
      type: list
      elements: str
    resources:
      description: One entry for each alternative. Null leaves the choice to the planner.
      type: list
      elements: dict
      sample:
        - {provider: gcp, region: us-central1, zone: null, instance_type: null, accelerators: {A100: 8},
           cpus: "8+", memory: "32+", use_spot: false, disk_size: 256, ports: ["8080-8081"]}
    resource_options:
      description:
        - The rest of each alternative, in the same order.
        - The keys are C(max_hourly_cost), C(disk_tier), C(network_tier), C(images), C(docker_image),
          C(accelerator_args), C(labels), C(autostop), C(job_recovery) and C(priority).
      type: list
      elements: dict
    ordered:
      description: Whether there are several alternatives and their order counts.
      type: bool
    workdir:
      description: A path, a mapping with C(url) and C(ref), or null.
      type: raw
    file_mounts:
      description: Local paths and HTTP URLs, by destination.
      type: dict
    buckets:
      description: The C(name), C(source), C(store), C(mode) and C(persistent) of each bucket, by destination.
      type: dict
    volumes:
      description: The C(name) and the options of each volume, by mount path.
      type: dict
    config:
      description: Settings, by provider.
      type: dict
    inputs:
      description: Gigabytes read, by URL.
      type: dict
    outputs:
      description: Gigabytes written, by URL.
      type: dict
    estimated_seconds:
      description: The expected run time, or null.
      type: float
    pool_workers:
      description: The size of the pool that the file describes, or null.
      type: int
    pool:
      description: How that pool scales, with C(minimum), C(maximum), C(queue_threshold) and the delays; or null.
      type: dict
    service:
      description:
        - The service that the file describes, with every default filled in, or null.
        - The keys are C(probe), C(scaling), C(port), C(policy), C(tls) and C(stream_timeout_seconds).
      type: dict
unsupported:
  description: The dotted paths of the keys that SkyPilot knows and a launch does not act on, sorted.
  returned: success
  type: list
  elements: str
  sample: [resources.local_disk, service]
refused:
  description: Those of RV(unsupported) that stop a launch. The others get a warning.
  returned: success
  type: list
  elements: str
  sample: [resources.local_disk]
name:
  description: The name of the pipeline, the group or the only task; else null.
  returned: success
  type: str
execution:
  description: V(serial) for a task or a pipeline, V(parallel) for a job group.
  returned: success
  type: str
primary_tasks:
  description: The tasks whose end ends a job group.
  returned: success
  type: list
  elements: str
termination_delay:
  description: Seconds that a group's other tasks get after that, by task name or C(default).
  returned: success
  type: dict
"""
