"""What the `service` and `pool` sections mean, as typed values. The defaults are SkyPilot's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

POLICIES = ("least_load", "round_robin", "instance_aware_least_load")


@dataclass(frozen=True)
class Probe:
    """The request that a replica answers with 200 once it can take traffic. Its texts may hold secrets."""

    path: str = field(default="/", repr=False)
    initial_delay_seconds: float = 1200  # a new replica has this long to answer
    timeout_seconds: float = 15
    interval_seconds: float = 10
    failure_seconds: float = 180  # one that was ready may be silent this long
    post_data: str | None = field(default=None, repr=False)  # JSON
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Scaling:
    """How many replicas a service has, or how many workers a pool."""

    minimum: int = 1
    maximum: int = 1
    target_qps: float | None = None  # requests a second for each replica
    qps_by_accelerator: Mapping[str, float] = field(default_factory=dict)  # in its place, by `A100` or `A100:8`
    queue_threshold: int = 1
    overprovision: int = 0
    upscale_delay_seconds: float = 300
    downscale_delay_seconds: float = 1200
    base_on_demand: int = 0
    dynamic_fallback: bool = False
    spot_placer: str | None = None


@dataclass(frozen=True)
class Tls:
    keyfile: str
    certfile: str


@dataclass(frozen=True)
class Service:
    probe: Probe = Probe()
    scaling: Scaling = Scaling()
    port: int | None = None  # None leaves it to `resources.ports`
    policy: str = POLICIES[0]
    tls: Tls | None = None
    stream_timeout_seconds: float = 120  # a replica may be silent this long within a request

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Service:
        """The reverse of `dataclasses.asdict`."""
        probe, scaling, tls = Probe(**data["probe"]), Scaling(**data["scaling"]), data["tls"] and Tls(**data["tls"])
        return cls(**{**data, "probe": probe, "scaling": scaling, "tls": tls})
