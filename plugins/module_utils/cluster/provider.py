"""The contract that every provider fulfils. What only some can do is in `abilities`.

"N machines, one head, stopped ones first, roll back a partial result" is not here: `reconcile` does that, once.
Every method is safe to repeat, retries rate limits and 5xx replies itself, reads listings to the last page, and
raises only `SkyError`s. No method writes anything when there is nothing to change.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from ..plan.offer import Capabilities, Offer, Place, Stock
from ..task.model import Resources
from ..waiting import Say, say_nothing
from .failures import BadRequestError
from .model import Access, Health, Leftover, Lifetime, Machine, Spec


def _no_hosts(group: str) -> Mapping[str, Mapping[str, Any]]:
    return {}


@dataclass(frozen=True)
class Context:
    """All that a provider knows of the world."""

    home: Path  # SKYLAUNCH_HOME
    settings: Mapping[str, Any] = field(default_factory=dict)  # its section of `config`
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    say: Say = say_nothing
    # The hosts of an Ansible inventory group, each with its `ansible_*` and `sky_*` variables.
    inventory: Callable[[str], Mapping[str, Mapping[str, Any]]] = _no_hosts


@dataclass(frozen=True)
class About:
    """What is known of a provider without loading it: `ABOUT` in `providers/NAME/about.py`."""

    name: str
    title: str
    capabilities: Capabilities
    has_credentials: Callable[[Context], bool]  # looks at the environment and files only
    credentials_hint: str  # how to enable it
    tested_against: str
    forgotten_machine: str  # how a machine ends when nobody comes back
    extra: str | None = None  # the pip extra with its SDK
    node_packages: tuple[str, ...] = ()  # pinned; what the head needs to run this provider's code
    settings: tuple[str, ...] = ()  # the keys that its section of `config` accepts
    credential_variables: tuple[str, ...] = ()  # environment variables that hold or point at credentials
    # Groups of variables and settings that say the same thing. One in a task's `environment:` displaces the others.
    rival_sources: tuple[tuple[str, ...], ...] = ()
    credential_files: tuple[str, ...] = ()  # their usual files, under `~/`
    # Looking for a cluster logs in to the user's hosts, so it is done last, and by `launch` only when named.
    search_is_intrusive: bool = False
    experimental: bool = False  # checked only against our own reading of its API; the plan says so
    why_only_when_named: str | None = None  # a sentence; with it, a task must name the provider to be planned there


class Provider(ABC):
    """`PROVIDER` in `providers/NAME/provider.py`. Creating one touches no network."""

    about: ClassVar[About]
    listing_lag: float = 0.0  # the longest that a new machine may be missing from listings, in seconds
    poll_seconds: float = 5.0  # the longest pause between listings while waiting
    boot_timeout: float = 900.0

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def check(self) -> Health:
        """Whose the credentials are and what is missing."""

    def offers(self, wanted: Resources, num_nodes: int) -> list[Offer]:
        """With `live_offers`: what could be had now. Where machines are cut to size, cut them to `wanted`."""
        return []

    def localize(self, offers: Sequence[Offer]) -> list[Offer]:
        """Fit matching offers to this account: zone names, enabled regions, reservations at price 0.

        An offer that names a region and no zone (there was no price list) may become one for each zone.
        """
        return list(offers)

    def uses_reservations(self) -> bool:
        """Whether `localize` may lower a price. If not, it may be given only the cheapest offers."""
        return False

    def family_of(self, offer: Offer) -> str | None:
        """The same for all offers that share a quota in their region. Asked after a failure of the scope "family"."""
        return offer.accelerator.name if offer.accelerator else offer.instance_type

    def stock(self, region: str | None = None) -> list[Stock]:
        """Free and total accelerators, where the provider can count them. Only `region` is of interest, if given."""
        return []

    def validate(self, spec: Spec) -> list[str]:
        """Raise `InputError` for what can be refused without a call. Returns warnings."""
        return []

    def capabilities_of(self, subject: Machine | Spec) -> Capabilities:
        """Those in `about`, with `stopped_still_bills` as it is for this kind of machine. Never raises."""
        return self.about.capabilities

    def can_stop(self, spec: Spec) -> bool:
        """Whether machines made from `spec` will be able to stop and start again."""
        return self.about.capabilities.stop

    def can_end_itself(self, spec: Spec) -> bool:
        """Whether machines made from `spec` will be able to stop their own bill."""
        return self.about.capabilities.self_stop

    def needs_reap(self, machine: Machine) -> bool:
        """Whether the machine may be unable to stop its own bill, so that `reap` must apply the rules to it."""
        return self.about.capabilities.rented and not self.about.capabilities.self_stop

    def why_not_stop(self, machine: Machine) -> str | None:
        """Why this machine can't be stopped and started again, or None if it can."""
        return None if self.about.capabilities.stop else f"{self.about.title} can't stop a machine"

    def bootstrap(self, spec: Spec, check_mode: bool = False) -> bool:
        """Network, firewall, identity and SSH key. Returns whether something changed, or would."""
        return False

    @abstractmethod
    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        """One cluster's machines, or those of all clusters, from labels alone. Never one that is not ours.

        `near` allows looking only in that place's region. Without it, look everywhere.
        """

    @abstractmethod
    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        """Make a machine for each slot, labelled and with its lifetime armed. It need not wait for them to run.

        A lost reply, a repeated call or a racing controller must not make a second machine for a slot.
        After a failure, machines may be left: the caller rolls them back.
        """

    @abstractmethod
    def delete(self, machines: Sequence[Machine]) -> None:
        """Begin to delete machines and their boot disks. One that is gone already is fine."""

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        """Move the deadline that the provider holds for running machines, or raise `BadRequestError` with why not.

        Returns whether it changed. The caller tells the watchdog on each node.
        """
        return False

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        """What one cluster, or every cluster, owns besides its machines."""
        return []

    def cancel_requests(self, key: str, near: Place | None = None) -> bool:
        """Withdraw whatever could still bring machines into being. Called before they are deleted."""
        return False

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        """Delete all that `leftovers` lists, once the machines are gone. `BusyError` asks to be called again."""
        return False

    def restrict_ssh(self, spec: Spec, machines: Sequence[Machine], check_mode: bool = False) -> bool:
        """Let SSH in from the ranges in the settings alone. Without that setting it stays as it is."""
        return False

    def endpoints(self, machines: Sequence[Machine], ports: Sequence[str]) -> dict[str, str]:
        """`{"8000": "ADDRESS:PORT"}`, waiting within a limit for an address. `machines[0]` is the head."""
        head = machines[0].hosts[0]
        return {port: f"{head.external_ip or head.internal_ip}:{port}" for port in ports}

    def authorize(self, machines: Sequence[Machine], public_key: str) -> None:
        """Let `public_key` in, through the provider, for at least a minute. Called only after SSH refused it."""
        raise BadRequestError(
            f"{self.about.title} can't add a key to a running machine. Set sky_ssh_key to the key that launched it."
        )

    def host_keys(self, machine: Machine) -> list[list[str]] | None:
        """For each host its public keys (`TYPE BASE64`); an empty list until they are published.

        None if the provider can't tell: the key first seen is then pinned.
        """
        return None

    @abstractmethod
    def access(self, machine: Machine, host: int = 0) -> Access:
        """How to reach one host of a running machine."""

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        """The `Context.settings` with which the head can stop and delete its own cluster; None if it can't.

        They are stored on the head, so they hold the user's own key only where the user allowed that.
        """
        return None
