# shellcheck shell=sh
# Tells what the cluster has, and what this account may use. Not every site keeps accounts.
nodes=$(sinfo --Node --noheader --Format="$1") || exit
echo
echo "$nodes" | sed 's/^/@node /'
echo "@user $(id -un)"
echo "@version $(sinfo --version)"
cluster=$(scontrol show config | sed -n 's/^ClusterName *= *//p')
timeout 20 sacctmgr --noheader --parsable2 show associations user="$(id -un)" cluster="$cluster" \
    format=account,qos 2>/dev/null | sed 's/^/@association /'
scontrol --oneliner show partition | sed 's/^/@partition /'
scontrol --oneliner show reservation | sed 's/^/@reservation /'
# Pyxis adds its options to srun, and has enroot on the compute nodes, though perhaps not here.
if command -v apptainer >/dev/null || command -v enroot >/dev/null ||
    srun --help 2>&1 | grep -q -e --container-image; then
    echo "@images"
fi
