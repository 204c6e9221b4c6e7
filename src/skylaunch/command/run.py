"""One run of a verb: the engine, the screen, the question, and how it all ends."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Reporter
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.columns import render

from ..call import Call
from .screen import STDERR, STDOUT, Screen


class Run(Call):
    def __init__(
        self,
        variables: Mapping[str, Any],
        dryrun: bool,
        inventories: Sequence[str],
        yes: bool,
        as_json: bool,
        shows_log: bool,
    ) -> None:
        self.yes, self.as_json = yes, as_json
        self.screen = Screen(STDERR if as_json or (shows_log and not dryrun) else STDOUT, STDERR if as_json else STDOUT)
        super().__init__(variables, Reporter(self.screen.say, self.screen.warn), dryrun, inventories)

    def say(self, text: str) -> None:
        self.reporter.say(text)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.say(render(header, rows))

    def confirm(self, question: str, by_default: bool = False) -> None:
        """Returns only if the answer is yes. Say first what is at stake."""
        if self.yes or self.dryrun:
            return
        question = self.masker.mask(question)
        if not os.isatty(0):
            raise InputError(f"There is no terminal to ask at, so nothing was changed. Add -y to agree: {question}")
        self.screen.write(STDERR, f"{question} [{'Y/n' if by_default else 'y/N'}] ")
        answer = sys.stdin.readline()
        if not (answer.strip().lower() in ("y", "yes") or (by_default and answer == "\n")):
            raise SkyError("Nothing was changed.")

    def to_its_end(self, work: Callable[[], int | None]) -> int:
        """The exit status."""
        failure = {}
        try:
            status = work() or 0
        except (SkyError, OSError) as error:
            status, failure = 1, {"error": self.masker.mask(str(error))}
            self.screen.fail(failure["error"])
        if self.as_json:
            self.screen.write(STDOUT, json.dumps(self.result | failure, indent=2) + "\n")
        return status
