---
argument_specs:
  main:
    short_description: Check the task and choose its machines
    description:
      - It calls M(skylaunch.cluster.sky_plan) on the controller, and registers C(plan_sky_result), with C(plan),
        or for V(exec) C(nodes).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      plan_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      plan_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
      plan_sky_purpose:
        description: 'What the plan is for: V(launch), V(start) or V(exec). By default the playbook that is being
          run, else V(launch).'
        type: str
