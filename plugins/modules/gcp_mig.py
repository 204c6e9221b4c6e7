#!/usr/bin/python
"""The documentation of the action of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: gcp_mig
short_description: Queue for scarce GPUs on Google Cloud, through a managed instance group
version_added: 0.1.0
author: The Skylaunch maintainers (@skylaunch)
description:
  - Manages a regional instance template, a zonal managed instance group and its resize requests.
    Dynamic Workload Scheduler grants the machines all at once, and deletes them after O(run_duration).
  - Only the machines that are missing are asked for. A request that is queued already is waited for.
  - A template can't be edited. One that differs is replaced if nothing uses it, and is an error otherwise.
  - The machines can be deleted, but not stopped. They are plain VMs, without Ray or a watchdog.
    For a cluster, set C(config.gcp.managed_instance_group) in a task file.
  - The credentials are the application default ones, those that AWX injects, or as in C(google.cloud),
    see O(auth_kind).
requirements:
  - google-api-python-client (C(pip install 'skylaunch[gcp]')), on the controller
attributes:
  check_mode:
    description: Says whether anything would change, and changes nothing.
    support: full
  diff_mode:
    description: Shows the state, the size and the machine type.
    support: full
options:
  name:
    description: The group's name, of at most 54 characters. The template and the machines are named after it.
    type: str
    required: true
  zone:
    description: The group's zone.
    type: str
    required: true
  state:
    description: V(absent) cancels the queued requests, then deletes the group with its machines, then the template.
    type: str
    choices: [present, absent]
    default: present
  size:
    description:
      - How many machines the group should have. V(0) keeps the group and its template.
      - To shrink it, queued requests are cancelled first. Then machines are deleted, with their disks,
        beginning with any that do not run and going on from the end of RV(machines).
    type: int
    default: 1
  run_duration:
    description: The seconds for which the machines are granted, from 600 to 604800. Required with O(state=present).
    type: int
  provision_timeout:
    description:
      - The seconds that a request may stay queued. After that it is cancelled, and the task fails.
      - If nothing is waiting then, the playbook C(skylaunch.cluster.reap) cancels it.
    type: int
    default: 900
  wait:
    description: With V(false), return once the request is queued or the deletions have begun. A later run picks it up.
    type: bool
    default: true
  machine_type:
    description: Such as V(a3-highgpu-8g). Required with O(state=present).
    type: str
  accelerators:
    description: The GPUs to attach to an N1 machine, such as V(T4:2). Other machine types have theirs built in.
    type: str
  image:
    description: The path of the boot image. The default is Ubuntu 24.04, with NVIDIA's driver where there are GPUs.
    type: str
  disk_size:
    description: The boot disk's size in GiB.
    type: int
    default: 256
  disk_tier:
    description: The boot disk's speed.
    type: str
    choices: [low, medium, high, ultra, best]
    default: medium
  network:
    description: A VPC that exists, as V(NAME), or V(PROJECT/NAME) for a shared one.
    type: str
    default: default
  subnet:
    description: The subnet's name. The default is that of the VPC.
    type: str
  external_ip:
    description: Whether each machine gets an external address.
    type: bool
    default: true
  network_tags:
    description: The tags by which firewall rules can aim at the machines.
    type: list
    elements: str
    default: []
  service_account:
    description: The e-mail address of the machines' identity. By default they have none.
    type: str
  labels:
    description: Labels for the machines and their disks.
    type: dict
    default: {}
  metadata:
    description: The machines' metadata, such as C(ssh-keys), C(startup-script) or C(user-data).
    type: dict
    default: {}
  spot:
    description: Queued machines can't be spot machines, so V(true) is refused.
    type: bool
    default: false
  reservation:
    description: Queued machines use no reservation, so this is ignored, with a warning.
    type: str
  project_id:
    description: The project. The default is E(GCP_PROJECT), else that of the credentials.
    type: str
    aliases: [project]
  auth_kind:
    description:
      - The kind of credentials, as in the collection C(google.cloud). The default is the kind of the option that
        gives some, else E(GCP_AUTH_KIND), else whatever is found.
      - V(application) takes E(GOOGLE_APPLICATION_CREDENTIALS), else gcloud's application default credentials.
      - V(machineaccount) takes the service account of the VM that the controller runs on.
      - V(serviceaccount) takes O(service_account_file) or O(service_account_contents), else
        E(GCP_SERVICE_ACCOUNT_CONTENTS) or E(GCP_SERVICE_ACCOUNT_FILE).
      - V(accesstoken) takes O(access_token), else E(GCP_ACCESS_TOKEN).
    type: str
    choices: [application, machineaccount, serviceaccount, accesstoken]
  service_account_contents:
    description: What a key file holds, as a dictionary or as JSON text. It is never shown or written to disk.
    type: jsonarg
  access_token:
    description: An OAuth 2.0 access token that outlasts the task. It is never shown.
    type: str
  credentials_file:
    description: A key file on the controller. The default is E(GOOGLE_APPLICATION_CREDENTIALS), else gcloud's.
    type: path
    aliases: [service_account_file]
  api_endpoint:
    description: A private endpoint of the API. The default is E(GCP_API_ENDPOINT), else Google's public one.
    type: str
"""

EXAMPLES = r"""
- name: Queue for two machines with eight H100s each, for a day
  skylaunch.cluster.gcp_mig:
    name: train
    zone: us-central1-a
    machine_type: a3-highgpu-8g
    size: 2
    run_duration: 86400
    provision_timeout: 7200
    wait: false

- name: Wait until they are granted
  skylaunch.cluster.gcp_mig:
    name: train
    zone: us-central1-a
    machine_type: a3-highgpu-8g
    size: 2
    run_duration: 86400
    provision_timeout: 7200
  register: group

- name: Give them back
  skylaunch.cluster.gcp_mig:
    name: train
    zone: us-central1-a
    state: absent
"""

RETURN = r"""
machines:
  description: The group's machines, the oldest first. In check mode, those that it has now.
  returned: success
  type: list
  elements: dict
  sample: [{name: train-x4f2, status: RUNNING, internal_ip: 10.128.0.2, external_ip: 203.0.113.7}]
queued:
  description: The requests that are still waiting, each with the number of machines that it asks for.
  returned: success
  type: list
  elements: dict
  sample: [{name: train-r1, size: 2}]
template:
  description: The instance template's name, or null if there is none.
  returned: success
  type: str
  sample: train-a
"""
