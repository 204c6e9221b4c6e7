---
# Each becomes the job template "Skylaunch VERB". `questions` are keys of skylaunch_questions.
skylaunch_job_templates:
  - verb: launch
    description: Bring a cluster up and run a task on it
    questions: [cluster, task, run, infra, gpus, cpus, memory, num_nodes, use_spot, git_url, git_ref, envs, secrets,
                max_hourly_cost, max_total_cost, idle_minutes, max_hours, idle_gpu_minutes, setup, detach, down, owner]
  - verb: exec
    description: Run a command or a task on a cluster that is up
    questions: [existing_cluster, task, run, envs, secrets, detach, idle_gpu_minutes, owner]
  - verb: status
    description: Show every cluster, or one
    questions: [any_cluster, owner]
  - verb: queue
    description: Show a cluster's jobs
    questions: [existing_cluster, owner]
  - verb: logs
    description: Follow a job's output to its end
    questions: [existing_cluster, job, tail, owner]
  - verb: cancel
    description: Cancel a cluster's job
    questions: [existing_cluster, job, place, owner]
  - verb: download
    description: Copy a cluster's files to a folder that AWX mounts into its jobs
    questions: [existing_cluster, paths, dest, owner]
  - verb: stop
    description: Stop a cluster and keep its disks
    questions: [existing_cluster, place, owner]
  - verb: start
    description: Start a stopped cluster
    questions: [existing_cluster, max_total_cost, owner]
  - verb: autostop
    description: Change when a cluster ends
    questions: [existing_cluster, idle_minutes, max_hours, max_total_cost, place, owner]
  - verb: down
    description: Delete all that a cluster owns
    questions: [existing_cluster, place, owner]
  - verb: costs
    description: Show what has run, and its cost
    questions: [since, until, group_by, report_file]
  - verb: metrics
    description: Show what a cluster's nodes use of their CPUs, memory, disks and GPUs
    questions: [existing_cluster, owner]
  - verb: volumes_apply
    description: Make or grow a named volume
    questions: [volume, volume_size, volume_place, owner]
  - verb: storage
    description: Show volumes, buckets and the disks of stopped clusters
    questions: []
  - verb: storage_delete
    description: Delete a volume, a bucket, or a stopped cluster with its disks
    questions: [storage, storage_place, owner]
  - verb: gpus
    description: Show the accelerators on offer
    questions: [gpus, infra]
  - verb: check
    description: Test each provider's credentials
    questions: []
  - verb: reap
    description: End expired clusters, and delete what was left without a cluster
    questions: []
  - verb: jobs_launch
    description: Run a managed job, which recovers from preemption
    questions: [task, run, infra, gpus, use_spot, git_url, git_ref, envs, secrets, max_hourly_cost, max_total_cost,
                idle_gpu_minutes, pool, detach, owner]
  - verb: jobs_queue
    description: Show managed jobs
    questions: [owner]
  - verb: jobs_logs
    description: Follow a managed job's output
    questions: [job, owner]
  - verb: jobs_cancel
    description: Cancel a managed job
    questions: [job, owner]
  - verb: pool_apply
    description: Make, resize or update a pool of workers for managed jobs
    questions: [named_pool, task, workers, infra, gpus, use_spot, envs, secrets, max_hourly_cost, owner]
  - verb: pool_down
    description: Delete a pool's workers
    questions: [named_pool, owner]
  - verb: serve_up
    description: Make or update a service, whose replicas stand behind one endpoint
    questions: [service, task, infra, gpus, use_spot, git_url, git_ref, envs, secrets, service_token, source_ranges,
                update_mode, service_cap, owner]
  - verb: serve_status
    description: Show every service, or one
    questions: [any_service, owner]
  - verb: serve_logs
    description: Show the log of a service's replica, balancer or controller
    questions: [service, replica, tail, owner]
  - verb: serve_down
    description: Delete a service's replicas and endpoint
    questions: [service, owner]
