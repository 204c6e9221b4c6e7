"""Options that our controller-side modules share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
notes:
- It runs on the controller, whatever the play's host. Use it in a play on C(localhost).
- The task's C(environment) is honoured, and credentials there outrank those of the shell.
attributes:
  check_mode:
    description: Can run with C(--check) and say what would change.
    support: full
  diff_mode:
    description: Returns what changed when run with C(--diff).
    support: full
"""

    CLUSTER = r"""
options:
  cluster:
    description:
    - The cluster's name. By default the task's name, else the stem of its file, else V(sky). An empty one is an error.
    - When it is not given, the variable C(sky_cluster) is used.
    type: str
    aliases:
    - name
  ledger:
    description:
    - A folder in a bucket, such as V(s3://team/ledger), in which controllers share their history of costs.
    - When it is not given, the variable C(sky_ledger) is used.
    type: str
    version_added: 0.2.0
  owner:
    description:
    - Whose cluster it is. By default C(awx_user_name), else the login name.
    - When it is not given, the variable C(sky_owner) is used.
    type: str
  task:
    description:
    - A task file's path, relative to where the command was typed; or the task as a mapping or YAML text.
    - When it is not given, the variable C(sky_task) is used.
    type: raw
  infra:
    description:
    - Where to run, such as V(local), V(inventory/GROUP), V(gcp), V(aws/us-east-1) or V(k8s/CONTEXT).
    - A cluster that is elsewhere is never stopped or deleted.
    - When it is not given, the variable C(sky_infra) is used.
    type: str
  providers:
    description:
    - The providers to use, as a list or with commas. By default those whose credentials are present.
    - When it is not given, the variable C(sky_providers) is used.
    type: list
    elements: str
  config:
    description:
    - Provider settings, in the shape of a task's C(config) section.
    - When it is not given, the variable C(sky_config) is used.
    type: dict
  ssh_key:
    description:
    - The path of the private SSH key to log in with. By default one is made.
    - When it is not given, the variable C(sky_ssh_key) is used.
    type: path
"""

    TASK = r"""
options:
  run:
    description:
    - A command that replaces the task's C(run).
    - When it is not given, the variable C(sky_run) is used.
    type: str
  gpus:
    description:
    - Accelerators, such as V(A100:8).
    - When it is not given, the variable C(sky_gpus) is used.
    type: raw
  cpus:
    description:
    - CPUs for each node, such as V(8) or V(8+).
    - When it is not given, the variable C(sky_cpus) is used.
    type: str
  memory:
    description:
    - Memory for each node in GiB, such as V(32), V(32+) or V(4x).
    - When it is not given, the variable C(sky_memory) is used.
    type: str
  num_nodes:
    description:
    - The number of nodes.
    - When it is not given, the variable C(sky_num_nodes) is used.
    type: int
  use_spot:
    description:
    - Whether to rent spot machines.
    - When it is not given, the variable C(sky_use_spot) is used.
    type: bool
  max_hourly_cost:
    description:
    - The most US dollars that all nodes together may cost for an hour.
    - When it is not given, the variable C(sky_max_hourly_cost) is used.
    type: float
  envs:
    description:
    - Environment variables for the job, as a mapping or YAML text.
    - When it is not given, the variable C(sky_envs) is used.
    type: dict
  secrets:
    description:
    - Secret environment variables. One with no value is taken from the controller's environment.
    - When it is not given, the variable C(sky_secrets) is used.
    type: dict
  env_file:
    description:
    - A dotenv file with values for the job's variables and secrets.
    - When it is not given, the variable C(sky_env_file) is used.
    type: path
  workdir:
    description:
    - A local folder that replaces the task's workdir.
    - When it is not given, the variable C(sky_workdir) is used.
    type: raw
  git_url:
    description:
    - A git repository that replaces the task's workdir.
    - When it is not given, the variable C(sky_git_url) is used.
    type: str
  git_ref:
    description:
    - The branch, tag or commit of a git workdir.
    - When it is not given, the variable C(sky_git_ref) is used.
    type: str
"""

    ALL = r"""
options:
  all:
    description:
    - Whether all jobs are meant.
    - When it is not given, the variable C(sky_all) is used.
    type: bool
"""

    CATALOG_DIR = r"""
options:
  catalog_dir:
    description:
    - A folder of price files to use, laid out as C(PROVIDER/vms.csv).
    - When it is not given, the variable C(sky_catalog_dir) is used.
    type: path
"""

    CATALOG_MIRROR = r"""
options:
  catalog_mirror:
    description:
    - The URL to download price files from.
    - When it is not given, the variable C(sky_catalog_mirror) is used.
    type: str
"""

    CONTROLLER = r"""
options:
  controller:
    description:
    - Where the jobs controller is, or is to be made, in the form of O(infra). By default where the job first runs.
    - When it is not given, the variable C(sky_controller) is used.
    type: str
"""

    DEEP = r"""
options:
  deep:
    description:
    - Whether to try what a launch would need, such as its image and its quota. Nothing is rented.
    - When it is not given, the variable C(sky_deep) is used.
    type: bool
    version_added: 0.2.0
"""

    DETACH = r"""
options:
  detach:
    description:
    - Whether to return once the job is queued.
    - When it is not given, the variable C(sky_detach) is used.
    type: bool
"""

    DOWN = r"""
options:
  down:
    description:
    - Whether to delete the cluster, rather than stop it, when its jobs have ended.
    - When it is not given, the variable C(sky_down) is used.
    type: bool
"""

    FOLLOW = r"""
options:
  follow:
    description:
    - Whether to follow the log until the job ends. The default is V(true).
    - When it is not given, the variable C(sky_follow) is used.
    type: bool
"""

    FORWARD_CREDENTIALS = r"""
options:
  forward_credentials:
    description:
    - Whether to copy your credentials for other providers to the jobs controller.
    - When it is not given, the variable C(sky_forward_credentials) is used.
    type: bool
"""

    IDLE_GPU_MINUTES = r"""
options:
  idle_gpu_minutes:
    description:
    - Cancel the job once all of its GPUs have been unused for this many minutes. By default, and with V(-1), never.
    - When it is not given, the variable C(sky_idle_gpu_minutes) is used.
    type: float
    version_added: 0.2.0
"""

    IDLE_MINUTES = r"""
options:
  idle_minutes:
    description:
    - How long the cluster may be idle before it stops. V(-1) turns the rule off.
    - When it is not given, the variable C(sky_idle_minutes) is used.
    type: int
"""

    JOB = r"""
options:
  job:
    description:
    - A job's id or name. By default the latest job.
    - When it is not given, the variable C(sky_job) is used.
    type: list
    elements: raw
"""

    JOB_NAME = r"""
options:
  job_name:
    description:
    - The job's name. By default the task's.
    - When it is not given, the variable C(sky_job_name) is used.
    type: str
    version_added: 0.2.0
"""

    LIMIT = r"""
options:
  limit:
    description:
    - How many jobs to list besides the unfinished ones. By default all are returned and 200 shown. V(0) shows all.
    - When it is not given, the variable C(sky_limit) is used.
    type: int
    version_added: 0.2.0
"""

    MATCHING = r"""
options:
  matching:
    description:
    - Names of clusters, and patterns such as V(sweep-*).
    - When it is not given, the variable C(sky_matching) is used.
    type: list
    elements: str
    version_added: 0.2.0
"""

    ALL_CLUSTERS = r"""
options:
  all_clusters:
    description:
    - Whether to stop or delete every cluster of the owner's, but for those of managed jobs.
    - When it is not given, the variable C(sky_all_clusters) is used.
    type: bool
    version_added: 0.2.0
"""

    LOG_LIMIT = r"""
options:
  log_limit:
    description:
    - How many bytes of a job's output to show. The copy on the controller is always whole.
    - When it is not given, the variable C(sky_log_limit) is used.
    type: int
"""

    MAX_HOURS = r"""
options:
  max_hours:
    description:
    - The hard lifetime in hours. V(-1) turns it off.
    - When it is not given, the variable C(sky_max_hours) is used.
    type: float
  max_total_cost:
    description:
    - A budget in US dollars, which counts across stops, starts, resizing and recoveries. V(-1) removes it.
    - When it is not given, the variable C(sky_max_total_cost) is used.
    type: float
    version_added: 0.2.0
"""

    MINIMIZE = r"""
options:
  minimize:
    description:
    - V(cost), which is the default, or V(time).
    - When it is not given, the variable C(sky_minimize) is used.
    type: str
"""

    POOL = r"""
options:
  pool:
    description:
    - A pool's name.
    - When it is not given, the variable C(sky_pool) is used.
    type: str
"""

    RETRY_FOR = r"""
options:
  retry_for:
    description:
    - How long to go on trying when every place has failed, in minutes or as V(2h).
    - When it is not given, the variable C(sky_retry_for) is used.
    type: str
"""

    TAIL = r"""
options:
  tail:
    description:
    - Begin with this many of the last lines.
    - When it is not given, the variable C(sky_tail) is used.
    type: int
"""

    RESOURCES = r"""
options:
  cloud:
    description:
    - The provider. O(infra) says the same, and the region and the zone too.
    - It takes the place of that key of the task's C(resources).
    type: str
    version_added: 0.2.0
  region:
    description:
    - The region, with O(cloud).
    - It takes the place of that key of the task's C(resources).
    type: str
    version_added: 0.2.0
  zone:
    description:
    - The zone, with O(cloud).
    - It takes the place of that key of the task's C(resources).
    type: str
    version_added: 0.2.0
  instance_type:
    description:
    - The provider's name for the kind of machine.
    - It takes the place of that key of the task's C(resources).
    type: str
    version_added: 0.2.0
  disk_tier:
    description:
    - V(low), V(medium), V(high), V(ultra) or V(best).
    - It takes the place of that key of the task's C(resources).
    type: str
    version_added: 0.2.0
  network_tier:
    description:
    - V(standard) or V(best).
    - It takes the place of that key of the task's C(resources).
    type: str
    version_added: 0.2.0
  accelerators:
    description:
    - 'As O(gpus): a text such as V(A100:8), or a list or a mapping of alternatives.'
    - It takes the place of that key of the task's C(resources).
    type: raw
    version_added: 0.2.0
  image_id:
    description:
    - The provider's image, V(docker:IMAGE), or a mapping from regions to images.
    - It takes the place of that key of the task's C(resources).
    type: raw
    version_added: 0.2.0
  autostop:
    description:
    - The idle rule, as minutes or a mapping.
    - It takes the place of that key of the task's C(resources).
    type: raw
    version_added: 0.2.0
  job_recovery:
    description:
    - How a managed job recovers, as a strategy's name or a mapping.
    - It takes the place of that key of the task's C(resources).
    type: raw
    version_added: 0.2.0
  labels:
    description:
    - Labels for the machines. Those that an earlier run set and this one leaves out are removed.
    - It takes the place of that key of the task's C(resources).
    type: dict
    version_added: 0.2.0
  accelerator_args:
    description:
    - Settings of a TPU.
    - It takes the place of that key of the task's C(resources).
    type: dict
    version_added: 0.2.0
  any_of:
    description:
    - Alternatives, each with keys of C(resources). The cheapest comes first.
    - It takes the place of that key of the task's C(resources).
    type: list
    elements: dict
    version_added: 0.2.0
  ordered:
    description:
    - Alternatives, each with keys of C(resources), in the order of trial.
    - It takes the place of that key of the task's C(resources).
    type: list
    elements: dict
    version_added: 0.2.0
  volumes:
    description:
    - Disks to attach.
    - It takes the place of that key of the task's C(resources).
    type: list
    elements: dict
    version_added: 0.2.0
  disk_size:
    description:
    - The boot disk's size, in GiB or with a unit, as in V(500) or V(1TB).
    - It takes the place of that key of the task's C(resources).
    type: str
    version_added: 0.2.0
  ports:
    description:
    - TCP ports and ranges to open. M(skylaunch.cluster.sky_instances) closes the others, unless it is given a plan.
    - It takes the place of that key of the task's C(resources).
    type: list
    elements: str
    version_added: 0.2.0
  priority:
    description:
    - A managed job's priority.
    - It takes the place of that key of the task's C(resources).
    type: int
    version_added: 0.2.0
"""

    WATCHDOG_MINUTES = r"""
options:
  watchdog_minutes:
    description:
    - After how many minutes without a skylet or a run of this module a rented machine ends itself. By default 60. At
      least 5, or V(-1) for never.
    - When it is not given, the variable C(sky_watchdog_minutes) is used.
    type: int
"""

    PLAN = r"""
options:
  plan:
    description:
    - 'What an earlier task returned as C(plan): M(skylaunch.cluster.sky_plan) or M(skylaunch.cluster.sky_network).'
    - It names the cluster, and spares looking for it again.
    type: dict
    version_added: 0.2.0
"""

    MACHINES = r"""
options:
  machines:
    description:
    - 'What an earlier task returned as C(machines): M(skylaunch.cluster.sky_instances).'
    - It names the cluster, and spares looking for it again.
    type: dict
    version_added: 0.2.0
"""

    NODES = r"""
options:
  nodes:
    description:
    - 'What an earlier task returned as C(nodes): M(skylaunch.cluster.sky_packages) or M(skylaunch.cluster.sky_runtime)
      or M(skylaunch.cluster.sky_files), or M(skylaunch.cluster.sky_plan) for an C(exec).'
    - It names the cluster, and spares looking for it again.
    type: dict
    version_added: 0.2.0
"""

    RETURN_OUTPUT = r"""
options:
  return_output:
    description: Whether the result holds RV(stdout) and RV(stdout_lines). The output is printed either way.
    type: bool
    default: true
    version_added: 0.2.0
"""

    APT_TIMEOUT = r"""
options:
  apt_timeout:
    description:
    - The seconds that apt may be silent before the next mirror is tried.
    - When it is not given, the variable C(sky_apt_timeout) is used.
    type: int
"""
