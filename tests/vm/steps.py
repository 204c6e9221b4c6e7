"""What the tests do to a virtual machine. The limits suit emulation on a loaded host, and only bound a failure."""

from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import HEARTBEAT_FILE, WATCHDOG_DIR
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.support.ansible import Controller

STEP_SECONDS = 900
TEST_SECONDS = 2400
BOOT_ID = "/proc/sys/kernel/random/boot_id"
BLOCKER_FILE = "/home/ubuntu/sky_workdir/blocker"  # says "saved" once the blocking setup has had its SIGTERM


class PatientController(Controller):
    def finish(self, process, fails=False, timeout=STEP_SECONDS):
        return super().finish(process, fails, timeout)


def eventually(probe, what):
    return wait_for(probe, what, STEP_SECONDS, longest_pause=1)


def reboot(machine):
    """Returns the new boot's id, early in that boot."""
    before = machine.run(["cat", BOOT_ID]).stdout.strip()
    machine.run(["systemd-run", "--on-active=1", "--timer-property=AccuracySec=1", "reboot"])
    assert machine.wait_until(f"! grep -q {before} {BOOT_ID}")
    return machine.run(["cat", BOOT_ID]).stdout.strip()


def neglect(machine):
    """As if no heartbeat had come for an hour. At shutdown, the watchdog's log goes to the console."""
    # The skylet touches the file once a minute, so its age is set again and again.
    age = f"while :; do touch --date='-61 min' {HEARTBEAT_FILE}; sleep 1; done"
    show = [f"--property=ExecStop=cat {WATCHDOG_DIR}/watchdog.log", "--property=StandardOutput=file:/dev/console"]
    machine.run(["systemd-run", *show, "sh", "-c", age], check=False)  # the shutdown may cut off the answer


def queue_behind_a_setup(controller, machine, task, command, **variables):
    """Returns the id of a job that stays queued until the machine reboots: none starts while a `setup` runs."""
    setup = "cd ~/sky_workdir; trap 'echo saved >blocker; exit 1' TERM; echo running >blocker; sleep infinity & wait"
    controller.run("launch", sky_task={**task, "setup": setup, "run": "true"}, sky_detach=True, **variables)
    assert machine.wait_until(f"[ -s {BLOCKER_FILE} ]")
    job = controller.run("exec", sky_run=command, sky_detach=True).result["job"]
    assert job["status"] == "PENDING"
    return job["id"]
