---
# Numbers are asked for as text, and no question has a default: a blank answer leaves the task file's value in force.
skylaunch_questions:
  cluster:
    variable: sky_cluster
    question_name: Cluster
    question_description: By default the task's name.
    type: text
    max: 1024
    required: false
  existing_cluster:
    variable: sky_cluster
    question_name: Cluster
    question_description: The cluster's name.
    type: text
    max: 1024
    required: true
  any_cluster:
    variable: sky_cluster
    question_name: Cluster
    question_description: Leave it blank for all.
    type: text
    max: 1024
    required: false
  owner:
    variable: sky_owner
    question_name: Owner
    question_description: By default you. A team may share one.
    type: text
    max: 1024
    required: false
  task:
    variable: sky_task
    question_name: Task
    question_description: A task file's path in the project, or the task as YAML.
    type: textarea
    max: 65536
    required: false
  run:
    variable: sky_run
    question_name: Command
    question_description: Replaces the task's run. It is enough on its own.
    type: textarea
    max: 65536
    required: false
  infra:
    variable: sky_infra
    question_name: Place
    question_description: Such as gcp, aws/us-east-1 or k8s. By default the cheapest.
    type: text
    max: 1024
    required: false
  place:
    variable: sky_infra
    question_name: Place
    question_description: Where the cluster is, such as aws/us-east-1. Needed only if two have this name.
    type: text
    max: 1024
    required: false
  gpus:
    variable: sky_gpus
    question_name: GPUs for each node
    question_description: Such as A100:8.
    type: text
    max: 1024
    required: false
  cpus:
    variable: sky_cpus
    question_name: CPUs for each node
    question_description: Such as 8, or 8+ for at least that.
    type: text
    max: 1024
    required: false
  memory:
    variable: sky_memory
    question_name: Memory for each node
    question_description: In GiB, such as 32+.
    type: text
    max: 1024
    required: false
  num_nodes:
    variable: sky_num_nodes
    question_name: Nodes
    question_description: By default the task's number, or 1.
    type: text
    max: 1024
    required: false
  use_spot:
    variable: sky_use_spot
    question_name: Use spot machines
    question_description: They are cheaper, and may be taken away.
    type: multiplechoice
    choices: ["yes", "no"]
    required: false
  git_url:
    variable: sky_git_url
    question_name: Code
    question_description: A git URL, which becomes the workdir.
    type: text
    max: 1024
    required: false
  git_ref:
    variable: sky_git_ref
    question_name: Branch, tag or commit
    question_description: By default the repository's own default.
    type: text
    max: 1024
    required: false
  envs:
    variable: sky_envs
    question_name: Environment
    question_description: YAML, with one NAME and value on each line.
    type: textarea
    max: 65536
    required: false
  secrets:
    variable: sky_secrets
    question_name: Secrets
    question_description: YAML on one line, with the names and values inside one pair of braces.
    type: password
    max: 65536
    required: false
  max_hourly_cost:
    variable: sky_max_hourly_cost
    question_name: Price cap
    question_description: US dollars an hour, for all nodes together.
    type: text
    max: 1024
    required: false
  idle_minutes:
    variable: sky_idle_minutes
    question_name: Idle minutes
    question_description: The cluster stops after this long without work. -1 turns that off.
    type: text
    max: 1024
    required: false
  max_hours:
    variable: sky_max_hours
    question_name: Lifetime in hours
    question_description: The cluster ends then, even during a job. -1 turns that off.
    type: text
    max: 1024
    required: false
  max_total_cost:
    variable: sky_max_total_cost
    question_name: Budget in dollars
    question_description: The machines end when it is spent, even during a job. -1 removes it.
    type: text
    max: 1024
    required: false
  since:
    variable: sky_since
    question_name: From
    question_description: A date such as 2026-01-31, an age such as 7d, or all. By default 30 days.
    type: text
    max: 1024
    required: false
  until:
    variable: sky_until
    question_name: To
    question_description: The last day. By default today.
    type: text
    max: 1024
    required: false
  group_by:
    variable: sky_group_by
    question_name: Totals by
    question_description: One of owner, provider, name, kind and label:NAME.
    type: text
    max: 1024
    required: false
  report_file:
    variable: sky_report_file
    question_name: Report file
    question_description: A .csv or .html file, in a folder that AWX mounts into its jobs.
    type: text
    max: 1024
    required: false
  idle_gpu_minutes:
    variable: sky_idle_gpu_minutes
    question_name: Idle GPU minutes
    question_description: The job is cancelled once all of its GPUs have been unused for this long. By default never.
    type: text
    max: 1024
    required: false
  volume:
    variable: sky_volume
    question_name: Volume
    question_description: Its name, a volume file's path in the project, or the same as YAML.
    type: textarea
    max: 65536
    required: true
  volume_size:
    variable: sky_volume_size
    question_name: Size
    question_description: In GiB. By default the file's. A volume can grow, and can't shrink.
    type: text
    max: 1024
    required: false
  volume_place:
    variable: sky_infra
    question_name: Place
    question_description: Such as aws/us-east-1/us-east-1a or k8s. By default the file's, or where the volume is.
    type: text
    max: 1024
    required: false
  storage:
    variable: sky_storage
    question_name: What to delete
    question_description: A volume's name, a bucket's URL or cluster:NAME, as the storage template lists it.
    type: text
    max: 1024
    required: true
  storage_place:
    variable: sky_infra
    question_name: Place
    question_description: Where it is, such as aws/us-east-1. Needed only if two have this name.
    type: text
    max: 1024
    required: false
  setup:
    variable: sky_setup
    question_name: Setup
    question_description: When the task's setup runs. By default when its text, variables or files have changed.
    type: multiplechoice
    choices: [auto, always, never]
    required: false
  detach:
    variable: sky_detach
    question_name: Detach
    question_description: Return once the job is queued. Choose it for a job of more than a few hours.
    type: multiplechoice
    choices: ["yes", "no"]
    required: false
  down:
    variable: sky_down
    question_name: Delete afterwards
    question_description: Delete the cluster when its jobs end, even if this AWX job is cancelled.
    type: multiplechoice
    choices: ["yes", "no"]
    required: false
  job:
    variable: sky_job
    question_name: Job
    question_description: Its id. By default the latest.
    type: text
    max: 1024
    required: false
  tail:
    variable: sky_tail
    question_name: Last lines
    question_description: Begin with this many lines. By default the whole log.
    type: text
    max: 1024
    required: false
  paths:
    variable: sky_paths
    question_name: Paths
    question_description: Separated by commas, and relative to the workdir. By default the job's logs.
    type: text
    max: 1024
    required: false
  dest:
    variable: sky_dest
    question_name: Destination
    question_description: A folder among AWX's paths to expose to isolated jobs. Any other is gone when the job ends.
    type: text
    max: 1024
    required: true
  pool:
    variable: sky_pool
    question_name: Pool
    question_description: The job runs on a worker of this pool. By default it gets a cluster of its own.
    type: text
    max: 1024
    required: false
  service:
    variable: sky_service
    question_name: Service
    question_description: The service's name.
    type: text
    max: 1024
    required: true
  any_service:
    variable: sky_service
    question_name: Service
    question_description: Leave it blank for all.
    type: text
    max: 1024
    required: false
  service_token:
    variable: sky_service_token
    question_name: Token
    question_description: The bearer token that requests must carry. A blank keeps the service's, and none removes it.
    type: password
    max: 4096
    required: false
  source_ranges:
    variable: sky_source_ranges
    question_name: Who may connect
    question_description: Such as 203.0.113.0/24, separated by commas. A blank keeps the service's.
    type: text
    max: 1024
    required: false
  update_mode:
    variable: sky_update_mode
    question_name: Update mode
    question_description: rolling, as by default, or blue_green.
    type: text
    max: 1024
    required: false
  service_cap:
    variable: sky_max_hourly_cost
    question_name: Price cap
    question_description: US dollars an hour, for all replicas together.
    type: text
    max: 1024
    required: false
  replica:
    variable: sky_replica
    question_name: Replica
    question_description: Its id, balancer or controller. By default the newest replica.
    type: text
    max: 1024
    required: false
  named_pool:
    variable: sky_pool
    question_name: Pool
    question_description: The pool's name.
    type: text
    max: 1024
    required: true
  workers:
    variable: sky_workers
    question_name: Workers
    question_description: By default the task's pool.workers.
    type: text
    max: 1024
    required: false
