# shellcheck shell=sh
# Submits the script on standard input. Arguments: the shared folder, then variables, sbatch and its options.
case $1 in /*) shared=$1 ;; *) shared=$HOME/$1 ;; esac
shift
(umask 077 && mkdir -p "$shared") && cd "$shared" || exit
job=$(env "$@") || exit
printf '\n@job %s\n' "${job%%;*}"
