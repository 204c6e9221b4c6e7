"""Guests that are virtual machines, in GCP's order: RUNNING, then users and sshd, and last the start-up script."""

from tests.fakes.gcp.guests import Guests


class VirtualGuests(Guests):
    hold_start_up_scripts = False  # until the test calls the machine's `release_boot_script`

    def boot(self, path, metadata, on_poweroff, then):
        def power_on(guest):
            if guest.machine is None:
                server = f"{self.address}/machines/{guest.number}"
                guest.machine = self.bed.add(
                    image="vm",
                    ip=guest.ip,
                    authorized_keys=[],
                    environment={"GCE_METADATA_HOST": server, "GCE_METADATA_IP": server},
                    volumes=[f"google-{disk['deviceName']}" for disk in disks[1:] if "deviceName" in disk],
                    on_poweroff=lambda _machine: self._locked(on_poweroff),
                )
            guest.machine.boot_script = metadata.get("startup-script")
            guest.machine.hold_boot_script = self.hold_start_up_scripts
            self._let_in(guest)
            guest.machine.start()

        def publish(guest):
            if guest.machine.wait_until("true") and metadata.get("enable-guest-attributes", "").upper() == "TRUE":
                guest.host_keys = guest.machine.host_keys

        disks = self.world.resources.get(path, {}).get("disks", [])
        for guest in self.by_path[path]:
            guest.metadata = metadata
        self._run(path, power_on, then)
        self._run(path, publish, lambda: None)
