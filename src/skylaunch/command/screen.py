"""All that the command prints. On a terminal, the last line shows what takes its time, and is redrawn."""

from __future__ import annotations

import contextlib
import os
import stat
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

STDOUT, STDERR = 1, 2
_RED, _GREEN, _YELLOW, _CYAN = 31, 32, 33, 36
_ERASE = "\r\x1b[K"
_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.1
_QUIET_SECONDS = 0.3  # what is over sooner gets no spinner
_BAR_WIDTH = 20
_PLAIN_PROGRESS_SECONDS = 30


@dataclass
class _Stage:
    title: str
    keeps_line: bool
    detail: str = ""
    began: float = field(default_factory=time.monotonic)


class Screen:
    """It writes to the descriptors themselves, so that the handler of Ctrl-C may use it at any moment."""

    def __init__(self, messages_to: int, output_to: int) -> None:
        self._messages_to, self._output_to = messages_to, output_to
        self.is_live = os.isatty(STDERR) and os.environ.get("TERM") != "dumb"
        self._has_colour = self.is_live and not os.environ.get("NO_COLOR")
        self.has_shown_output = False
        self.lost_output: OSError | None = None  # why standard output did not take all
        self._turn = threading.RLock()
        self._stage: _Stage | None = None
        self._is_within_a_block = False
        self._transfers: dict[str, tuple[int, int]] = {}
        self._next_plain_progress = 0.0
        self._is_drawn = self._is_mid_line = self._is_ticking = False

    def say(self, text: str) -> None:
        self.line(self._messages_to, text)

    def warn(self, text: str) -> None:
        self.line(STDERR, f"{self._painted('Warning:', _YELLOW)} {text}")

    def fail(self, text: str) -> None:
        self.line(STDERR, f"{self._painted('Error:', _RED)} {text}")

    def line(self, descriptor: int, text: str) -> None:
        with self._turn:
            if self._is_mid_line and (descriptor == self._output_to or self.is_live):
                self._is_mid_line = False
                self.write(descriptor, "\n")
            self.write(descriptor, f"{text}\n")

    def output(self, data: bytes) -> None:
        """A job's, untouched, so that its own progress bar redraws in place."""
        with self._turn:
            self._end_stage(succeeded=True)
            if failure := self.write(self._output_to, data):
                raise failure  # a job may print for ever, so it is not followed for nobody
            self.has_shown_output, self._is_mid_line = True, not data.endswith(b"\n")

    def write(self, descriptor: int, text: str | bytes) -> OSError | None:
        """A failure is only returned: a line that nobody reads must not leave a launch or a deletion half done."""
        with self._turn:
            try:
                if self._is_drawn:
                    self._is_drawn = False
                    _write(STDERR, _ERASE)
                _write(descriptor, text)
            except OSError as failure:
                self.lost_output = failure if descriptor == STDOUT else self.lost_output
                return failure
            return None

    def last_words(self, text: str) -> None:
        """Ctrl-C also ends the `tee` of `2>&1 | tee log`, so then the terminal gets them too."""
        self.line(STDERR, text)
        with contextlib.suppress(OSError):
            if stat.S_ISFIFO(os.fstat(STDERR).st_mode) and os.isatty(0):
                _write(os.open(os.ttyname(0), os.O_WRONLY | os.O_NOCTTY), f"\n{text}\n")

    @contextlib.contextmanager
    def stage(self, title: str, keeps_line: bool) -> Iterator[None]:
        """Without `keeps_line` it shows only on a terminal, and only while it lasts."""
        was_within = self._is_within_a_block
        self._begin_stage(title, keeps_line)
        self._is_within_a_block, succeeded = True, False
        try:
            yield
            succeeded = True
        finally:
            self._is_within_a_block = was_within
            self._end_stage(succeeded)

    def engine_stage(self, title: str | None) -> None:
        with self._turn:
            if self._is_within_a_block:
                if self._stage:
                    self._stage.detail = title or ""
            elif title:
                self._begin_stage(title, keeps_line=True)
            else:
                self._end_stage(succeeded=True)

    def transfer(self, node: str, done: int, total: int) -> None:
        """Nodes that are served at once share one bar."""
        with self._turn:
            now = time.monotonic()
            if not self._transfers:
                self._next_plain_progress = now + _PLAIN_PROGRESS_SECONDS
            self._transfers[node] = done, total
            if all(done >= total for done, total in self._transfers.values()):
                self._transfers.clear()
            elif self.is_live:
                self._keep_ticking()
            elif now >= self._next_plain_progress:
                self._next_plain_progress = now + _PLAIN_PROGRESS_SECONDS
                self.line(STDERR, f"Copied {self._amounts()[1]}")

    @contextlib.contextmanager
    def standing_still(self) -> Iterator[None]:
        """For a question, which nothing may draw over."""
        with self._turn:
            self.write(STDERR, "")
            yield

    def erase_echo(self) -> None:
        """The terminal has written ^C."""
        if self.is_live and not self._is_mid_line:
            self.write(STDERR, _ERASE)

    def close(self, succeeded: bool) -> None:
        with self._turn:
            self._transfers.clear()
            self._end_stage(succeeded)
            self.write(STDERR, "\n" if self._is_mid_line and self.is_live else "")
            self._is_mid_line = False

    def _begin_stage(self, title: str, keeps_line: bool) -> None:
        with self._turn:
            self._end_stage(succeeded=True)
            self._stage = _Stage(title, keeps_line)
            if self.is_live:
                self._keep_ticking()
            elif keeps_line:
                self.line(STDERR, title)

    def _end_stage(self, succeeded: bool) -> None:
        with self._turn:
            stage, self._stage = self._stage, None
            if stage and self.is_live and stage.keeps_line:
                mark = self._painted("✓", _GREEN) if succeeded else self._painted("✗", _RED)
                self.line(STDERR, f"{mark} {stage.title} ({_elapsed(stage.began, 1)})")
            elif stage:
                self.write(STDERR, "")

    def _keep_ticking(self) -> None:
        if not self._is_ticking:
            self._is_ticking = True
            threading.Thread(target=self._tick, daemon=True).start()

    def _tick(self) -> None:
        with contextlib.suppress(OSError):  # the terminal is gone
            while True:
                time.sleep(_FRAME_SECONDS)
                with self._turn:
                    if not self._is_mid_line and (text := self._last_line()):
                        frame = _FRAMES[int(time.monotonic() / _FRAME_SECONDS) % len(_FRAMES)]
                        self._is_drawn = True
                        _write(STDERR, f"\r{self._painted(frame, _CYAN)} {text}\x1b[K")
                    else:
                        self.write(STDERR, "")

    def _last_line(self) -> str:
        """It must fit the terminal: a line that wraps can't be erased."""
        stage = self._stage
        if not self._transfers and (stage is None or time.monotonic() - stage.began < _QUIET_SECONDS):
            return ""
        room = (os.get_terminal_size(STDERR).columns or 80) - 3
        title = ": ".join(filter(None, (stage.title, stage.detail))) if stage else "Copying"
        rest = f" ({_elapsed(stage.began, 0)})" if stage else ""
        if self._transfers:
            share, amounts = self._amounts()
            rest += f" {('█' * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, '░')} {amounts}"
        return f"{title[: max(room - len(rest), 10)]}{rest}"[:room]

    def _amounts(self) -> tuple[float, str]:
        done, total = map(sum, zip(*self._transfers.values(), strict=True))
        size, unit = next(each for each in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")) if total >= each[0])
        return done / total, f"{100 * done // total}% of {total / size:.1f} {unit}"

    def _painted(self, text: str, colour: int) -> str:
        return f"\x1b[{colour}m{text}\x1b[0m" if self._has_colour else text


def _elapsed(began: float, digits: int) -> str:
    minutes, seconds = divmod(time.monotonic() - began, 60)
    return f"{minutes:.0f} min {int(seconds)} s" if minutes else f"{seconds:.{digits}f} s"


def _write(descriptor: int, text: str | bytes) -> None:
    data = text if isinstance(text, bytes) else text.encode(errors="replace")
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:  # another program has made the terminal or the pipe non-blocking
            time.sleep(0.01)
