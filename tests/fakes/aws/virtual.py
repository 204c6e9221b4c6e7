"""An instance that is a virtual machine: real cloud-init gets the user data, and the console is the serial port."""

from tests.fakes.aws.instance import Instance

# As with EC2 Instance Connect, the key is not in authorized_keys. Arguments: user, key.
_ADMIT = """file=$(getent passwd "$1" | cut -d: -f6)/.ssh/authorized_keys2
echo "$2" >"$file" && systemd-run --quiet --on-active=60 --timer-property=AccuracySec=1 rm -f "$file"
"""


class VirtualInstance(Instance):
    """It is `running` from the moment the power is on, as on EC2, and so long before anyone can log in."""

    @property
    def console(self):
        return self.machine.console[-65536:] if self.machine else ""

    @console.setter
    def console(self, _text):
        """Only the machine writes to it."""

    def _boot(self):
        if self.machine is None:
            self.machine = self.account.bed.add(
                self.id,
                "vm",
                ip=self.ip,
                authorized_keys=[],
                user_data=self.user_data,
                environment=self.account.machine_environment(),
                on_poweroff=self._powered_off,
            )
        self.machine.start()

    def admit_for_a_minute(self, user, key):
        self.machine.run(["sh", "-c", _ADMIT, "sh", user, key], check=False)  # one that is still booting misses it
