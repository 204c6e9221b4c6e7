"""SkyPilot's flags that Skylaunch lacks, and what to do instead."""

from __future__ import annotations

# By flag, or by `VERB FLAG` where it means something else to one verb.
REFUSED = {
    "--async": "There is no server to leave a request with. -d returns once the job is queued.",
    "--workspace -w": "There are no workspaces. --owner keeps people's clusters apart.",
    "--all-users -u": "--owner NAME acts on another owner's clusters.",
    "--purge -p": "Nothing is kept here but a cache, so there is no record to purge.",
    "--graceful --graceful-timeout": "Wait for the job to end, or use autostop.",
}


def advice(verb: str, flag: str) -> str | None:
    for_any = None
    for key, text in REFUSED.items():
        verbs, dash, flags = key.partition("-")
        if flag in (dash + flags).split():
            if verbs.strip() == verb:
                return text
            for_any = for_any if verbs else text
    return for_any
