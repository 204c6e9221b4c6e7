"""Every verb. `--help` reads only this table, and a verb's file is imported only when it is used."""

from __future__ import annotations

# The verb's words: (`FILE:FUNCTION` under verbs/, or None for a group of verbs; its line in the help)
VERBS: dict[str, tuple[str | None, str]] = {
    "cost-report": ("costs:cost_report", "List what has run, and its cost."),
    "status": ("overview:status", "List clusters."),
    "ssh": ("ssh:ssh", "Open a shell on a cluster, or run a command there."),
}
