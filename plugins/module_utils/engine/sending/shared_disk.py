"""Where nodes share a disk, files cross the network once: to that disk, from which each node takes its own copy."""

from __future__ import annotations

import contextlib
import os
import threading
import uuid
from collections.abc import Sequence

from ...errors import SkyError
from ..nodes import Node
from .copies import Copy

# For less, the further commands take longer than sending it again.
WORTHWHILE_BYTES = 2**20


class SharedDisk:
    def __init__(self, nodes: Sequence[Node]) -> None:
        shared = getattr(nodes[0].access, "shared_folder", None) if nodes[1:] else None
        self._folder = shared and f"{shared}/{uuid.uuid4().hex}"
        self._head = nodes[0]
        self._sent: dict[str, set[str]] = {}
        self._sending = threading.Lock()

    def pass_on(self, node: Node, copy: Copy, paths: Sequence[str], folder: str) -> bool:
        """False if they must be sent to the node itself, as when that disk is full or the node does not see it."""
        entries = copy.entries.values() if copy.is_file else (copy.entries[path] for path in paths)
        if not self._folder or sum(entry[1] for entry in entries if len(entry) == 3) < WORTHWHILE_BYTES:
            return False
        from ...remote import transfer

        try:
            with self._sending:
                sent = self._sent.setdefault(copy.destination, set())
                staged = f"{self._folder}/{list(self._sent).index(copy.destination)}"
                if missing := [path for path in paths if path not in sent]:
                    node.channel.run(["mkdir", "-p", staged])
                    if copy.is_file:
                        transfer.send_file(node.channel, copy.source, staged, missing[0])
                    else:
                        transfer.send_entries(node.channel, copy.source, missing, staged)
                    sent.update(missing)
            transfer.copy_on_node(node.channel, staged, paths, folder)
        except SkyError as error:
            node.say(f"Its files do not go by way of {os.path.dirname(self._folder)}: {str(error).splitlines()[0]}")
            return False
        return True

    def clear(self) -> None:
        if self._folder and self._sent:
            with contextlib.suppress(SkyError):  # the allocation's end removes it too
                self._head.channel.run_once(["rm", "-rf", self._folder])
