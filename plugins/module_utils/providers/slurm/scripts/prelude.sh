# shellcheck shell=sh
# Comes before each script for the login node. Variables of an enclosing job, or the user's filters, would mislead us.
cd / || exit
command -v sbatch >/dev/null || PATH=$PATH:$(bash -lc 'printf "\n%s" "$PATH"' </dev/null 2>/dev/null | tail -n 1)
for name in $(env | sed -nE '/^SLURM_(CONF|JWT)/d; s/^(S(LURM|QUEUE|INFO|CANCEL|RUN)_[A-Za-z0-9_]*)=.*/\1/p'); do
    unset "$name"
done
