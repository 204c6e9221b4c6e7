"""The jobs controller's disk. Its being full delays launches and costs log lines, but ends no job."""

from __future__ import annotations

import errno
import os
import shutil
from pathlib import Path

from ..node import reserve
from ..node.layout import Layout

_KEPT_FROM_LOGS = 8 * 1024 * 1024  # for the database and for launches


class Disk:
    def __init__(self, folder: Path) -> None:
        """`folder` is the controller's, in the node's folder."""
        self._folder = folder

    def is_full(self) -> bool:
        return reserve.is_full(self._folder)

    def make_room(self) -> bool:
        return reserve.make_room(Layout(self._folder.parent))

    def require_room_for_logs(self) -> None:
        if shutil.disk_usage(self._folder).free < _KEPT_FROM_LOGS:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
