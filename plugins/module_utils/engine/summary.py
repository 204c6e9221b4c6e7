"""The last lines of a launch: what runs, what it costs, when it ends, and what to type next."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..plan.columns import dollars
from .describe import idle_rule_in_brief, resources_in_words, span
from .request import Request

Result = Mapping[str, Any]


@dataclass(frozen=True)
class Commands:
    """How the reader names the cluster again."""

    are_playbooks: bool
    owner: str | None = None  # unless it is the default one
    inventories: Sequence[str] = ()

    def spell(self, verb: str, cluster: str, job: int | None = None) -> str:
        if self.are_playbooks:
            named = {"sky_cluster": cluster, "sky_owner": self.owner, "sky_job": job}
            words = ["ansible-playbook", f"skylaunch.cluster.{verb}"]
            words += [word for name, value in named.items() if value for word in ("-e", _assignment(name, str(value)))]
            return shlex.join([*words, *(word for source in self.inventories for word in ("-i", source))])
        words = ["skylaunch", verb, *(["--owner", self.owner] if self.owner else [])]
        words += [word for source in self.inventories for word in ("--inventory", source)]
        return shlex.join([*words, *(["--"] if cluster.startswith("-") else []), cluster, *([str(job)] if job else [])])


def as_command(request: Request, inventories: Sequence[str] = ()) -> Commands:
    return Commands(False, request.get("owner"), inventories)


def as_playbooks(request: Request, inventories: Sequence[str] = ()) -> Commands:
    return Commands(True, request.owner if request.awx else request.get("owner"), inventories)


def lines(result: Result, commands: Commands) -> list[str]:
    """`result` is `sky_result`. After an `exec`, or once the cluster is gone, only the job is spoken of."""
    cluster, job = result.get("cluster"), result.get("job")
    if not cluster:
        return []
    about_the_job = [_job_line(cluster, job, commands)] if job else []
    if cluster["status"] != "UP" or "ending" not in cluster:
        return about_the_job
    name = cluster["name"]
    login = cluster.get("ssh") if commands.are_playbooks else commands.spell("ssh", name)
    age = "new" if cluster.get("created") else "reused"
    return [
        f"Cluster {name} ({age}): {resources_in_words(cluster)} on {cluster['infra']}, {_cost(cluster)}.",
        _when_it_ends(cluster),
        *about_the_job,
        *([f"Log in: {login}"] if login else []),
        f"Delete: {commands.spell('down', name)}",
    ]


def _job_line(cluster: Result, job: Result, commands: Commands) -> str:
    title = f"Job {job['id']}" + ("" if job["name"] == "-" else f" ({job['name']})")
    # How a job failed is for the error to say, once.
    outcome = {"SUCCEEDED": "succeeded", "RUNNING": "is running", "SETTING_UP": "is running", "PENDING": "is queued"}
    log = commands.spell("logs", cluster["name"], job["id"]) if cluster["status"] == "UP" else job.get("log_file")
    return f"{title} {outcome.get(job['status'], 'did not succeed')}." + (f" Its log: {log}" if log else "")


def _cost(cluster: Result) -> str:
    cost = cluster["hourly_cost"]
    return "at an unknown price" if cost is None else f"{dollars(cost)} an hour" if cost else "at no cost"


def _when_it_ends(cluster: Result) -> str:
    ending, ways = cluster["ending"], list(filter(None, [idle_rule_in_brief(cluster["autostop"])]))
    if cluster["seconds_left"] is not None:
        ways.append(f"{'is deleted' if ending['lifetime_deletes'] else 'stops'} in {span(cluster['seconds_left'])}")
        ways[-1] += " at the latest" if len(ways) > 1 else ", even mid-job"
    if not ways:
        return "It runs until you end it."
    return f"It {', and '.join(ways)}{', but only while reap is on a timer' if ending['needs_reap'] else ''}."


def _assignment(name: str, value: str) -> str:
    """Ansible would cut `name=value` at a space."""
    return f"{name}={value}" if shlex.quote(value) == value else json.dumps({name: value})
