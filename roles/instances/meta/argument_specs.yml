---
argument_specs:
  main:
    short_description: Bring the cluster's machines to the wanted number, with their network
    description:
      - It calls M(skylaunch.cluster.sky_instances) on the controller, and registers C(instances_sky_result), with
        C(machines) and C(cluster).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      instances_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      instances_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
      instances_sky_plan:
        description: C(plan) from the result of the role C(plan) or C(network). Without it, the role finds out for
          itself.
        type: dict
      instances_sky_num_nodes:
        description: How many machines. By default the variable C(sky_num_nodes).
        type: int
      instances_sky_gpus:
        description: Their accelerators, such as V(A100:8). By default the variable C(sky_gpus).
        type: raw
      instances_sky_instance_type:
        description: Their instance type. By default the task's, else the cheapest that fits.
        type: str
      instances_sky_state:
        description: V(present), V(stopped) or V(absent).
        type: str
        default: present
