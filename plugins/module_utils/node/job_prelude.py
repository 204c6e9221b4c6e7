"""The bash that leads up to a job's script, on a node and in a container alike."""

from __future__ import annotations

import shlex

# Variables that instruct the prelude. The script does not see them.
OWN_NAMES = "SKYLAUNCH_OWN_NAMES"  # of the job's own variables, whose values stay off every command line
TEMPLATES = "SKYLAUNCH_TEMPLATES"  # the folder that ~/sky_templates/ray leads to
FIRST = "SKYLAUNCH_FIRST"  # a program to run before the script

# So that `conda activate` works in the scripts that a job calls.
EXPORT_CONDA = "export -f conda __conda_{activate,exe,hashr,reactivate} 2>/dev/null"

# Read by the script's own shell, so that all of ~/.bashrc stays, and the script keeps its line numbers.
#
# A stock ~/.bashrc returns at once unless `$-` has an i. But a shell started with -i ignores SIGTERM, and goes on
# after `${NAME:?}` has failed. `set -oi hashall` sets the flag alone, where `set -i` is refused. bash looks at the flag
# once more as it opens the script, so it is off until the script's first command.
_STARTUP = rf"""
exec 7<&- 8>&2
if [ -n "$SKYLAUNCH_BASH_ENV" ]; then BASH_ENV=$SKYLAUNCH_BASH_ENV; else unset BASH_ENV; fi
__sky_own=() __sky_folder=$PWD __sky_conda=$SKYLAUNCH_CONDA
for __sky_each in ${OWN_NAMES}; do
    [ -z "${{!__sky_each+set}}" ] || __sky_own+=("$__sky_each=${{!__sky_each}}")
done
unset SKYLAUNCH_BASH_ENV SKYLAUNCH_CONDA {OWN_NAMES} {TEMPLATES} {FIRST}

__sky_finish() {{
    trap - EXIT
    unset -f exec exit __sky_finish
    if ! declare -F conda && __sky_conda=$(type -P conda) && __sky_conda=$(readlink -f "$__sky_conda"); then
        . "${{__sky_conda%/*/*}}/etc/profile.d/conda.sh"
    fi
    {EXPORT_CONDA}
    builtin cd "$__sky_folder"
    for __sky_each in "${{__sky_own[@]}}"; do export "$__sky_each"; done
    unset __sky_own __sky_folder __sky_conda __sky_each
}} >/dev/null 2>&1

if [ -r "$__sky_conda" ]; then . "$__sky_conda"; fi
# A start-up file that hands over to another shell, or leaves, must not pass for a job that ran.
exec() {{ [ "$BASH_SUBSHELL" = 0 ] || builtin exec "$@"; }}
exit() {{ [ "$BASH_SUBSHELL" = 0 ] || builtin exit "$@"; }}
trap 'echo "The job did not start: ~/.bashrc ended its shell." >&8; builtin exit 1' EXIT
PS1='\s-\v\$ '
shopt -s expand_aliases
set -oi hashall
{{ . /etc/bash.bashrc || :; . ~/.bashrc || :; set +euxv; }} </dev/null >/dev/null 2>&1
__sky_finish
exec 8>&-
set --; set +oi hashall; set -hT; trap 'trap - DEBUG; set +T -oi hashall' DEBUG
"""

# Takes conda's profile script (or nothing) and the job's script.
PRELUDE = rf"""
ulimit -Sn 1048576 2>/dev/null || ulimit -Sn hard
if [ -d "${TEMPLATES}" ] && [ ! -e ~/sky_templates/ray ]; then
    {{ mkdir -p ~/sky_templates && ln -sfn "${TEMPLATES}" ~/sky_templates/ray; }} 2>/dev/null
fi
[ -z "${FIRST}" ] || "${FIRST}"
exec 7< <(printf %s {shlex.quote(_STARTUP)})
SKYLAUNCH_CONDA=$1 SKYLAUNCH_BASH_ENV=$BASH_ENV BASH_ENV=/dev/fd/7 exec "$BASH" "$2"
"""
