# shellcheck shell=sh
# Submits the script on standard input. Arguments: the shared folder, then variables, sbatch and its options.
case $1 in /*) shared=$1 ;; *) shared=$HOME/$1 ;; esac
shift
(umask 077 && mkdir -p "$shared") && cd "$shared" || exit
# A profile's defaults count, but for the options that config.slurm.sbatch_options may not set either.
unset SBATCH_ARRAY_INX SBATCH_CLUSTERS SBATCH_CPUS_PER_GPU SBATCH_ERROR SBATCH_GPUS SBATCH_GPUS_PER_NODE \
    SBATCH_GPUS_PER_SOCKET SBATCH_GPUS_PER_TASK SBATCH_GRES SBATCH_INPUT SBATCH_MEM_PER_CPU SBATCH_MEM_PER_GPU \
    SBATCH_MEM_PER_NODE SBATCH_NO_KILL SBATCH_TRES_PER_TASK SBATCH_WAIT
job=$(env "$@") || exit
printf '\n@job %s\n' "${job%%;*}"
