"""What the controller remembers of a cluster. All of it can be lost: it only saves time."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..masking import looks_like_credential
from ..node.stages import write_private
from ..plan.offer import Place
from ..providers import registry
from . import ssh_file

FORMAT = 1


class ClusterCache:
    def __init__(self, home: Path, key: str) -> None:
        self._home = home
        self.folder = home / "clusters" / key
        self.known_hosts = self.folder / "known_hosts"
        self.ssh_config = self.folder / "ssh_config"
        self.sockets = self.folder / "sockets"  # a link to each kept SSH connection
        self._file = self.folder / "place.json"

    @property
    def place(self) -> Place | None:
        stored = self._read().get("place")
        return Place(*stored) if stored else None

    @property
    def settings(self) -> dict[str, Any]:
        """The provider's settings at launch, such as a project, without which the cluster might not be found."""
        return self._read().get("settings", {})

    def remember(self, place: Place, settings: Mapping[str, Any]) -> None:
        plain = {
            name: value
            for name, value in settings.items()
            if isinstance(value, str | int | float) and not looks_like_credential(name, str(value))
        }
        stored = {"format": FORMAT, "place": [place.provider, place.region, place.zone], "settings": plain}
        if stored != self._read():
            write_private(self._file, json.dumps(stored))

    def hang_up(self) -> None:
        from ..remote.connect import close_socket

        for link in self.sockets.glob("*"):
            close_socket(link.readlink())
            link.unlink(missing_ok=True)

    def forget(self) -> None:
        self.hang_up()
        ssh_file.drop(self._home, self.folder.name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _read(self) -> dict[str, Any]:
        try:
            stored = json.loads(self._file.read_text())
        except (OSError, ValueError):
            return {}
        return stored if _is_whole(stored) else {}


def _is_whole(stored: Any) -> bool:
    match stored:
        case {"place": [str(provider), str() | None, str() | None], "settings": dict()}:
            return stored.get("format") == FORMAT and provider in registry.names()
    return False
