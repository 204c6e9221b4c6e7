# shellcheck shell=sh
# Lists this account's jobs. Without --local and --sort, squeue makes further requests.
listed=$(SLURM_TIME_FORMAT=%s squeue --me --local --all --sort=i --noheader --states=all --format="$1") || exit
printf '\n%s\n' "$listed" | sed 's/^/@job /; 1s/.*//'
