"""The values that cross the provider contract."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from ..plan.offer import Offer, Place
from ..task.model import Resources, Volume
from .record import Record

# "failed" still exists but will never run again: preempted, evicted, in error. A deleted machine is not listed.
State = Literal["starting", "running", "stopping", "stopped", "deleting", "failed"]
HEAD_SLOT = 0


@dataclass(frozen=True)
class Address:
    internal_ip: str | None = None
    external_ip: str | None = None


@dataclass(frozen=True)
class Machine:
    """One node. Slots number a cluster's machines from 0, the head; a replacement takes the slot that fell free."""

    id: str
    key: str  # the cluster's
    slot: int | None  # None until the provider has given it one, which `create` then does
    state: State
    place: Place
    hosts: tuple[Address, ...] = (Address(),)  # several only for a TPU slice
    record: Record | None = None  # None where the provider has no room for it
    created_at: float | None = None
    started_at: float | None = None  # the latest start
    stopped_at: float | None = None
    expires_at: float | None = None  # the end of its hard lifetime
    reason: str | None = None  # why it failed, or what it waits for
    details: Mapping[str, str] = field(default_factory=dict)  # for the provider's own use; never a secret
    offer: Offer | None = None  # its size and price as the provider lists them, where there is no record
    labels: Mapping[str, str] = field(default_factory=dict)  # all of them, where the provider is `Labelled`


@dataclass(frozen=True)
class Lifetime:
    """What the create call arms, so that it holds even if no controller ever comes back."""

    expires_at: float | None = None
    watchdog_seconds: int | None = None
    delete: bool = False  # end the machine by deleting it, even if it could stop


@dataclass(frozen=True)
class Spec:
    """The machines that a cluster should have, in one place."""

    record: Record
    offer: Offer
    resources: Resources = field(default_factory=Resources)
    volumes: tuple[Volume, ...] = ()
    buckets: tuple[str, ...] = ()  # URLs that the node's identity should reach
    lifetime: Lifetime = Lifetime()
    public_key: str = ""
    manages_clusters: bool = False  # a jobs controller: its identity may launch on this provider
    port_sources: tuple[str, ...] = ()  # IPv4 ranges that alone may reach the ports; any other port but SSH is closed
    queue_seconds: float = 0  # how long `create` may wait, where a provider has a queue

    @property
    def key(self) -> str:
        return self.record.id.key

    @property
    def place(self) -> Place:
        return self.offer.place


@dataclass(frozen=True)
class Leftover:
    """Something besides a machine that a cluster owns: a firewall rule, a template, a queued request."""

    key: str
    kind: str
    name: str
    place: Place
    created_at: float | None = None
    expires_at: float | None = None  # a queued request is left alone by `reap` until then


@dataclass(frozen=True)
class Health:
    """What `check` shows. `problems` holds one sentence each, with the cure."""

    identity: str | None = None
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class SshAccess:
    host: str
    user: str | None = None
    port: int | None = None
    proxy_command: str | None = None
    # The rest is for hosts that the user's own inventory describes.
    own_settings: bool = False  # keep the user's keys and known hosts instead of the cluster's
    options: tuple[str, ...] = ()
    password: str | None = field(default=None, repr=False)
    become_password: str | None = field(default=None, repr=False)
    variables: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class CommandAccess:
    """Reached by a program: `argv` followed by a command's words runs it on the node, with its streams and status."""

    argv: tuple[str, ...] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)  # `ansible_connection` and what it needs
    root: str | None = None  # the node's folder, where it is not the usual one
    terminal_argv: tuple[str, ...] = ()  # in place of `argv`, for a command that is to have the user's terminal
    shared_folder: str | None = None  # on a disk that all nodes see, for files on their way to them
    warm_sign: str | None = None  # a path that exists while `argv` needs no new login, and so may be run on a guess


Access: TypeAlias = "SshAccess | CommandAccess"
