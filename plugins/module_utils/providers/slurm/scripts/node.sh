# shellcheck shell=sh
# One node's step: makes its private folder, keeps the resident running, and removes the folder at the end.
python=$SKYLAUNCH_SLURM_PYTHON patience=$SKYLAUNCH_SLURM_PATIENCE source=$SKYLAUNCH_SLURM_RESIDENT
stem=$SKYLAUNCH_SLURM_TMPDIR/skylaunch-$SLURMD_NODENAME-
root=$stem$SKYLAUNCH_SLURM_TOKEN
unset SKYLAUNCH_SLURM_PYTHON SKYLAUNCH_SLURM_PATIENCE SKYLAUNCH_SLURM_RESIDENT SKYLAUNCH_SLURM_NODE
export SKYLAUNCH_ALLOTTED_GPUS="${CUDA_VISIBLE_DEVICES:-${ROCR_VISIBLE_DEVICES-}}"
[ "$SKYLAUNCH_ALLOTTED_GPUS" != NoDevFiles ] || SKYLAUNCH_ALLOTTED_GPUS=

fail() {
    echo "$SLURMD_NODENAME: $1" >&2
    exit 1
}

# Once our code is there a bucket may be mounted, which only that code unmounts before it deletes.
erase() {
    if [ -e "$1/bundles/current" ]; then
        "$python" -IB "$1/bundles/current" node.teardown "$1"
    else
        rm -rf "$1"
    fi
}

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 8))' ||
    fail "$python is missing, or older than 3.8. Name another in config.slurm.python."
(umask 077 && mkdir -p "${root%/*}" && mkdir "$root") ||
    fail "its folder can't be made. Name a local disk that you may write to in config.slurm.tmpdir."
trap 'trap "" TERM; erase "$root"' EXIT
trap exit TERM
# The lock tells a folder that is in use from one whose step was killed before it could tidy up.
exec 9<"$root"
flock 9 || fail "flock does not work in $root. Name a local disk in config.slurm.tmpdir."
printf %s "$source" >"$root/resident.py" || exit
for old in "$stem"????????????; do
    # shellcheck disable=SC3067,SC2094
    if [ -O "$old" ] && [ ! -L "$old" ] && [ -e "$old/resident.py" ]; then
        (flock -n 9 && erase "$old") 9<"$old" &
    fi
done

# It comes back after a job that ends every "python".
while :; do
    "$python" -I -S "$root/resident.py" serve "$patience" 9<&- &
    wait $! && exit
    [ -e "$root/door" ] || exit 1
    sleep 0.2
done
