"""How the agent answers: marked lines of JSON, so that a login's banner can't be taken for one."""

from __future__ import annotations

import contextlib
import json
import os
import select
import threading
from typing import Any

from ..protocol.agent import MARK


class Reply:
    def __init__(self) -> None:
        # The replies get a descriptor to themselves, which no child inherits or writes to.
        self._stream = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._lock = threading.Lock()

    def send(self, payload: bytes = b"", **frame: Any) -> None:
        # A stage goes on when the connection drops. The controller comes back for its outcome.
        with self._lock, contextlib.suppress(OSError):
            self._stream.write(MARK + json.dumps({**frame, "size": len(payload)}).encode() + b"\n" + payload)
            self._stream.flush()

    def say(self, message: str) -> None:
        self.send(say=message)

    def is_unheard(self) -> bool:
        """Whether the controller has gone."""
        watcher = select.poll()
        watcher.register(self._stream, 0)
        return bool(watcher.poll(0))
