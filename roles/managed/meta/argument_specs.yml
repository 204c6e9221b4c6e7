---
argument_specs:
  main:
    short_description: Hand a job to the jobs controller
    description:
      - It calls M(skylaunch.cluster.sky_managed_job) on the controller, and registers C(managed_sky_result), with
        C(job).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      managed_sky_controller:
        description: Where the jobs controller is. By default the variable C(sky_controller).
        type: str
      managed_sky_pool:
        description: The pool's name. By default the variable C(sky_pool).
        type: str
  logs:
    short_description: Follow a managed job's log
    description:
      - It calls M(skylaunch.cluster.sky_managed_logs) on the controller, and registers C(managed_sky_result), with
        C(job).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      managed_sky_controller:
        description: Where the jobs controller is. By default the variable C(sky_controller).
        type: str
      managed_sky_job:
        description: The job's id, or a list of ids. By default the variable C(sky_job).
        type: raw
  queue:
    short_description: List the managed jobs
    description:
      - It calls M(skylaunch.cluster.sky_managed_job_info) on the controller, and registers C(managed_sky_result),
        with C(jobs) and C(pools).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      managed_sky_controller:
        description: Where the jobs controller is. By default the variable C(sky_controller).
        type: str
      managed_sky_pool:
        description: The pool's name. By default the variable C(sky_pool).
        type: str
  cancel:
    short_description: Cancel managed jobs
    description:
      - It calls M(skylaunch.cluster.sky_managed_cancel) on the controller, and registers C(managed_sky_result),
        with C(cancelled).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      managed_sky_controller:
        description: Where the jobs controller is. By default the variable C(sky_controller).
        type: str
      managed_sky_pool:
        description: The pool's name. By default the variable C(sky_pool).
        type: str
      managed_sky_job:
        description: The job's id, or a list of ids. By default the variable C(sky_job).
        type: raw
  pool_apply:
    short_description: Make, resize or update a pool
    description:
      - It calls M(skylaunch.cluster.sky_pool) on the controller, and registers C(managed_sky_result), with C(pool).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      managed_sky_controller:
        description: Where the jobs controller is. By default the variable C(sky_controller).
        type: str
      managed_sky_pool:
        description: The pool's name. By default the variable C(sky_pool).
        type: str
      managed_sky_workers:
        description: The pool's size. By default the variable C(sky_workers).
        type: int
  pool_down:
    short_description: Delete a pool's workers
    description:
      - It calls M(skylaunch.cluster.sky_pool) on the controller, and registers C(managed_sky_result), with C(changed).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      managed_sky_controller:
        description: Where the jobs controller is. By default the variable C(sky_controller).
        type: str
      managed_sky_pool:
        description: The pool's name. By default the variable C(sky_pool).
        type: str
  serve_up:
    short_description: Make or update a service
    description:
      - It calls M(skylaunch.cluster.sky_service) on the controller, and registers C(managed_sky_result), with
        C(service).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      managed_sky_controller:
        description: Where the jobs controller is. By default the variable C(sky_controller).
        type: str
      managed_sky_service:
        description: The service's name. By default the variable C(sky_service).
        type: str
  serve_status:
    short_description: List services and their replicas
    description:
      - It calls M(skylaunch.cluster.sky_service_info) on the controller, and registers C(managed_sky_result), with
        C(services).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      managed_sky_controller:
        description: Where the jobs controller is. By default the variable C(sky_controller).
        type: str
      managed_sky_service:
        description: The service's name. By default the variable C(sky_service).
        type: str
  serve_logs:
    short_description: Show a replica's, the balancer's or the controller's log
    description:
      - It calls M(skylaunch.cluster.sky_service_logs) on the controller, and registers C(managed_sky_result), with
        C(service).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      managed_sky_controller:
        description: Where the jobs controller is. By default the variable C(sky_controller).
        type: str
      managed_sky_service:
        description: The service's name. By default the variable C(sky_service).
        type: str
  serve_down:
    short_description: Delete a service's replicas and endpoint
    description:
      - It calls M(skylaunch.cluster.sky_service) on the controller, and registers C(managed_sky_result), with
        C(changed).
      - It also reads the C(sky_*) variables that the playbooks read.
    author: The Skylaunch maintainers
    options:
      managed_sky_controller:
        description: Where the jobs controller is. By default the variable C(sky_controller).
        type: str
      managed_sky_service:
        description: The service's name. By default the variable C(sky_service).
        type: str
