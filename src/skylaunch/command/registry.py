"""Every verb. `--help` reads only this table, and a verb's file is imported only when it is used."""

from __future__ import annotations

# The verb's words: (`FILE:FUNCTION` under verbs/, or None for a group of verbs; its line in the help)
VERBS: dict[str, tuple[str | None, str]] = {
    "cost-report": ("costs:cost_report", "List what has run, and its cost."),
    "status": ("overview:status", "List clusters."),
    "ssh": ("ssh:ssh", "Open a shell on a cluster, or run a command there."),
    "serve": (None, "Keep a task's replicas behind one endpoint."),
    "serve up": ("serve:up", "Bring a service to its file's state."),
    "serve update": ("serve:update", "Roll out a new version."),
    "serve status": ("serve:status", "List services and their replicas."),
    "serve logs": ("serve:logs", "Show a replica's, the balancer's or the controller's log."),
    "serve down": ("serve:down", "Delete services."),
}
