"""The virtual machines themselves."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.paths import REPOSITORY
from tests.vm.steps import STEP_SECONDS, TEST_SECONDS, eventually

pytestmark = [pytest.mark.vm, pytest.mark.timeout(TEST_SECONDS)]

BOOT_FROM_A_THREAD = """
import sys, threading
from tests.testbed.bed import Testbed
with Testbed() as bed:
    thread = threading.Thread(target=bed.boot, kwargs={"image": "vm"})
    thread.start()
    thread.join()
    assert bed.machines[0].wait_until("true")
    print(bed.machines[0].pid, flush=True)
    sys.stdin.read()
"""


@pytest.mark.usefixtures("vm_bed")
def test_a_machine_outlives_the_thread_that_started_it_but_not_a_killed_test_process():
    argv = [sys.executable, "-m", "tests.support.isolation", sys.executable, "-c", BOOT_FROM_A_THREAD]
    with subprocess.Popen(argv, cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        program = Path(f"/proc/{int(process.stdout.readline())}/exe")
        assert "qemu" in os.readlink(program)
        process.kill()
    assert eventually(lambda: not program.exists(), "qemu to end")


@pytest.mark.usefixtures("vm_bed")
def test_the_command_starts_a_host_that_ansible_reaches_and_that_has_no_route_out():
    look = "cat /proc/1/comm; sudo tc qdisc show; echo routes: $(ip route | cut -d' ' -f1)"
    bed = [sys.executable, "-m", "tests.testbed", "--image", "vm", "--delay", "20", "--fakes"]
    done = subprocess.run(
        [*bed, "--run", "ansible", "hosts", "--module-name=raw", f"--args={look}"],
        cwd=REPOSITORY, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=STEP_SECONDS, check=False,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout + done.stderr
    assert "systemd\n" in done.stdout
    assert "delay 20ms" in done.stdout
    assert "routes: 10.77.0.0/16 10.77.1.0/24\n" in done.stdout
