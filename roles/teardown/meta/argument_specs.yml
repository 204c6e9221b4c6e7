---
argument_specs:
  main:
    short_description: Delete all that the cluster owns, and confirm that it is gone
    description:
      - It calls M(skylaunch.cluster.sky_instances) on the controller, and registers C(teardown_sky_result), with
        C(cluster).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      teardown_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      teardown_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
      teardown_sky_workers_only:
        description: Stop or delete the workers, and leave the head.
        type: bool
        default: false
  stop:
    short_description: Stop the cluster and keep its disks
    description:
      - It calls M(skylaunch.cluster.sky_instances) on the controller, and registers C(teardown_sky_result), with
        C(cluster).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      teardown_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      teardown_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
      teardown_sky_workers_only:
        description: Stop or delete the workers, and leave the head.
        type: bool
        default: false
  autostop:
    short_description: Set or clear the idle rule and the lifetime
    description:
      - It calls M(skylaunch.cluster.sky_autostop) on the controller, and registers C(teardown_sky_result), with
        C(cluster).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      teardown_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      teardown_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
      teardown_sky_idle_minutes:
        description: The idle rule's minutes, or V(-1) for none. By default the variable C(sky_idle_minutes).
        type: raw
  reap:
    short_description: End expired clusters and delete resources that have no cluster
    description:
      - It calls M(skylaunch.cluster.sky_reap) on the controller, and registers C(teardown_sky_result), with C(reaped).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      teardown_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      teardown_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
  finish:
    short_description: End a launch, and delete the cluster if sky_down says so
    description:
      - It calls M(skylaunch.cluster.sky_finish) on the controller, and registers C(teardown_sky_result), with C(changed).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options: {}
