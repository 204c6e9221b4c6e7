---
argument_specs:
  main:
    short_description: Install packages and the runtime on every node, and add the nodes to the inventory
    description:
      - It calls M(skylaunch.cluster.sky_runtime) on the controller, and registers C(runtime_sky_result), with C(nodes),
        and C(hosts), each with the C(sky_node) that the roles C(ray) and C(skylet) take.
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      runtime_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      runtime_sky_machines:
        description: C(machines) from the result of the role C(instances). Without it, the role finds out for itself.
        type: dict
      runtime_sky_nodes:
        description: C(nodes) from the result of the role C(packages). Without it, the role finds out for itself.
        type: dict
      runtime_sky_keep_groups:
        description: Whether a node on a host of your inventory joins that host's groups and gets its variables.
          By default it does if C(sky_roles) is set.
        type: bool
