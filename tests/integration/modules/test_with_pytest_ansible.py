"""Runs tests/modules with the documented command."""

import subprocess
import sys

import pytest

from tests.support.ansible import Controller
from tests.support.paths import CACHE, REPOSITORY
from tests.testbed.fixtures import need_testbed


@pytest.mark.timeout(900)
def test_the_modules_one_task_at_a_time(tmp_path):
    need_testbed()
    testbed = [sys.executable, "-m", "tests.testbed", "--hosts=1", "--image=prepared", "--fakes", "aws", "gcp", "--run"]
    env = {**Controller(tmp_path).env, "SKYLAUNCH_TEST_CACHE": str(CACHE), "ANSIBLE_PIPELINING": "true"}
    done = subprocess.run(
        [*testbed, "pytest", "tests/modules"], cwd=REPOSITORY, env=env, text=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False,
    )  # fmt: skip
    assert done.returncode == 0 and " 4 passed" in done.stdout, done.stdout[-8000:]
