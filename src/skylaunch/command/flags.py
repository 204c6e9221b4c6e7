"""The flag of every `sky_*` variable. A flag only passes text on: the engine checks it, as it does a playbook's."""

from __future__ import annotations

from typing import Any, NamedTuple


class Flag(NamedTuple):
    names: str  # its spellings; or, in capitals, the argument that stands for the variable
    metavar: str  # empty for a switch
    help: str
    many: bool = False  # may be repeated, and gives a list
    rare: bool = False  # listed apart in the help
    variable: str = ""  # where that is not the row's key
    value: Any = None  # what a switch sets, where that is not true


def _rare(names: str, metavar: str, text: str, **more: Any) -> Flag:
    return Flag(names, metavar, text, rare=True, **more)


FLAGS = {
    # The task
    "task": Flag("TASK", "", "A task file."),
    "run": Flag("COMMAND", "", "A command."),
    "infra": Flag("--infra", "PLACE", "local, inventory/GROUP, aws, gcp/us-central1, k8s/CONTEXT, ..."),
    "gpus": Flag("--gpus", "NAME[:COUNT]", "The accelerators of each node, such as A100:8."),
    "cpus": Flag("--cpus", "COUNT", "The CPUs of each node: 4, or 4+ for at least."),
    "memory": Flag("--memory", "GIB", "The memory of each node: 32, or 32+ for at least."),
    "num_nodes": Flag("--num-nodes", "COUNT", "How many nodes."),
    "use_spot": Flag("--use-spot/--no-use-spot", "", "Rent spot machines, or don't."),
    "instance_type": Flag("-t --instance-type", "TYPE", "The provider's type of machine."),
    "image_id": Flag("--image-id", "IMAGE", "A machine image, or docker:IMAGE for a container."),
    "disk_size": Flag("--disk-size", "GIB", "The size of each node's disk."),
    "disk_tier": _rare("--disk-tier", "TIER", "The disk's speed: low, medium, high, ultra or best."),
    "network_tier": _rare("--network-tier", "standard|best", "The network between the nodes."),
    "ports": Flag("--ports", "PORTS", "A port to open, or a range such as 8080-8081.", many=True),
    "cloud": _rare("--cloud", "PROVIDER", "The same as --infra.", variable="infra"),
    "envs": Flag("--env", "NAME[=VALUE]", "A variable for the job. A bare name takes your shell's value.", many=True),
    "secrets": Flag("--secret", "NAME[=VALUE]", "Like --env, and hidden in all output.", many=True),
    "env_file": Flag("--env-file", "FILE", "A dotenv file of variables."),
    "workdir": Flag("--workdir", "FOLDER", "The folder to send, in which the job runs."),
    "git_url": _rare("--git-url", "URL", "A git repository as the workdir."),
    "git_ref": _rare("--git-ref", "REF", "Its branch, tag or commit."),
    "roles": _rare("--role", "ROLE", "An Ansible role to apply to every node before setup.", many=True),
    "task_id": _rare("--task-id", "TEXT", "The value of SKYPILOT_TASK_ID."),
    # The cluster
    "cluster": Flag("-c --cluster", "NAME", "The cluster. By default the task's name, its file's stem, or sky."),
    "matching": Flag("CLUSTERS", "", "Names of clusters, or patterns such as 'sweep-*'."),
    "all_clusters": Flag("-a --all", "", "Every cluster of yours, but for those of managed jobs."),
    "owner": _rare("--owner", "NAME", "Whose cluster it is. By default your login name."),
    "providers": _rare("--providers", "NAME,...", "The providers to use. By default those with credentials."),
    "config": _rare("--config", "KEY=VALUE|FILE", "Provider settings, such as gcp.project_id=mine.", many=True),
    "ssh_key": _rare("--ssh-key", "FILE", "A private key to log in with. By default one is made."),
    "down": Flag("--down/--no-down", "", "Delete the cluster when its jobs end."),
    "idle_minutes": Flag("-i --idle-minutes-to-autostop", "MINUTES", "Stop when idle for so long. -1 is never."),
    "wait_for": _rare("--wait-for", "WHAT", "What counts as busy: jobs_and_ssh, jobs or none."),
    "max_hours": Flag("--max-hours", "HOURS", "End the cluster after so long, busy or not. -1 is never."),
    "idle_gpu_minutes": Flag("--idle-gpu-minutes", "MINUTES", "Cancel the job once its GPUs are unused for so long."),
    "max_total_cost": Flag("--max-total-cost", "DOLLARS", "A budget: end the machines when it is spent. -1 is none."),
    "watchdog_minutes": _rare("--watchdog-minutes", "MINUTES", "How long a machine lives with nothing minding it."),
    "timer_minutes": Flag("--timer-minutes", "MINUTES", "Also have cron run reap this often. -1 removes the timer."),
    "stopped_age": Flag("--stopped-age", "DAYS", "Also delete clusters that have been stopped for so long."),
    # The plan
    "max_hourly_cost": Flag("--max-hourly-cost", "DOLLARS", "Take no offer above this, for all nodes together."),
    "minimize": _rare("--minimize", "cost|time", "What the plan keeps low."),
    "catalog_dir": _rare("--catalog-dir", "FOLDER", "Price files to use, as PROVIDER/vms.csv."),
    "catalog_mirror": _rare("--catalog-mirror", "URL", "Where to download price files."),
    "deep": Flag("--deep", "", "Also try what a launch would need, without renting anything."),
    "retry_for": _rare("--retry-for", "TIME", "When every place has failed, go on trying for so long, such as 2h."),
    "retry_until_up": Flag("-r --retry-until-up", "", "The same as --retry-for 7d.", variable="retry_for", value="7d"),
    # Jobs
    "setup": _rare("--setup", "auto|always|never", "When setup runs. By default when its inputs have changed."),
    "no_setup": _rare("--no-setup", "", "The same as --setup never.", variable="setup", value="never"),
    "detach": Flag("-d --detach-run", "", "Return once the job is queued."),
    "job": Flag("JOB", "", "A job's id or name."),
    "job_name": Flag("-n --name", "NAME", "The job's name. By default the task's."),
    "limit": Flag("--limit", "COUNT", "List so many jobs besides the unfinished ones. 0 lists all."),
    "all": Flag("-a --all", "", "All of them."),
    "follow": Flag("--follow/--no-follow", "", "Go on until the job ends, as by default; or return at once."),
    "tail": Flag("--tail", "LINES", "Begin with so many last lines."),
    "log_limit": _rare("--log-limit", "BYTES", "How much output to show. The copy on this machine is whole."),
    "log_bucket": _rare("--log-bucket", "URL", "A bucket that gets the job's logs."),
    "paths": Flag("PATH", "", "What to download."),
    "dest": Flag("--dest", "FOLDER", "Where to put it."),
    "result_file": _rare("--result-file", "FILE", "Also write the result here, as JSON."),
    # Managed jobs
    "pool": Flag("-p --pool", "NAME", "A pool of warm workers."),
    "workers": Flag("--workers", "COUNT", "The pool's size."),
    "priority": _rare("--priority", "NUMBER", "Higher goes first."),
    "num_jobs": Flag("--num-jobs", "COUNT", "Submit so many copies."),
    "controller": _rare("--controller-infra", "PLACE", "Where the jobs controller is."),
    "forward_credentials": _rare("--forward-credentials", "", "Give the jobs controller this machine's credentials."),
    # The history of costs
    "ledger": _rare("--ledger", "URL", "A folder in a bucket that holds a shared history of costs."),
    "since": Flag("--since", "DATE|AGE", "Where the period starts: 2026-01-31, 7d or all. By default 30d."),
    "days": Flag("--days", "DAYS", "The same as --since with so many days.", variable="since"),
    "until": Flag("--until", "DATE|AGE", "Where it ends, that day included. By default now."),
    "group_by": Flag("--group-by", "WHAT", "Totals by owner, provider, name, kind or label:NAME."),
    "report_file": Flag("--report-file", "FILE", "Also write a .csv file, or an .html page with a chart.", many=True),
    # Services
    "service": Flag("-n --service-name", "NAME", "The service. By default the task's name, or its file's stem."),
    "service_token": Flag("--token-file", "FILE", "Holds the bearer token that requests must carry. none removes it."),
    "source_ranges": Flag("--source-ranges", "RANGE,...", "Who may connect to the endpoint, such as 203.0.113.0/24."),
    "update_mode": Flag("--mode", "rolling|blue_green", "Move traffic replica by replica, or once all are ready."),
    "replica": Flag("REPLICA", "", "A replica's id."),
    # Storage
    "volume": Flag("FILE", "", "A volume file."),
    "volume_size": Flag("--size", "GIB", "The volume's size: 100, or with a unit such as 2TB."),
    "storage": Flag("NAME", "", "A volume, a bucket's URL, or cluster:NAME."),
    # The nodes
    "apt_mirrors": _rare("--apt-mirrors", "URL,...", "Mirrors to fall back on."),
    "apt_timeout": _rare("--apt-timeout", "SECONDS", "The silence after which a mirror has failed."),
    "package_index": _rare("--package-index", "URL", "A Python package index for the nodes."),
    "proxy": _rare("--proxy", "URL", "An HTTP proxy for the nodes."),
    "wheel_dir": _rare("--wheel-dir", "FOLDER", "Wheels on the nodes, in place of an index."),
    "python_mirror": _rare("--python-mirror", "URL", "Where nodes download Python."),
    "conda_installer": _rare("--conda-installer", "URL", "Where nodes download conda."),
    "check_gpus": _rare("--check-gpus/--no-check-gpus", "", "Check that a job sees the GPUs, as by default."),
    "nvidia_mirror": _rare("--nvidia-mirror", "URL", "A mirror of NVIDIA's repository."),
    "ray_options": _rare("--ray-options", "WORDS", "More options for `ray start`."),
    "skylet_port": _rare("--skylet-port", "PORT", "Also serve the skylet on this loopback port."),
}

