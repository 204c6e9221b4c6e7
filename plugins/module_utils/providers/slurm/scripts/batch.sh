#!/bin/sh
# The batch script. All that varies comes in variables, so nothing of the user's can be read as a directive.
# Each node has a step of its own, since taking a node from the allocation ends every step that spans it.
trap 'rm -rf "$SLURM_JOB_ID.files"' EXIT
trap 'rm -f "$SLURM_JOB_ID.log"; wait; exit' TERM
first=
for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
    # shellcheck disable=SC2016
    srun --nodelist="$node" --nodes=1 --ntasks=1 --overlap --mpi=none --cpu-bind=none --chdir=/ --export=ALL \
        --job-name=skylaunch-node sh -c 'eval "$SKYLAUNCH_SLURM_NODE"' </dev/null &
    first=${first:-$!}
done
# Nodes that were added later have no purpose without the head's allocation.
if [ -n "$SKYLAUNCH_SLURM_HEAD" ]; then
    while sleep 60; do
        if head=$(squeue --me --all --noheader --name="$SKYLAUNCH_SLURM_HEAD") && [ -z "$head" ]; then
            scancel "$SLURM_JOB_ID"
        fi
    done &
    follower=$!
fi
wait "$first" || exit
[ -z "${follower-}" ] || kill "$follower"
rm -f "$SLURM_JOB_ID.log"
