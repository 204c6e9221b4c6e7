"""Starts a Ray of the user's own, as published."""

# Its raylet aborts if an agent takes over 15 s to start, which a busy machine provokes. Only that is tried again.
# https://github.com/ray-project/ray/issues/65983
START_RAY = """
start_ray() {
    local attempt server output=$RAY_TMPDIR/started
    mkdir -p "$RAY_TMPDIR"
    for attempt in 1 2 3; do
        "$@" --head --num-cpus=0 --disable-usage-stats >"$output" 2>&1 && return
        grep -qs "Timed out waiting for file" "$RAY_TMPDIR/ray/session_latest/logs/raylet.err" || break
        for server in $(pgrep -f -- "$RAY_TMPDIR/ray/session_"); do kill -KILL "$server" || true; done
    done
    cat "$output"
    return 1
}
"""
