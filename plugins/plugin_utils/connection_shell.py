"""A task's own Ansible connection, `become` and `environment`, as a `Shell`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.remote.channel import Completed, ConnectionLostError, Shell
from ..module_utils.waiting import retry
from .internals import Action

TRIES = 7


class ConnectionShell(Shell):
    """Only commands that ask for root go through `become`."""

    def __init__(self, action: Action, name: str) -> None:
        self.name = name
        self._action = action
        self._was_reached = False

    def run(self, argv: Sequence[str], stdin: bytes = b"", as_root: bool = False) -> Completed:
        def is_dropped(error: Exception) -> bool:
            return self._was_reached and isinstance(error, AnsibleConnectionFailure)

        try:
            done = retry(lambda: self._action.run_on_host(shlex.join(argv), stdin, as_root), is_dropped, TRIES)
        except AnsibleConnectionFailure as error:
            raise ConnectionLostError(f"Can't reach {self.name}: {error}") from error
        self._was_reached = True
        return Completed(done["rc"], done["stdout"].encode(errors="replace"), done["stderr"].encode(errors="replace"))
