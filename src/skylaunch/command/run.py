"""One run of a verb: the engine, the screen, the question, and how it all ends."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from types import FrameType
from typing import Any, NoReturn

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Reporter
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.interruption import HALF_BUILT
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Part
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.columns import render

from ..call import Call, Operation, Words, in_words
from . import exit_status
from .screen import STDERR, STDOUT, Screen
from .wording import for_the_command, with_cure

_UNCONFIRMED = "What was being ended is not confirmed gone, and may go on billing. Run the same command again."


class Run(Call):
    def __init__(self, dryrun: bool, inventories: Sequence[str], yes: bool, as_json: bool, shows_log: bool) -> None:
        self.yes, self.as_json = yes, as_json
        screen = Screen(STDERR if as_json or (shows_log and not dryrun) else STDOUT, STDERR if as_json else STDOUT)
        self.screen = screen
        self._foretold: list[str] = []
        reporter = Reporter(
            say=partial(self._tell, screen.say),
            warn=partial(self._tell, cache(screen.warn)),  # each warning once, as under Ansible
            stage=screen.engine_stage,
            output=self._output,
            transfer=screen.transfer,
        )
        super().__init__({}, reporter, dryrun, inventories)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.say(render(header, rows))

    def stage(self, title: str, keeps_line: bool = True) -> contextlib.AbstractContextManager[None]:
        return self.screen.stage(title, keeps_line)

    def confirm(self, question: str, by_default: bool = False) -> None:
        if self.yes or self.dryrun:
            return
        question = self.masker.mask(question)
        if not os.isatty(0):
            raise InputError(f"There is no terminal to ask at, so nothing was changed. Add -y to agree: {question}")
        with self.screen.standing_still():
            early = _typed_ahead()
            if self.screen.write(STDERR, f"{question} [{'Y/n' if by_default else 'y/N'}] {early}"):
                raise InputError("The question can't be shown, so nothing was changed. Add -y to agree.")
            answer = early or _typed_line()
            self.screen.write(STDERR, "" if answer else "\n")
        if not (answer.strip().lower() in ("y", "yes") or (by_default and answer == "\n")):
            raise _DeclinedError("Nothing was changed.")

    def do_if_agreed(
        self, operation: Operation, request: Request, question: Words, title: str = "", by_default: bool = False
    ) -> None:
        if not (self.yes or self.dryrun):
            env, said, since = self.env(request), list[str](), len(self.reported)

            def keep(show: Callable[[str], None], text: str) -> None:
                show(text)
                said.append(self.masker.mask(text))

            reporter = replace(env.reporter, say=partial(keep, env.say), warn=partial(keep, env.warn))
            with self.stage("Planning", keeps_line=False):
                if not operation(replace(env, check_mode=True, reporter=reporter), request):
                    return
            self.confirm(question if isinstance(question, str) else question(), by_default)
            self._foretold = said
            del self.reported[since:]
        super().do_if_agreed(operation, request, question, title, by_default)

    def output_line(self, text: str) -> None:
        """An answer for a script, which stands alone on standard output."""
        self.screen.output(f"{text}\n".encode(errors="replace"))

    def to_its_end(self, work: Callable[[], int | None]) -> int:
        """The exit status."""
        numbers = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
        earlier = {number: signal.signal(number, self._interrupted) for number in numbers}
        try:
            try:
                status = work() or 0
                self.screen.close(succeeded=True)
                self._publish(self.close())
            except click.UsageError:
                raise
            except Exception as error:
                status = self._report(error)
            if lost := self.screen.lost_output:
                status = self._report_loss(lost, status)
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
        return status

    def _tell(self, show: Callable[[str], None], text: str) -> None:
        if text in self._foretold:  # the plan, which stands above the question
            self._foretold.remove(text)
        else:
            show(for_the_command(text, self.names))

    def _output(self, data: bytes) -> None:
        """The cluster has masked its job's secrets. A password in a URL is masked only here."""
        if b"://" in data:
            data = self.masker.mask(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        self.screen.output(data)

    def _report(self, error: Exception) -> int:
        from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.following import JobFailedError

        if error is self.screen.lost_output:
            self.screen.close(succeeded=False)
            self._closed_with("Standard output was lost, so the job was not followed to its end.")
            return 0
        message, status = str(error), exit_status.of_error(str(error))
        if isinstance(error, JobFailedError):
            message = error.brief if self.screen.has_shown_output else message
            status = exit_status.of_failed_jobs(self.result)
        elif isinstance(error, OSError):
            message = in_words(error)
        elif not isinstance(error, SkyError):
            message = f"Skylaunch has a bug: {type(error).__name__}: {error}. {self._traceback(error)}"
        message = for_the_command(with_cure(self.masker.mask(message)), self.names)
        self.screen.close(succeeded=False)
        if isinstance(error, _DeclinedError):
            self.screen.line(STDERR, message)
        else:
            self.screen.fail(message)
        self._publish(self._closed_with(message))
        return status

    def _report_loss(self, lost: OSError, status: int) -> int:
        if isinstance(lost, BrokenPipeError):  # as after `| head`
            return status or 128 + signal.SIGPIPE
        self.screen.fail(f"Can't write to standard output: {lost.strerror}. Send it elsewhere.")
        return status or exit_status.FAILED

    def _traceback(self, error: Exception) -> str:
        if not os.environ.get("SKYLAUNCH_DEBUG"):
            return "Run it with SKYLAUNCH_DEBUG=1, and report it."
        import traceback

        return "\n" + "".join(traceback.format_exception(error))

    def _closed_with(self, error: str) -> dict[str, Any]:
        try:
            return self.close(error)
        except (SkyError, OSError):  # the result's file, which may be what the error is about
            return self.result | {"error": error}

    def _publish(self, result: Mapping[str, Any]) -> None:
        if self.as_json:
            self.screen.line(STDOUT, json.dumps(result, indent=2))

    def _interrupted(self, number: int, frame: FrameType | None) -> NoReturn:
        """Nothing is unwound, as threads that are at work would be waited for. Every step survives a killed client."""
        signal.signal(number, signal.SIG_DFL)
        try:
            self.screen.erase_echo()
            self.screen.close(succeeded=False)
            going_on = filter(None, (farewell.in_words() for farewell in self.farewells.values()))
            words = for_the_command("\n".join(going_on), self.names) or (_UNCONFIRMED if self.is_ending else "")
            if self._is_half_built():
                self.reported.append(Part("cluster.status", "INIT"))
            self.screen.last_words(f"Interrupted. {words}".strip())
            self._publish(self._closed_with(f"Interrupted. {words}".strip()))
        finally:
            signal.raise_signal(number)  # so that a script's loop ends too
            os._exit(128 + number)

    def _is_half_built(self) -> bool:
        """Its machines run, so the provider calls it UP."""
        cluster = self.result.get("cluster", {})
        farewell = self.farewells.get(cluster.get("key"))
        return farewell is not None and farewell.remark == HALF_BUILT and cluster["status"] == "UP"


class _DeclinedError(SkyError):
    pass


def _typed_line() -> str:
    """A terminal hands over one line at a time."""
    return os.read(0, 4096).decode(errors="replace")


def _typed_ahead() -> str:
    """An Enter that was pressed before the question stood there is no answer to it."""
    while select.select([0], [], [], 0)[0]:
        if (line := _typed_line() or "n\n").strip():  # Ctrl-D is a no
            return line
    return ""
