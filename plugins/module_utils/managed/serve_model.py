"""What the jobs controller knows of a service. Stored as JSON, so fields may be added but not renamed."""

from __future__ import annotations

import time
from dataclasses import asdict, dataclass, field
from typing import Any

from ..errors import SkyError
from .model import Worker

FORMAT = 1
ROLLING, BLUE_GREEN = "rolling", "blue_green"


@dataclass(frozen=True)
class Version:
    """Versions whose replicas would be the same share a folder, and so their replicas."""

    number: int
    folder: str  # the submission, whose secrets hold the readiness probe
    digest: str  # of all that shapes a replica
    port: int
    scaling: dict[str, Any]
    uses_spot: bool = False
    hourly_cost: float | None = None  # of the cheapest replica
    has_fixed_port: bool = False  # on this machine, so that only one replica can listen
    is_on_own_machines: bool = False  # no capacity there means that others have to go first


@dataclass(frozen=True)
class ServiceOrder:
    """What the user wants. The daemon's half is a `ServiceState`."""

    name: str
    versions: list[Version]  # the wanted one last; the others for as long as their submissions are kept
    front: dict[str, Any]  # a `Front` without its certificate
    endpoint: str = ""
    tls_digest: str | None = None
    mode: str = ROLLING
    max_hourly_cost: float | None = None
    max_total_cost: float | None = None
    retry_seconds: float = 3600
    providers: list[str] = field(default_factory=list)
    balancer_place: str = ""
    balancer_addresses: list[str | None] = field(default_factory=list)  # the private one, and the public one
    request_id: str = ""
    is_ending: bool = False

    @property
    def latest(self) -> Version:
        return self.versions[-1]

    def version(self, number: int | None) -> Version | None:
        return next((each for each in self.versions if each.number == number), None)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ServiceOrder:
        if data.get("format", FORMAT) > FORMAT:
            raise SkyError(f"The service {data['name']!r} is from a newer Skylaunch. Upgrade this one.")
        fields = {key: value for key, value in data.items() if key != "format"}
        return cls(**{**fields, "versions": [Version(**each) for each in data["versions"]]})

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}


@dataclass
class Replica(Worker):
    """Its `state` is `ready` from the first time that it answered the probe."""

    version: int = 0
    is_spot: bool = False
    price_cap: float | None = None  # its share of the service's, until its price is known
    billing_since: float | None = None
    host: str | None = None
    port: int | None = None
    accelerator: list[Any] = field(default_factory=list)  # the name and the count
    job: int | None = None  # that of `run`
    started_at: float | None = None  # of `run`
    ready_at: float | None = None
    is_answering: bool = False
    is_admitted: bool = False  # it is to have traffic while it answers
    takes_traffic: bool = False  # as the balancer has confirmed
    draining_since: float | None = None

    @property
    def serves(self) -> bool:
        return self.state == "ready" and self.is_answering and self.is_admitted and self.draining_since is None

    @property
    def status(self) -> str:
        if self.state == "ending":
            return "SHUTTING_DOWN"
        if self.draining_since is not None:
            return "DRAINING"
        if self.state == "starting":
            return "STARTING" if self.host else "PROVISIONING"
        if not self.is_answering:
            return "NOT_READY"
        return "READY" if self.takes_traffic else "STANDBY"

    def cost_so_far(self) -> float:
        return (time.time() - self.billing_since) / 3600 * (self.hourly_cost or 0) if self.billing_since else 0


@dataclass
class ServiceState:
    replicas: list[Replica] = field(default_factory=list)
    next_number: int = 1
    applied: int = 0  # the latest version that has been acted on
    settled: int | None = None  # the latest version that had the service to itself; a failed one gives way to it
    proven: str | None = None  # the latest folder of which a replica has answered
    failed: dict[str, str] = field(default_factory=dict)  # why, by version
    failures: int = 0  # rounds of launches in a row
    counted_from: int = 0  # replicas before this number belong to rounds that have been counted
    lacking_since: float | None = None  # machines
    made_room: bool = False  # an old replica has gone first, and no new one has answered since
    target: dict[str, Any] = field(default_factory=dict)
    preemptions: list[list[Any]] = field(default_factory=list)  # when and where
    cost: float = 0  # of the replicas that are gone
    is_spent: bool = False  # the budget
    is_rolled_out: bool = False
    message: str | None = None
    balancer_trouble: str | None = None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ServiceState:
        return cls(**{**data, "replicas": [Replica(**each) for each in data.get("replicas", ())]})

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "replicas": [vars(each) for each in self.replicas]}

    def cost_so_far(self) -> float:
        return self.cost + sum(each.cost_so_far() for each in self.replicas)

    def has_failed(self, version: Version) -> bool:
        return str(version.number) in self.failed

    def goal(self, order: ServiceOrder) -> Version:
        """The version that the replicas should have."""
        return (self.has_failed(order.latest) and order.version(self.settled)) or order.latest


def describe(order: ServiceOrder, state: ServiceState) -> dict[str, Any]:
    """`sky_result.service`."""
    goal, replicas = state.goal(order), state.replicas
    prices = [each.hourly_cost for each in replicas if each.host]
    failures = [state.failed.get(str(number)) for number in dict.fromkeys([order.latest.number, goal.number])]
    remarks = dict.fromkeys(filter(None, [state.balancer_trouble, *failures]))
    return {
        "name": order.name,
        "status": _status(order, state),
        "version": goal.number,
        "failed_version": order.latest.number if state.has_failed(order.latest) else None,
        "endpoint": order.endpoint,
        "ready": sum(each.status == "READY" for each in replicas),
        "target": state.target.get("count", goal.scaling["minimum"]),
        "hourly_cost": None if None in prices else round(sum(price or 0 for price in prices), 4),
        "cost_so_far": round(state.cost_so_far(), 4),
        "message": state.message if state.is_spent or not remarks else "\n".join(remarks),
        "replicas": [
            {
                "id": each.number,
                "status": each.status,
                "version": each.version,
                "infra": each.place,
                "use_spot": each.is_spot,
                "cluster": each.cluster,
                "address": each.host and f"{each.host}:{each.port}",
                "hourly_cost": each.hourly_cost,
                "cost_so_far": round(each.cost_so_far(), 4),
            }
            for each in replicas
        ],
    }


def _status(order: ServiceOrder, state: ServiceState) -> str:
    if order.is_ending:
        return "SHUTTING_DOWN"
    if any(each.status == "READY" for each in state.replicas):
        return "READY"
    if state.is_spent or state.balancer_trouble or state.has_failed(state.goal(order)):
        return "FAILED"
    is_asleep = state.target.get("count") == 0 and all(each.state != "starting" for each in state.replicas)
    is_on_trial = state.settled is None and order.latest.scaling["maximum"] > 0
    return "NO_REPLICA" if is_asleep and not is_on_trial else "REPLICA_INIT"
