---
argument_specs:
  main:
    short_description: Make the network, firewall and identity of the task's cluster
    description:
      - It calls M(skylaunch.cluster.sky_network) on the controller, and registers C(network_sky_result), with C(plan).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      network_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      network_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
      network_sky_plan:
        description: C(plan) from the result of the role C(plan). Without it, the role finds out for itself.
        type: dict
      network_sky_state:
        description: V(present), or V(absent) for the network of a cluster that has no machines.
        type: str
        default: present
