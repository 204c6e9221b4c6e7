"""What all parts of a running skylet share."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..node.layout import Layout
from .bell import Bell
from .ray_link import RayLink
from .settings import Host, Settings
from .store import Store
from .vitals import Vitals


@dataclass(frozen=True)
class Context:
    layout: Layout
    settings: Settings
    store: Store
    link: RayLink
    news: Bell = field(default_factory=Bell)  # a job has printed something or changed its status
    vitals: Vitals = field(default_factory=Vitals)

    @property
    def hosts(self) -> list[Host]:
        return sorted(self.settings.nodes, key=lambda host: host.index) or [Host(0, "127.0.0.1", str(self.layout.root))]

    def host(self, index: int) -> Host:
        """A host that has left the settings is still asked for, and found to be lost."""
        return next((host for host in self.hosts if host.index == index), Host(index, "unknown", ""))
