"""~/sky_templates/ray: two scripts that task files call to run a Ray of their own across the job's nodes."""

from __future__ import annotations

import contextlib
import hmac
from pathlib import Path

from . import stages
from .layout import Layout

_SHARED = r"""
set -eu
: "${SKYLAUNCH_NODE:?Call this from setup or run}"
port=${RAY_HEAD_PORT:-6379}

say() { echo "${0##*/}: $*" >&2; }
fail() { say "$@"; exit 1; }

# The servers that this node's jobs have started for that port: never the cluster's own Ray, nor anyone else's.
servers() {
    local file words
    grep -lszxF "SKYLAUNCH_NODE=$SKYLAUNCH_NODE" /proc/[0-9]*/environ | while read -r file; do
        grep -qsz '^SKYPILOT_NODE_RANK=' "$file" || continue
        words=$(tr '\0' ' ' 2>/dev/null < "${file%/*}/cmdline") || continue
        [[ $words =~ (gcs_server_port=|gcs[-_]address=[^ ]*:|client\.server\ --address=[^ ]*:)$port\  ]] || continue
        [[ $words = *${1-}* ]] && echo "${file//[!0-9]/}"
    done || :
}

stop_servers() {
    local pids signal=TERM began=$SECONDS
    while mapfile -t pids < <(servers); [ "${#pids[@]}" != 0 ]; do
        ((SECONDS - began < 30)) || fail "These processes of Ray do not end: ${pids[*]}"
        ((SECONDS - began < 10)) || signal=KILL
        kill "-$signal" "${pids[@]}" 2>/dev/null || :
        sleep 0.5
    done
}
"""

