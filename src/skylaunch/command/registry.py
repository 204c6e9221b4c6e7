"""Every verb. `--help` reads only this table, and a verb's file is imported only when it is used."""

from __future__ import annotations

# The verb's words: (`FILE:FUNCTION` under verbs/, or None for a group of verbs; its line in the help)
VERBS: dict[str, tuple[str | None, str]] = {
    "launch": ("running:launch", "Create a cluster or bring it up to date, and run a task."),
    "exec": ("running:execute", "Run a task or a command on a cluster that is up."),
    "ssh": ("ssh:ssh", "Open a shell on a cluster, or run a command there."),
    "status": ("overview:status", "List clusters."),
    "queue": ("cluster_jobs:queue", "List a cluster's jobs."),
    "logs": ("cluster_jobs:logs", "Show a job's log."),
    "cancel": ("cluster_jobs:cancel", "Cancel jobs."),
    "download": ("cluster_jobs:download", "Copy results or logs from a cluster."),
    "stop": ("ending:stop", "Stop clusters, and keep their disks."),
    "start": ("running:start", "Start stopped clusters."),
    "down": ("ending:down", "Delete clusters."),
    "autostop": ("ending:autostop", "Change when clusters end by themselves."),
    "reap": ("ending:reap", "End what nobody came back for."),
    "cost-report": ("costs:cost_report", "List what has run, and its cost."),
    "check": ("overview:check", "Say which providers are enabled."),
    "show-gpus": ("overview:show_gpus", "List accelerators, with place and price."),
    "jobs": (None, "Managed jobs, which recover from preemption."),
    "jobs launch": ("managed:launch", "Hand a task to the jobs controller."),
    "jobs queue": ("managed:queue", "List managed jobs."),
    "jobs logs": ("managed:logs", "Show a managed job's log."),
    "jobs cancel": ("managed:cancel", "Cancel managed jobs."),
    "jobs pool": (None, "Pools of warm workers."),
    "jobs pool apply": ("managed:pool_apply", "Create a pool, or change it."),
    "jobs pool status": ("managed:pool_status", "List pools."),
    "jobs pool down": ("managed:pool_down", "Delete pools."),
    "serve": (None, "Keep a task's replicas behind one endpoint."),
    "serve up": ("serve:up", "Bring a service to its file's state."),
    "serve update": ("serve:update", "Roll out a new version."),
    "serve status": ("serve:status", "List services and their replicas."),
    "serve logs": ("serve:logs", "Show a replica's, the balancer's or the controller's log."),
    "serve down": ("serve:down", "Delete services."),
    "metrics": ("metrics:metrics", "Show what a cluster's nodes use of their CPUs, memory, disks and GPUs."),
    "volumes": (None, "Named volumes, which outlive clusters."),
    "volumes apply": ("storage:apply", "Make or grow a volume."),
    "volumes ls": ("storage:list_volumes", "List volumes."),
    "volumes delete": ("storage:delete_volumes", "Delete volumes."),
    "storage": (None, "All that bills while no machine runs."),
    "storage ls": ("storage:list_storage", "List volumes, buckets and the disks of stopped clusters."),
    "storage delete": ("storage:delete_storage", "Delete one of them."),
    "completion": ("completion:completion", "Print the script for a shell's completion."),
}

# SkyPilot's other spellings, which the help does not list.
ALIASES = {("volume",): "volumes", ("gpus", "list"): "show-gpus"}
