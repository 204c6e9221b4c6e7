"""All that a step of a verb works with."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..cluster.provider import About, Context, Provider
from ..errors import InputError
from ..providers import registry
from ..task.infra import parse_infra
from ..task.values import did_you_mean
from ..waiting import Say, say_nothing
from .cache import ClusterCache
from .environment import displaced_settings
from .journal import Journal
from .request import Request


@dataclass
class Run:
    request: Request
    journal: Journal = field(default_factory=Journal)
    check_mode: bool = False
    say: Say = say_nothing
    warn: Say = say_nothing
    inventory: Callable[[str], Mapping[str, Mapping[str, Any]]] = lambda group: {}
    differences: list[str] = field(default_factory=list)  # what the step changed or would, for --diff
    _providers: dict[str, Provider] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.request.cluster.key

    @cached_property
    def cache(self) -> ClusterCache:
        return ClusterCache(self.request.home, self.key)

    def context(self, name: str) -> Context:
        remembered = self.cache.place
        settings = self.cache.settings if remembered and remembered.provider == name else {}
        displaced = displaced_settings(self.request.environ, registry.about(name)) if settings else ()
        settings = {key: value for key, value in settings.items() if key not in displaced}
        settings = {**settings, **self.request.config.get(name, {})}
        return Context(self.request.home, settings, self.request.environ, self.say, self.inventory)

    def provider(self, name: str) -> Provider:
        if name not in self._providers:
            self._providers[name] = registry.load(name, self.context(name))
        return self._providers[name]

    def has_credentials(self, name: str) -> bool:
        return registry.about(name).has_credentials(self.context(name))

    @cached_property
    def enabled(self) -> list[About]:
        """The providers that the user listed, or else those with credentials. `local` and named ones always count."""
        listed = [_provider_name(word) for word in self.request.get("providers", ())]
        names = listed or [name for name in registry.names() if self.has_credentials(name)]
        if "infra" in self.request.values or not listed:
            names += [name for name in self.request.named_providers if name in registry.names()]
        return [registry.about(name) for name in dict.fromkeys(["local", *names])]

    @property
    def usable(self) -> list[About]:
        """Those that may hold a cluster. One that was asked for counts without credentials, so that it is reported."""
        return [about for about in self.enabled if self.is_asked_for(about.name) or self.has_credentials(about.name)]

    def is_asked_for(self, name: str) -> bool:
        """Whether the user named the provider, as opposed to merely having its credentials."""
        return name in (*map(_provider_name, self.request.get("providers", ())), *self.request.named_providers)


def _provider_name(word: str) -> str:
    if word.lower() in registry.names():
        return word.lower()
    name = parse_infra(word, "sky_providers").provider or ""
    if name not in registry.names():
        advice = did_you_mean(word, registry.names()) or f" The providers are {', '.join(registry.names())}."
        raise InputError(f"sky_providers: there is no provider {word!r}.{advice}")
    return name
