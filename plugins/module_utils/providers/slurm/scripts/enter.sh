# shellcheck shell=sh disable=SC2016
# Runs a command on a node. Arguments: the job, the node, its folder, its Python, `terminal` or `pipes`, the command.
job=$1 node=$2 root=$3 python=$4 streams=$5
shift 5
step() {
    srun --jobid="$job" --nodelist="$node" --nodes=1 --ntasks=1 --overlap --quiet --mpi=none --chdir=/ \
        --export=ALL --job-name=skylaunch "$@"
}
if [ "$streams" = terminal ]; then
    step --pty "$@"
    exit
fi
# Any user could make a folder of that name, so nothing in it is run unless it is ours.
call='root=$1 python=$2 tries=0
shift 2
until [ -O "$root" ] && [ ! -L "$root" ] && [ -S "$root/door" ]; do
    [ $((tries += 1)) -le 600 ] || { echo "Skylaunch does not run in $root." >&2; exit; }
    sleep 0.1
done
exec "$python" -I -S "$root/resident.py" call "$@"'
{
    step --unbuffered sh -c "$call" sh "$root" "$python" "$@" 2>&1 >&3 | {
        status=255
        while IFS= read -r line; do
            case $line in
            *"skylaunch-status "*) status=${line##* } && printf %s "${line%skylaunch-status *}" >&2 ;;
            *) printf '%s\n' "$line" >&2 ;;
            esac
        done
        exit "$status"
    }
} 3>&1
