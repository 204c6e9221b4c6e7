"""Runs Molecule with the documented command, which proves that command too."""

import re
import subprocess
import sys

import pytest

from tests.support.ansible import Controller
from tests.support.paths import CACHE, REPOSITORY
from tests.testbed.fixtures import need_testbed

SCENARIOS = sorted(path.parent.name for path in REPOSITORY.glob("extensions/molecule/*/molecule.yml"))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_role_converges_and_then_changes_nothing(scenario, tmp_path):
    need_testbed()
    image = "bare" if scenario == "packages" else "prepared"
    testbed = [sys.executable, "-m", "tests.testbed", "--hosts=1", f"--image={image}", "--fakes", "--run"]
    done = subprocess.run(
        [*testbed, "molecule", "test", "--scenario-name", scenario],
        cwd=REPOSITORY, env={**Controller(tmp_path).env, "SKYLAUNCH_TEST_CACHE": str(CACHE)}, text=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout[-8000:]
    recaps = [re.findall(r": ok=\d+ +changed=(\d+)", text) for text in done.stdout.split("PLAY RECAP")[1:]]
    changed = [set(counts) != {"0"} for counts in recaps]
    converging = [True, False, False]
    assert changed == ([True, *converging, True] if scenario == "pool" else converging), done.stdout[-8000:]


def test_every_role_is_in_a_scenario():
    plays = "".join(path.read_text() for path in REPOSITORY.glob("extensions/molecule/*/converge.yml"))
    roles = {path.name for path in (REPOSITORY / "roles").iterdir()}
    assert set(re.findall(r"skylaunch\.cluster\.(\w+)", plays)) == roles