_START = r"""#!/usr/bin/env bash
# Call it on every node of a job. Rank 0 becomes the head, and returns when all nodes have joined.
#
#   RAY_CMD                          how to call Ray, such as "uv run ray" (ray)
#   RAY_HEAD_PORT                    (6379)
#   RAY_HEAD_IP_ADDRESS              the address that the head announces (its line of SKYPILOT_NODE_IPS)
#   RAY_DASHBOARD_HOST               (127.0.0.1)
#   RAY_DASHBOARD_PORT               (8265)
#   RAY_DASHBOARD_AGENT_LISTEN_PORT  (52366)
@SHARED@
patience=300
ray_command=${RAY_CMD:-ray} rank=$SKYPILOT_NODE_RANK
mapfile -t ips <<< "$SKYPILOT_NODE_IPS"
head_address=${ips[0]}:$port

run_ray() { eval "$ray_command" '"$@"'; }

python_of_ray() {
    local beside=python3 program
    if [ "$ray_command" != ray ]; then
        beside=${ray_command%ray}python
    elif program=$(type -P ray) && [ -x "${program%ray}python" ]; then
        printf -v beside %q "${program%ray}python"
    fi
    eval "$beside" "-c 'import sys; print(sys.executable)'" 2>/dev/null || type -P python3 python | head -n 1
}

# The two excluded versions of click break Ray's command line.
add() { uv pip install --quiet --break-system-packages --python "$python" "$1" 'click!=8.3.0,!=8.3.1'; }

# With no index in reach, the node's own copy serves a Python of the same version.
borrow_ray() {
    local ours=$SKYLAUNCH_NODE/runtime/bin/python tag='import sys; print(sys.implementation.cache_tag)' packages
    [ "${python%/*}" -ef "$SKYLAUNCH_NODE/job-env/bin" ] || return
    [ "$("$ours" -Ic "$tag")" = "$("$python" -c "$tag")" ] || return
    packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    "$ours" -Ic 'import importlib.metadata as m; print(m.distribution("ray").locate_file(""))' > "$packages/ray.pth"
    printf '#!/bin/sh\nexec "${0%%/*}/python" -m ray.scripts.scripts "$@"\n' > "${python%/*}/ray"
    chmod +x "${python%/*}/ray"
    say "Ray could not be installed, so the job's Python now sees the node's own copy."
}

provide_ray() {
    local version complaint
    python=$(python_of_ray)
    version=$("$python" -c 'import importlib.metadata as m; print(m.version("ray"))' 2>/dev/null) || version=
    if [ -z "$version" ]; then
        # RAY_CMD may lead to a Python that we can't find.
        ! run_ray --version >/dev/null 2>&1 || return 0
        say "Installing Ray"
    elif "$python" -c 'import aiohttp, aiohttp_cors, grpc, prometheus_client, pydantic' 2>/dev/null; then
        return 0
    fi
    ! complaint=$(add "ray[default]${version:+==$version}" 2>&1) || return 0
    [ -n "$version" ] || add ray 2>/dev/null || borrow_ray || fail "Could not install Ray: $complaint"
    say "ray[default] could not be installed, so there is no dashboard, and no \`ray job\` or \`ray list\`."
}

# Newer versions of Ray want one token on all nodes. Drivers look for it in this file too.
provide_token() {
    [ -z "${RAY_AUTH_TOKEN-}${RAY_AUTH_TOKEN_PATH-}" ] && [ ! -s ~/.ray/auth_token ] || return 0
    (umask 077; mkdir -p ~/.ray; cp "$(dirname "$(readlink -f "$0")")/.token" ~/.ray/auth_token)
}

await() {
    local what=$1 began=$SECONDS said
    shift
    say "Waiting for $what"
    until said=$("$@" 2>&1); do
        ((SECONDS - began < patience)) || fail "Gave up on $what after $patience s. ${said: -500}"
        sleep 1
    done
}

head_answers() { (: <> "/dev/tcp/${ips[0]}/$port") && run_ray health-check "--address=$head_address"; }

all_joined() {
    local line count=0 alive=
    while IFS= read -r line; do
        case $line in
            Active: | Idle: | Healthy:) alive=yes ;;
            [!\ ]*) alive= ;;
            *) [[ $alive && $line =~ ^\ +([0-9]+)\  ]] && count=$((count + BASH_REMATCH[1])) ;;
        esac
    done < <(run_ray status "--address=$head_address")
    ((count >= SKYPILOT_NUM_NODES))
}

start() {
    local try agent_port=${RAY_DASHBOARD_AGENT_LISTEN_PORT:-52366} gpus=${SKYPILOT_NUM_GPUS_PER_NODE:-0}
    [[ ${ips[rank]} != 127.* ]] || agent_port=$((agent_port + rank))  # the nodes share a machine
    set -- "$@" --disable-usage-stats "--dashboard-agent-listen-port=$agent_port"
    [ "$gpus" = 0 ] || set -- "$@" "--num-gpus=$gpus"
    for try in 1 2 3; do  # on a busy machine, a raylet gives up on its agents
        stop_servers
        ! run_ray start "$@" || return 0
        say "Ray did not start (try $try of 3)."
    done
    stop_servers
    exit 1
}

provide_token
if [ -n "$(servers raylet/raylet)" ]; then
    say "Ray already runs on this node."
elif [ "$rank" = 0 ]; then
    provide_ray
    start --head "--port=$port" "--node-ip-address=${RAY_HEAD_IP_ADDRESS:-${ips[0]}}" \
        "--dashboard-host=${RAY_DASHBOARD_HOST:-127.0.0.1}" "--dashboard-port=${RAY_DASHBOARD_PORT:-8265}"
else
    provide_ray
    await "the head at $head_address" head_answers
    start "--address=$head_address" "--node-ip-address=${ips[rank]}"
fi
if [ "$rank" = 0 ] && [ "$SKYPILOT_NUM_NODES" != 1 ]; then
    await "all $SKYPILOT_NUM_NODES nodes to join" all_joined
fi
say "Ray runs at $head_address."
"""

_STOP = r"""#!/usr/bin/env bash
# Ends this node's part of the Ray that a job started on RAY_HEAD_PORT (6379).
@SHARED@
if [ -z "$(servers)" ]; then
    say "No Ray of a job runs on port $port."
else
    stop_servers
    say "Stopped the Ray on port $port."
fi
"""

SCRIPTS = {"start_cluster": _START.replace("@SHARED@", _SHARED), "stop_cluster": _STOP.replace("@SHARED@", _SHARED)}


def folder(layout: Layout) -> Path:
    """Beside the jobs' scripts, which a container sees too."""
    return layout.jobs / "sky_templates"


def offer_token(layout: Layout) -> None:
    """The same on every node, since it comes from the token of the cluster's own Ray, which it does not reveal."""
    with contextlib.suppress(OSError):  # a job starts on a full disk too
        token = hmac.new(layout.ray_token.read_bytes().strip(), b"for the Ray of a job", "sha256").hexdigest()
        path = folder(layout) / ".token"
        if not path.exists() or path.read_text() != token:
            stages.write_private(path, token)
