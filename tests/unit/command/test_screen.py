"""The last line of a real pseudo-terminal."""

import os
import sys

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import following
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment, Reporter
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request

from skylaunch.command.screen import STDERR, STDOUT, Screen
from tests.support.command import Terminal

SCENE = """
import sys
from skylaunch.command.screen import Screen

screen = Screen(2, 1)
screen.engine_stage("Sending files with a title that is much too long for this terminal")
screen.transfer("head", 1_000_000, 4_000_000)
screen.transfer("worker", 3_000_000, 4_000_000)
sys.stdin.readline()
screen.warn("careful")
screen.transfer("head", 4_000_000, 4_000_000)
screen.transfer("worker", 4_000_000, 4_000_000)
with screen.stage("Starting the job", keeps_line=False):
    screen.output(b"10%\\r")
    screen.output(b"50%\\r")
    screen.say("Reconnecting")
    screen.output(b"90%\\r100%\\n")
screen.close(True)
"""


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_bar_comes_and_goes_and_a_jobs_own_redraws_in_place(tmp_path, no_color):
    with Terminal([sys.executable, "-c", SCENE], tmp_path, {**os.environ, "NO_COLOR": no_color}, 70) as terminal:
        terminal.expect("██████████░░░░░░░░░░ 50% of 8.0 MB")
        assert [len(line) < 70 for line in terminal.shown] == [True]
        terminal.type("\x04")  # which is not echoed
        assert terminal.wait() == 0
    warning, stage, *rest = terminal.shown
    assert (warning, rest) == ("Warning: careful", ["50%", "Reconnecting", "100%"])
    assert stage.startswith("✓ Sending files with a title") and stage.endswith(" s)")
    assert (b"\x1b[33m" in terminal.data) == (not no_color)


def test_without_a_terminal_stages_are_plain_lines(capfd):
    screen = Screen(STDERR, STDOUT)
    screen.engine_stage("Getting the machines")
    screen.transfer("head", 1, 2)
    screen.engine_stage(None)
    with screen.stage("Bringing dev up to date", keeps_line=True):
        screen.engine_stage("Installing the runtime")
    with screen.stage("Starting the job", keeps_line=False):
        screen.output(b"\xff raw\r")
    screen.close(True)
    assert os.pread(1, 100, 0) == b"\xff raw\r"
    assert capfd.readouterr().err == "Getting the machines\nBringing dev up to date\n"


def test_each_line_of_a_sweep_shows_its_job(home):
    said, shown = [], []
    env = following.with_prefix(
        Environment.of(Request({}, os.environ), Reporter(said.append, output=shown.append)), "3 "
    )
    env.say("a\nb")
    for piece in (b"one\ntw", b"o\r\n", b"10%\r20%\r", b"\n"):
        env.reporter.output(piece)
    assert (said, b"".join(shown)) == (["3 a\n3 b"], b"3 one\n3 two\r\n3 10%\r3 20%\r\n")
