"""SkyPilot's verbs and flags that Skylaunch lacks, and what to do instead."""

from __future__ import annotations

REFUSED_VERBS = {
    "api": "There is no server to start, stop or log in to, so leave the line out.",
    "dashboard": "There is no server. status, jobs queue and cost-report show the same.",
    "jobs dashboard": "There is no server. jobs queue lists the jobs.",
    "local": "--infra local runs on this machine, with nothing to set up.",
    "workspace": "There are no workspaces. --owner keeps people's clusters apart.",
}

# By flag, or by `VERB FLAG` where it means something else to one verb.
REFUSED = {
    "volumes delete --all -a": "Name each volume. `volumes ls` lists them.",
    "storage delete --all -a": "Name each one. `storage ls` lists them.",
    "--async": "There is no server to leave a request with. -d returns once the job is queued.",
    "--workspace -w": "There are no workspaces. --owner keeps people's clusters apart.",
    "--all-users -u": "--owner NAME acts on another owner's clusters.",
    "--purge -p": "Nothing is kept here but a cache, so there is no record to purge.",
    "serve down --replica-id": "Run down on the replica's cluster, which status lists. Another takes its place.",
    "serve logs --sync-down -s": "Add --no-follow, and send the output to a file.",
    "--graceful --graceful-timeout": "Wait for the job to end, or use autostop.",
    "--region --zone": "Give the whole place, as in --infra aws/us-east-1 or --infra gcp/us-central1/us-central1-a.",
    "--local-disk": "Name an --instance-type that has the disks you need.",
    "--secret-file": "Give the file with --env-file, and list its secrets' names under `secrets` in the task.",
    "--docker": "Run in a container with --image-id docker:IMAGE.",
    "--clone-disk-from --clone": "Make an image of the disk at the provider, and give it with --image-id.",
    "--resize": "A --num-nodes that you state resizes the cluster by itself.",
    "--priority": "A cluster's jobs run in order. Managed jobs have priorities: see jobs launch.",
    "--output -o": "--json prints the result as JSON.",
    "--verbose -v": "--json prints all that is known.",
    "--install-shell-completion --uninstall-shell-completion": "`skylaunch completion --help` gives the one line.",
    "--sync-down": "`skylaunch download CLUSTER` copies a job's logs, and logs keeps a copy of what it shows.",
    "logs -s": "`skylaunch download CLUSTER` copies a job's logs.",
    "logs --provision --worker -w --hook --autostop": "launch shows its stages, and ssh reaches a node's logs.",
    "status --show-managed-jobs --show-services --show-pools": "Those have verbs of their own, as jobs queue.",
    "start --force -f": "start always brings a running cluster up to date.",
    "show-gpus --all-regions": "Narrow the list with --infra PROVIDER/REGION.",
    "jobs launch --job-recovery": "Set resources.job_recovery in the task.",
    "jobs launch --job-group --no-job-group": "A file with `execution: parallel` in its header is a group.",
    "jobs queue --status --since --after --before --infra": "Filter what --json prints.",
    "jobs queue --limit -l": "The table has the latest jobs, and --json has all.",
    "jobs logs --controller -s": "jobs logs shows the job's log, and keeps a copy on this machine.",
    "jobs cancel --task": "A managed job is cancelled as a whole.",
    "jobs pool down --all -a": "Name the pools. jobs pool status lists them.",
    "jobs pool apply --mode": "There is one way to update a pool, so leave it out.",
}


def advice(verb: str, flag: str) -> str | None:
    for_any = None
    for key, text in REFUSED.items():
        verbs = " ".join(word for word in key.split() if not word.startswith("-"))
        if flag in key.split():
            if verbs == verb:
                return text
            for_any = for_any if verbs else text
    return for_any
