"""The unkindest order of a boot, for any fake: the controller is logged in before the boot script begins.

That is GCP's real order, and may be that of any provider that installs the key itself. Where the boot script is what
lets the controller in (it installs the key on AWS, Azure, IBM, Nebius, OCI, vSphere and Vast, and on RunPod also
starts sshd), no real login can come first. There the key and sshd are lent until the script begins, so that all the
rest of it, the watchdog above all, is still late.
"""

import shlex
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import HEARTBEAT_FILE, WATCHDOG_DIR
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.common.boot import WATCHDOG_PROGRAM

HELD = "/run/boot-script.held"
_WAS_LATE = "/var/lib/testbed-was-late"
_LEND_KEY = """lent=$(getent passwd {user} | cut -d: -f6)/.ssh/authorized_keys2
mkdir -p "${{lent%/*}}"; echo {key} >"$lent"; chmod 644 "$lent"
"""
_LEND_SSHD = "/usr/sbin/sshd -o PidFile=/run/lent-sshd.pid\n"
_AWAIT_LOGIN = f"""touch {HELD}
until grep -qs 'agent[.]main' /proc/[0-9]*/cmdline; do sleep 0.2; done
sleep 1
[ -z "$lent" ] || rm "$lent"
[ ! -e /run/lent-sshd.pid ] || kill "$(cat /run/lent-sshd.pid)"
touch {_WAS_LATE}
"""

# For a job. Twice it moves the watchdog's clock to within 30 s of its patience, an hour, and sees a heartbeat come.
OUTLAST_THE_WATCHDOG = f"""for hour in 1 2; do
    touch -d '-3570 seconds' {HEARTBEAT_FILE} || exit 1
    SECONDS=0
    until [ -n "$(find {HEARTBEAT_FILE} -mmin -30)" ]; do [ $SECONDS -lt 40 ] || exit 1; sleep 0.2; done
done
"""


def delay_boot_scripts(bed, controller=None):
    """For the first boot of the bed's next machines. One that its provider gives no key is lent `controller`'s."""
    add = bed.add

    def add_late(*arguments, **options):
        if options.get("boot_script"):
            wait = _AWAIT_LOGIN
            if controller and not options.get("authorized_keys"):
                key = Path(controller.home, "keys", "id_ed25519.pub").read_text().strip()
                sshd = "" if options.get("sshd", True) else _LEND_SSHD
                wait = _LEND_KEY.format(user=options.get("user", "ubuntu"), key=shlex.quote(key)) + sshd + wait
            options["boot_script"] = f"#!/bin/sh\nif [ ! -e {_WAS_LATE} ]; then\n{wait}fi\n{options['boot_script']}"
        return add(*arguments, **options)

    bed.add = add_late


def assert_a_late_watchdog_is_content(machine):
    assert machine.path(_WAS_LATE).exists()
    assert any(WATCHDOG_PROGRAM in line for line in machine.processes())
    assert not machine.path(f"{WATCHDOG_DIR}/watchdog.log").exists()
