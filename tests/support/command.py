"""Runs the `skylaunch` command: in this process, as a program, or at a pseudo-terminal."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from dataclasses import dataclass

from skylaunch.command.main import main

PROGRAM = (sys.executable, "-m", "skylaunch")


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return (self.out + self.err).splitlines()


def in_process(monkeypatch, capfd, *words):
    capfd.readouterr()
    monkeypatch.setattr(sys, "argv", ["skylaunch", *map(str, words)])
    try:
        main()
    except SystemExit as end:
        return Ended(end.code or 0, *capfd.readouterr())
    raise AssertionError("main returned")


def skylaunch(user, *words, status=0, program=PROGRAM, cwd=None, env=None):
    """`user` has a `folder` and an `env`, as a controller of Ansible's does."""
    options = {"cwd": cwd or user.folder, "env": {**user.env, **(env or {})}, "stdin": subprocess.DEVNULL}
    done = subprocess.run([*program, *map(str, words)], capture_output=True, check=False, timeout=500, **options)
    ended = Ended(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert ended.status == status, f"{words}: {ended}"
    return ended


def as_shown(data):
    """The lines that a terminal is left with, for the few controls that the command and a progress bar use."""
    lines = []
    for line in re.sub(r"\x1b\[\d*m", "", data.decode(errors="replace")).split("\n"):
        shown = ""
        for part in line.split("\r"):
            text, erases, rest = part.partition("\x1b[K")
            shown = text + rest if erases else text + shown[len(text) :]
        lines.append(shown.rstrip())
    return lines[:-1] if lines[-1] == "" else lines


class Terminal:
    """A program whose controlling terminal is ours, so that typing Ctrl-C signals its whole group."""

    def __init__(self, argv, cwd, env, columns=100):
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        # A test run in the background inherits an ignored SIGINT.
        argv = ["env", "--default-signal=INT", "setsid", "--ctty", *map(str, argv)]
        self.process = subprocess.Popen(argv, cwd=cwd, env={**env, "TERM": "xterm"}, **streams)
        os.close(theirs)
        self.data = b""

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    @property
    def shown(self):
        return as_shown(self.data)

    def type(self, text):
        os.write(self._ours, text.encode())

    def expect(self, text, timeout=300):
        deadline = time.monotonic() + timeout
        while text.encode() not in self.data:
            assert time.monotonic() < deadline and self._read(), f"no {text!r} in {self.shown}"

    def wait(self, timeout=300):
        deadline = time.monotonic() + timeout
        while self.process.poll() is None:
            assert time.monotonic() < deadline, f"it did not end: {self.shown}"
            self._read()
        while select.select([self._ours], [], [], 0)[0] and self._read():
            pass
        return self.process.returncode

    def _read(self):
        """False once nobody holds the other end."""
        with contextlib.suppress(OSError):
            if select.select([self._ours], [], [], 0.2)[0]:
                self.data += os.read(self._ours, 65536)
            return True
        return False


def at_a_terminal(user, *words, env=None):
    return Terminal([*PROGRAM, *words], user.folder, {**user.env, **(env or {})})
