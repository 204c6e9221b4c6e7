---
argument_specs:
  main:
    short_description: Run the task's setup where it changed, and then its job
    description:
      - It calls M(skylaunch.cluster.sky_job) on the controller, and registers C(job_sky_result), with C(job) and
        C(rc).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      job_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      job_sky_nodes:
        description: C(nodes) from the result of the role C(files) or C(runtime). Without it, the role finds out
          for itself.
        type: dict
      job_sky_run:
        description: The command to run. By default the variable C(sky_run).
        type: str
      job_sky_detach:
        description: Whether to return once the job is queued. By default the variable C(sky_detach).
        type: bool
      job_sky_return_output:
        description: Whether the result holds the job's C(stdout).
        type: bool
        default: false
  exec:
    short_description: Run the task's job without its setup
    description:
      - It calls M(skylaunch.cluster.sky_job) on the controller, and registers C(job_sky_result), with C(job) and
        C(rc).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      job_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      job_sky_nodes:
        description: C(nodes) from the result of the role C(files) or C(runtime). Without it, the role finds out
          for itself.
        type: dict
      job_sky_run:
        description: The command to run. By default the variable C(sky_run).
        type: str
      job_sky_detach:
        description: Whether to return once the job is queued. By default the variable C(sky_detach).
        type: bool
      job_sky_return_output:
        description: Whether the result holds the job's C(stdout).
        type: bool
        default: false
  logs:
    short_description: Follow a job's log
    description:
      - It calls M(skylaunch.cluster.sky_logs) on the controller, and registers C(job_sky_result), with C(job) and
        C(rc).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      job_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      job_sky_job:
        description: The job's id, or a list of ids. By default the variable C(sky_job).
        type: raw
      job_sky_return_output:
        description: Whether the result holds the job's C(stdout).
        type: bool
        default: false
  queue:
    short_description: List the jobs
    description:
      - It calls M(skylaunch.cluster.sky_job_info) on the controller, and registers C(job_sky_result), with C(jobs).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      job_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
  cancel:
    short_description: Cancel jobs
    description:
      - It calls M(skylaunch.cluster.sky_cancel) on the controller, and registers C(job_sky_result), with C(cancelled).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      job_sky_cluster:
        description: The cluster's name. By default the variable C(sky_cluster), else the task's name.
        type: str
      job_sky_job:
        description: The job's id, or a list of ids. By default the variable C(sky_job).
        type: raw
