"""The base of providers that are reached with one API key, list all regions at once, and have no idempotency token."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar

from ...cluster.failures import BadRequestError, DeniedError, ProviderError, UnreachableError
from ...cluster.model import Access, Health, Leftover, Lifetime, Machine, Spec, SshAccess
from ...cluster.provider import Context, Provider
from ...plan.offer import Place
from ...task.model import Resources
from .api_key import KeySource
from .calls import Caller, OutcomeUnknownError, ReplyError
from .creation import create_each
from .names import MachineName
from .options import Options
from .ssh_keys import KeyRing, StoredKey

# The inner address of a machine that is a whole cluster. Its public one may be a gateway that it cannot reach.
ALONE = "127.0.0.1"
# The same sky_max_hours, counted from the launch and from the creation of the machine.
_SAME_DEADLINE_SECONDS = 300


def epoch(moment: datetime | str | None) -> float | None:
    """A time without a zone is taken as UTC."""
    if not moment:
        return None
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class KeyedProvider(Provider):
    key_source: ClassVar[KeySource]
    default_endpoint: ClassVar[str]
    user: ClassVar[str]  # `Machine.details` may name another `user`, and a `port`
    renames: ClassVar[bool] = True  # if not, a deadline stays as it was made
    listing_lag = 5.0
    lag_when_unanswered = 0.0  # a longer one, which is worth waiting for only after a create call got no answer

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.caller = Caller(self.about.title, self.kind_of)
        self.options = Options(f"config.{self.about.name}", context.settings)
        self.keys: KeyRing | None = None

    @abstractmethod
    def listing(self) -> Iterable[Machine | None]:
        """Every machine of the account: None for one that is not ours, or is gone."""

    @abstractmethod
    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        """Ask for one machine, with a call that is not repeatable."""

    @abstractmethod
    def remove(self, machine: Machine) -> None:
        """Begin to delete one machine. One that is gone is fine."""

    def rename(self, machine: Machine, name: MachineName) -> None:
        raise BadRequestError(
            f"{self.about.title} can't rename a machine, and its name holds its lifetime. "
            "Leave sky_max_hours as it was, or run down and launch again."
        )

    def kind_of(self, reply: ReplyError) -> type[ProviderError] | None:
        """What the maker's own error means, where its status does not tell."""
        return None

    def identity(self) -> str:
        """For an API that does not say whose key it is."""
        self.machines()
        return f"the API key in {self._credential[1]}"

    @cached_property
    def _credential(self) -> tuple[str, str]:
        found = self.key_source.read(self.context)
        if not found:
            raise DeniedError(f"There is no API key for {self.about.title}. {self.about.credentials_hint}")
        self.caller.secrets.append(found[0])
        return found

    @property
    def api_key(self) -> str:
        return self._credential[0]

    @property
    def endpoint(self) -> str:
        return self.options.url("api_endpoint") or self.default_endpoint

    @property
    def key_may_travel(self) -> bool:
        return self.options.flag("allow_api_key_on_node")

    def flag(self, name: str) -> bool:
        return self.options.flag(name)

    def check(self) -> Health:
        try:
            return Health(self.identity())
        except DeniedError as error:
            hint = self.about.credentials_hint
            return Health(problems=(str(error) if hint in str(error) else f"{error} {hint}",))

    def validate(self, spec: Spec) -> list[str]:
        title, able = self.about.title, self.about.capabilities
        warnings = []
        if self.endpoint and self.key_may_travel:
            warnings.append(f"Your {title} API key goes onto the machines, where every job can read it.")
        if spec.resources.disk_size != Resources().disk_size and not able.disk_size:
            warnings.append(f"resources.disk_size is ignored: on {title} the disk comes with the instance type.")
        return warnings

    def can_stop(self, spec: Spec) -> bool:
        return super().can_stop(spec) and (self.renames or not spec.record.has_lifetime)

    def why_not_stop(self, machine: Machine) -> str | None:
        if machine.expires_at and not self.renames:
            return f"on {self.about.title} the lifetime that sky_max_hours or a budget gave it could not be set again"
        return super().why_not_stop(machine)

    def bootstrap(self, spec: Spec, check_mode: bool = False) -> bool:
        return self.keys is not None and self.keys.ensure(spec.key, spec.public_key, check_mode)

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        try:
            # An item can move from one page to the next between two calls.
            found = {machine.id: machine for machine in self.listing() if machine and key in (None, machine.key)}
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise UnreachableError(f"{self.about.title} lists its machines in an unknown form: {error!r}") from error
        return list(found.values())

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        key, contested = self.keys.claim(spec.key, spec.public_key) if self.keys else (None, False)

        def make(slot: int) -> None:
            try:
                self.make(spec, MachineName(spec.key, slot, spec.lifetime.expires_at), key)
            except OutcomeUnknownError:
                self.listing_lag = max(self.listing_lag, self.lag_when_unanswered)
                raise

        create_each(self, spec, slots, make, contested)

    def delete(self, machines: Sequence[Machine]) -> None:
        self.for_each(machines, self.remove)

    def for_each(self, machines: Sequence[Machine], act: Callable[[Machine], object]) -> None:
        """One machine's failure must not keep the others billing."""
        failures = []
        for machine in machines:
            try:
                act(machine)
            except ProviderError as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        slack = 0 if self.renames else _SAME_DEADLINE_SECONDS
        stale = [each for each in machines if abs((each.expires_at or 0) - (lifetime.expires_at or 0)) > slack]
        for machine in stale:
            self.rename(machine, MachineName(machine.key, machine.slot or 0, lifetime.expires_at))
        return bool(stale)

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        return self.keys.leftovers(key) if self.keys else []

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        return self.keys is not None and self.keys.remove(key)

    def access(self, machine: Machine, host: int = 0) -> Access:
        address, port = machine.hosts[host], machine.details.get("port")
        user = machine.details.get("user") or self.user
        return SshAccess(address.external_ip or address.internal_ip or "", user, int(port) if port else None)

    def can_end_itself(self, spec: Spec) -> bool:
        return self.about.capabilities.self_stop or self.key_may_travel

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        return {"api_key": self.api_key, "api_endpoint": self.endpoint} if self.key_may_travel else None