# Sets of rows that verbs share. Every verb takes the first.
COMMON = ("owner", "providers", "config", "ssh_key", "ledger", "result_file")
RESOURCES = (
    *("infra", "cloud", "gpus", "cpus", "memory", "num_nodes", "use_spot", "max_hourly_cost"),
    *("instance_type", "image_id", "disk_size", "disk_tier", "network_tier", "ports"),
)
INPUTS = ("envs", "secrets", "env_file", "workdir", "git_url", "git_ref")
PRICES = ("catalog_dir", "catalog_mirror")
PLAN = ("minimize", "retry_until_up", "retry_for", *PRICES)
LIFETIME = ("idle_minutes", "down", "max_hours", "max_total_cost", "wait_for", "watchdog_minutes")
JOB = ("detach", "idle_gpu_minutes", "task_id", "log_limit", "log_bucket")
SITE = (
    *("apt_mirrors", "apt_timeout", "package_index", "proxy", "wheel_dir", "python_mirror", "conda_installer"),
    *("check_gpus", "nvidia_mirror", "ray_options", "skylet_port"),
)


def changed(key: str, **fields: Any) -> Flag:
    """A row with other spellings or help, for one verb."""
    return FLAGS[key]._replace(**{"variable": FLAGS[key].variable or key, **fields})
