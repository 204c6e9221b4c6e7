"""All that an operation knows of the world: the home, the credentials, and whom to report to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..cluster.provider import About, Context, Provider
from ..errors import InputError
from ..providers import registry
from ..task.infra import parse_infra
from ..task.values import did_you_mean
from ..waiting import Say, say_nothing
from .agents import Agents
from .cache import ClusterCache
from .keys import Key, controller_key
from .request import Request, merged
from .task_environment import displaced_settings

Inventory = Callable[[str], Mapping[str, Mapping[str, Any]]]


def _ignore(value: object) -> None:
    pass


def _no_hosts(group: str) -> Mapping[str, Mapping[str, Any]]:
    return {}


@dataclass(frozen=True)
class Reporter:
    """The engine only ever writes to it."""

    say: Say = say_nothing
    warn: Say = say_nothing
    differs: Say = say_nothing  # one line of what changed, or would
    note: Callable[[object], None] = _ignore  # each value as soon as it is known, so that a failure loses none
    stage: Callable[[str | None], None] = _ignore  # what takes its time from now on; None once that is over
    output: Callable[[bytes], None] | None = None  # a job's log as it is. Without this, its lines are said
    transfer: Callable[[str, int, int], None] | None = None  # a node, and the bytes done and in all


@dataclass(frozen=True)
class Environment:
    home: Path
    environ: Mapping[str, str] = field(repr=False)
    key: str  # of the cluster in hand, whose remembered settings and SSH files apply
    config: Mapping[str, Any] = field(repr=False)  # each provider's settings
    listed: tuple[str, ...]  # the providers of `sky_providers`
    named: tuple[str, ...]  # those that `sky_infra` or the task names
    named_outrank_listed: bool
    ssh_key: Path | None
    under_awx: bool
    reporter: Reporter = Reporter()
    check_mode: bool = False
    inventory: Inventory = _no_hosts
    standing: Mapping[str, Any] = field(default_factory=dict, repr=False)  # `config.yaml`, which all else outranks
    agents: Agents = field(default_factory=Agents, repr=False)

    @classmethod
    def of(
        cls,
        request: Request,
        reporter: Reporter | None = None,
        check_mode: bool = False,
        inventory: Inventory = _no_hosts,
    ) -> Environment:
        return cls(
            request.home,
            request.environ,
            request.cluster.key,
            request.stated_config,
            tuple(map(_provider_name, request.get("providers", ()))),
            tuple(request.named_providers),
            "infra" in request.values,
            request.get("ssh_key"),
            bool(request.awx),
            reporter or Reporter(),
            check_mode,
            inventory,
            request.standing_config,
        )

    def about_cluster(self, key: str) -> Environment:
        return replace(self, key=key)

    def say(self, message: str) -> None:
        self.reporter.say(message)

    def warn(self, message: str) -> None:
        self.reporter.warn(message)

    def differs(self, *lines: str) -> None:
        for line in lines:
            self.reporter.differs(line)

    def note(self, value: object) -> None:
        self.reporter.note(value)

    @cached_property
    def cache(self) -> ClusterCache:
        return ClusterCache(self.home, self.key)

    @property
    def login_key(self) -> Key:
        return controller_key(self.home, self.ssh_key, self.environ if self.under_awx else None)

    def context(self, name: str) -> Context:
        remembered = self.cache.place
        settings = self.cache.settings if remembered and remembered.provider == name else {}
        settings = {**self.standing.get(name, {}), **settings}
        displaced = displaced_settings(self.environ, registry.about(name)) if settings else ()
        settings = {key: value for key, value in settings.items() if key not in displaced}
        settings = merged(settings, self.config.get(name, {}))
        return Context(self.home, settings, self.environ, self.reporter.say, self.inventory)

    def provider(self, name: str) -> Provider:
        if name not in self._loaded:
            self._loaded[name] = registry.load(name, self.context(name))
        return self._loaded[name]

    def has_credentials(self, name: str) -> bool:
        return registry.about(name).has_credentials(self.context(name))

    @cached_property
    def enabled(self) -> list[About]:
        """The providers that the user listed, or else those with credentials. `local` and named ones always count."""
        names = list(self.listed) or [name for name in registry.names() if self.has_credentials(name)]
        if self.named_outrank_listed or not self.listed:
            names += [name for name in self.named if name in registry.names()]
        return [registry.about(name) for name in dict.fromkeys(["local", *names])]

    @property
    def usable(self) -> list[About]:
        """Those that may hold a cluster. One that was asked for counts without credentials, so that it is reported."""
        return [about for about in self.enabled if self.is_asked_for(about.name) or self.has_credentials(about.name)]

    def is_asked_for(self, name: str) -> bool:
        """Whether the user named the provider, as opposed to merely having its credentials."""
        return name in (*self.listed, *self.named)

    @cached_property
    def _loaded(self) -> dict[str, Provider]:
        """Each signs in once."""
        return {}


def _provider_name(word: str) -> str:
    if word.lower() in registry.names():
        return word.lower()
    name = parse_infra(word, "sky_providers").provider or ""
    if name not in registry.names():
        advice = did_you_mean(word, registry.names()) or f" The providers are {', '.join(registry.names())}."
        raise InputError(f"sky_providers: there is no provider {word!r}.{advice}")
    return name
