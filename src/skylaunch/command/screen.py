"""All that the command prints."""

from __future__ import annotations

import os
import threading

STDOUT, STDERR = 1, 2


class Screen:
    def __init__(self, messages_to: int, output_to: int) -> None:
        self._messages_to, self._output_to = messages_to, output_to
        self._turn = threading.RLock()

    def say(self, text: str) -> None:
        self.write(self._messages_to, f"{text}\n")

    def warn(self, text: str) -> None:
        self.write(STDERR, f"Warning: {text}\n")

    def fail(self, text: str) -> None:
        self.write(STDERR, f"Error: {text}\n")

    def write(self, descriptor: int, text: str) -> None:
        data = text.encode(errors="replace")
        with self._turn:
            while data:
                data = data[os.write(descriptor, data) :]
