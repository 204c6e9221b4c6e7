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
    type: raw
    aliases:
    - name
  owner:
    description:
    - Whose cluster it is. By default C(awx_user_name), else the login name.
    - When it is not given, the variable C(sky_owner) is used.
    type: raw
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
    type: raw
  providers:
    description:
    - The providers to use, as a list or with commas. By default those whose credentials are present.
    - When it is not given, the variable C(sky_providers) is used.
    type: raw
  config:
    description:
    - Provider settings, in the shape of a task's C(config) section.
    - When it is not given, the variable C(sky_config) is used.
    type: raw
  ssh_key:
    description:
    - The path of the private SSH key to log in with. By default one is made.
    - When it is not given, the variable C(sky_ssh_key) is used.
    type: raw
"""

    TASK = r"""
options:
  run:
    description:
    - A command that replaces the task's C(run).
    - When it is not given, the variable C(sky_run) is used.
    type: raw
  gpus:
    description:
    - Accelerators, such as V(A100:8).
    - When it is not given, the variable C(sky_gpus) is used.
    type: raw
  cpus:
    description:
    - CPUs for each node, such as V(8) or V(8+).
    - When it is not given, the variable C(sky_cpus) is used.
    type: raw
  memory:
    description:
    - Memory for each node in GiB, such as V(32), V(32+) or V(4x).
    - When it is not given, the variable C(sky_memory) is used.
    type: raw
  num_nodes:
    description:
    - The number of nodes.
    - When it is not given, the variable C(sky_num_nodes) is used.
    type: raw
  use_spot:
    description:
    - Whether to rent spot machines.
    - When it is not given, the variable C(sky_use_spot) is used.
    type: raw
  max_hourly_cost:
    description:
    - The most US dollars that all nodes together may cost for an hour.
    - When it is not given, the variable C(sky_max_hourly_cost) is used.
    type: raw
  envs:
    description:
    - Environment variables for the job, as a mapping or YAML text.
    - When it is not given, the variable C(sky_envs) is used.
    type: raw
  secrets:
    description:
    - Secret environment variables. One with no value is taken from the controller's environment.
    - When it is not given, the variable C(sky_secrets) is used.
    type: raw
  env_file:
    description:
    - A dotenv file with values for the job's variables and secrets.
    - When it is not given, the variable C(sky_env_file) is used.
    type: raw
  workdir:
    description:
    - A local folder that replaces the task's workdir.
    - When it is not given, the variable C(sky_workdir) is used.
    type: raw
  git_url:
    description:
    - A git repository that replaces the task's workdir.
    - When it is not given, the variable C(sky_git_url) is used.
    type: raw
  git_ref:
    description:
    - The branch, tag or commit of a git workdir.
    - When it is not given, the variable C(sky_git_ref) is used.
    type: raw
"""

    ALL = r"""
options:
  all:
    description:
    - Whether all jobs are meant.
    - When it is not given, the variable C(sky_all) is used.
    type: raw
"""

    CATALOG_DIR = r"""
options:
  catalog_dir:
    description:
    - A folder of price files to use, laid out as C(PROVIDER/vms.csv).
    - When it is not given, the variable C(sky_catalog_dir) is used.
    type: raw
"""

    CATALOG_MIRROR = r"""
options:
  catalog_mirror:
    description:
    - The URL to download price files from.
    - When it is not given, the variable C(sky_catalog_mirror) is used.
    type: raw
"""

    CONTROLLER = r"""
options:
  controller:
    description:
    - Where the jobs controller is, or is to be made, in the form of O(infra). By default where the job first runs.
    - When it is not given, the variable C(sky_controller) is used.
    type: raw
"""

    DETACH = r"""
options:
  detach:
    description:
    - Whether to return once the job is queued.
    - When it is not given, the variable C(sky_detach) is used.
    type: raw
"""

    DOWN = r"""
options:
  down:
    description:
    - Whether to delete the cluster, rather than stop it, when its jobs have ended.
    - When it is not given, the variable C(sky_down) is used.
    type: raw
"""

    FOLLOW = r"""
options:
  follow:
    description:
    - Whether to follow the log until the job ends. The default is V(true).
    - When it is not given, the variable C(sky_follow) is used.
    type: raw
"""

    FORWARD_CREDENTIALS = r"""
options:
  forward_credentials:
    description:
    - Whether to copy your credentials for other providers to the jobs controller.
    - When it is not given, the variable C(sky_forward_credentials) is used.
    type: raw
"""

    IDLE_MINUTES = r"""
options:
  idle_minutes:
    description:
    - How long the cluster may be idle before it stops. V(-1) turns the rule off.
    - When it is not given, the variable C(sky_idle_minutes) is used.
    type: raw
"""

    JOB = r"""
options:
  job:
    description:
    - A job's id. By default the latest job.
    - When it is not given, the variable C(sky_job) is used.
    type: raw
"""

    LOG_LIMIT = r"""
options:
  log_limit:
    description:
    - How many bytes of a job's output to show. The copy on the controller is always whole.
    - When it is not given, the variable C(sky_log_limit) is used.
    type: raw
"""

    MAX_HOURS = r"""
options:
  max_hours:
    description:
    - The hard lifetime in hours. V(-1) turns it off.
    - When it is not given, the variable C(sky_max_hours) is used.
    type: raw
"""

    MINIMIZE = r"""
options:
  minimize:
    description:
    - V(cost), which is the default, or V(time).
    - When it is not given, the variable C(sky_minimize) is used.
    type: raw
"""

    POOL = r"""
options:
  pool:
    description:
    - A pool's name.
    - When it is not given, the variable C(sky_pool) is used.
    type: raw
"""

    RETRY_FOR = r"""
options:
  retry_for:
    description:
    - How long to go on trying when every place has failed, in minutes or as V(2h).
    - When it is not given, the variable C(sky_retry_for) is used.
    type: raw
"""

    TAIL = r"""
options:
  tail:
    description:
    - Begin with this many of the last lines.
    - When it is not given, the variable C(sky_tail) is used.
    type: raw
"""
