"""What goes on after Ctrl-C, and the command that ends it."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..providers import registry
from .cache import ClusterCache
from .request import Request

HALF_BUILT = "It is not fully set up: launch finishes it."
JOB_GOES_ON = "A job that was queued goes on: logs follows it, and cancel ends it."
NOT_ENDED = "It was being ended, which is not confirmed."
MANAGED = (
    "The jobs controller goes on with every job and pool that it was given, and their rented machines go on billing. "
    "jobs_queue lists them, and pool_down ends a pool."
)
SERVED = "Once the jobs controller has the service, it goes on with it, and rented replicas go on billing."


@dataclass(frozen=True)
class Farewell:
    """Written down before a step, as the process that hears the interrupt is not the one at work."""

    home: str
    key: str
    name: str
    remark: str
    arguments: Sequence[str]  # those with which another verb finds the same thing
    is_command: bool = False  # the reader types `skylaunch`, and no playbook

    @classmethod
    def of(cls, request: Request, remark: str, inventories: Sequence[str]) -> Farewell:
        named = {"sky_controller": request.get("controller")} if remark in (MANAGED, SERVED) else {}
        if remark != MANAGED:
            named["sky_service" if remark == SERVED else "sky_cluster"] = _name(request, remark)
        if "owner" in request.values or request.awx:
            named["sky_owner"] = request.owner
        arguments = [*_extra_variables(named), *(word for source in inventories for word in ("-i", source))]
        return cls(str(request.home), request.cluster.key, request.cluster.name, remark, arguments)

    @classmethod
    def for_command(cls, request: Request, remark: str) -> Farewell:
        named = {"--owner": request.get("owner")}
        if remark in (MANAGED, SERVED):
            named["--controller-infra"] = request.get("controller")
        name = _name(request, remark)
        arguments = [word for flag, value in named.items() if value for word in (flag, value)]
        arguments += [] if remark == MANAGED else ["--", name] if name.startswith("-") else [name]
        return cls(str(request.home), request.cluster.key, name, remark, arguments, is_command=True)

    def in_words(self) -> str | None:
        """None if nothing goes on: a cluster's place is remembered before the first call that could create it."""
        if self.remark == MANAGED:
            job = "ID" if self.is_command else "-e sky_job=ID"
            return f"{MANAGED} To end a job:\n  {self._command('jobs_cancel')} {job}"
        if self.remark == SERVED:
            return f"{SERVED} To delete it:\n  {self._command('serve_down')}"
        if (place := ClusterCache(Path(self.home), self.key).place) is None:
            return None
        doing = "running and billing" if registry.about(place.provider).capabilities.rented else "running"
        goes = "may go" if self.remark == NOT_ENDED else "goes"
        sentences = [f"The cluster {self.name!r} on {place} {goes} on {doing}.", self.remark, "To delete it:"]
        return f"{' '.join(filter(None, sentences))}\n  {self._command('down')}"

    def _command(self, verb: str) -> str:
        if self.is_command:
            return shlex.join(["skylaunch", *verb.split("_"), *self.arguments])
        return shlex.join(["ansible-playbook", f"skylaunch.cluster.{verb}", *self.arguments])


def _name(request: Request, remark: str) -> str:
    return (remark == SERVED and request.get("service")) or request.cluster.name


def _extra_variables(named: Mapping[str, str | None]) -> list[str]:
    """Ansible would cut `name=value` at a space."""
    words = []
    for name, value in named.items():
        if value:
            words += ["-e", f"{name}={value}" if shlex.quote(value) == value else json.dumps({name: value})]
    return words
