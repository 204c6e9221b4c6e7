---
argument_specs:
  main:
    short_description: Send the workdir and file mounts, mount the buckets and start the container
    description:
      - It calls M(skylaunch.cluster.sky_files) on the controller, and registers C(files_sky_result), with C(nodes).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      files_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      files_sky_nodes:
        description: C(nodes) from the result of the role C(runtime) or C(plan). Without it, the role finds out
          for itself.
        type: dict
  workdir:
    short_description: Send the workdir alone
    description:
      - It calls M(skylaunch.cluster.sky_files) on the controller, and registers C(files_sky_result), with C(nodes).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      files_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      files_sky_nodes:
        description: C(nodes) from the result of the role C(runtime) or C(plan). Without it, the role finds out
          for itself.
        type: dict
  download:
    short_description: Copy a job's results to the controller
    description:
      - It calls M(skylaunch.cluster.sky_download) on the controller, and registers C(files_sky_result), with C(downloaded).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      files_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      files_sky_paths:
        description: The paths to download. By default the variable C(sky_paths).
        type: list
        elements: str
      files_sky_dest:
        description: The folder to download to. By default the variable C(sky_dest).
        type: path
  volumes_apply:
    short_description: Make or grow a named volume
    description:
      - It calls M(skylaunch.cluster.sky_volume) on the controller, and registers C(files_sky_result),
        with C(volume).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      files_sky_volume:
        description: A volume's file, keys or name. By default the variable C(sky_volume).
        type: raw
  storage_delete:
    short_description: Delete a volume, a bucket or a stopped cluster's disks
    description:
      - It calls M(skylaunch.cluster.sky_storage) on the controller, and registers C(files_sky_result).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      files_sky_storage:
        description: What to delete, as it is listed. By default the variable C(sky_storage).
        type: str
