---
argument_specs:
  main:
    short_description: List the clusters
    description:
      - It calls M(skylaunch.cluster.sky_cluster_info) on the controller, and registers C(overview_sky_result),
        with C(clusters).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      overview_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      overview_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
  check:
    short_description: Say which providers are enabled
    description:
      - It calls M(skylaunch.cluster.sky_provider_info) on the controller, and registers C(overview_sky_result),
        with C(providers).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      overview_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
  costs:
    short_description: Report what has run, and its cost
    description:
      - It calls M(skylaunch.cluster.sky_cost_info) on the controller, and registers C(overview_sky_result), with
        C(costs) and C(cost_totals).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      overview_sky_cluster:
        description: The one cluster, managed job or service to report. By default the variable C(sky_cluster).
        type: str
      overview_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
  gpus:
    short_description: List the accelerators on offer
    description:
      - It calls M(skylaunch.cluster.sky_gpu_info) on the controller, and registers C(overview_sky_result), with
        C(gpus).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      overview_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
      overview_sky_gpus:
        description: The accelerator to list. By default the variable C(sky_gpus).
        type: raw
  metrics:
    short_description: Show what a cluster's nodes use
    description:
      - It calls M(skylaunch.cluster.sky_metrics_info) on the controller, and registers C(overview_sky_result),
        with C(metrics).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      overview_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
  storage:
    short_description: List volumes, buckets and the disks of stopped clusters
    description:
      - It calls M(skylaunch.cluster.sky_storage_info) on the controller, and registers C(overview_sky_result),
        with C(storage).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      overview_sky_infra:
        description: The place, such as V(aws/us-east-1). By default the variable C(sky_infra).
        type: str
