"""Takes workers out of the skylet's care before their machines are deleted."""

from __future__ import annotations

from ..node import job_records, skylet_service, stages
from ..node.layout import Layout
from .reply import Reply


def dismiss_workers(layout: Layout, reply: Reply, size: int, check_mode: bool) -> list[int]:
    """Leaves the first `size` machines. Returns the jobs that stand in the way, and then changes nothing."""
    settings = stages.read_record(skylet_service.settings_file(layout))
    kept = [
        host for host in settings.get("nodes", ()) if (host["index"] if host["node"] is None else host["node"]) < size
    ]
    staying = {host["index"] for host in kept}

    def in_the_way() -> list[int]:
        """A job that has no nodes yet may be given any."""
        unfinished = job_records.unfinished(layout)
        return [job["id"] for job in unfinished if not job["nodes"] or not staying.issuperset(job["nodes"])]

    jobs = in_the_way()
    if jobs or check_mode or len(kept) == len(settings.get("nodes", ())):
        return jobs
    skylet_service.ensure(layout, {**settings, "nodes": kept})
    late = [job["id"] for job in job_records.unfinished(layout) if not staying.issuperset(job["nodes"])]
    if late:  # it started between the look and the change
        skylet_service.ensure(layout, settings)
    return late
