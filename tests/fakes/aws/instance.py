"""One instance's life: states that take time and, with a test bed, a real machine."""

import base64
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.fakes import cloud_init
from tests.fakes.aws import images
from tests.fakes.common import late_boot

STATE_CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopping": 64, "stopped": 80}
_INSTANCE_CONNECT_SECONDS = 60


class Instance:
    def __init__(self, ec2, description, request):
        self.ec2, self.account, self.request = ec2, ec2.account, request
        self.id, self.region = description["InstanceId"], ec2.region
        self.zone = description["Placement"]["AvailabilityZone"]
        self.interface = description["NetworkInterfaces"][0]["NetworkInterfaceId"]
        self.groups = {group for card in request.get("NetworkInterfaces", []) for group in card.get("Groups", [])}
        self.spot = request.get("InstanceMarketOptions", {}).get("MarketType") == "spot"
        self.ends_by = "terminate" if self.spot else request.get("InstanceInitiatedShutdownBehavior", "stop")
        self.user_data = base64.b64decode(request.get("UserData", ""))
        self.listed_from = time.monotonic() + self.account.listing_lag
        self.ip = self.account.bed.reserve_ip() if self.account.bed else description["PrivateIpAddress"]
        self.machine, self.console, self.state = None, "", "stopped"
        self._steps = ThreadPoolExecutor(1)  # one after the other, and outside the account's lock
        self._futures, self._timers = [], []

    def __repr__(self):
        return f"{self.id} ({self.state})"

    @property
    def tags(self):
        with self.account.lock:
            return self.ec2.tags_of(self.id)

    @property
    def public_ip(self):
        automatic = self.request.get("NetworkInterfaces", [{}])[0].get("AssociatePublicIpAddress")
        elastic = any(address.get("InstanceId") == self.id for address in self.ec2.addresses.values())
        # The test bed has one network, so both addresses are the same there.
        address = self.ip if self.account.bed else "198.51." + self.ip.split(".", 2)[2]
        return address if elastic or (automatic and self.state == "running") else None

    def start(self):
        if self.state == "stopped":
            self._move("pending", self._boot, "running")

    def stop(self):
        if self.state == "running":
            self._move("stopping", lambda: self.machine and self.machine.stop(), "stopped")

    def terminate(self):
        if self.state not in ("shutting-down", "terminated"):
            self._move("shutting-down", lambda: self.machine and self.machine.destroy(), "terminated")

    def _move(self, passing, work, goal):
        def step():
            time.sleep(self.account.transition_seconds)
            work()
            with self.account.lock:
                if self.state == passing:
                    self.ec2.arrive(self, goal)
                    self.state = goal

        self.state = passing
        self._futures.append(self._steps.submit(step))

    def _boot(self):
        if not self.account.bed:
            return
        first, log_start = self.machine is None, 0
        if first:
            self.machine = self.account.bed.boot(
                ip=self.ip,
                authorized_keys=[],
                environment=self.account.machine_environment(),
                boot_script=cloud_init.as_script(self.user_data) if self.user_data else "#!/bin/sh\n",
                on_poweroff=self._powered_off,
                **self._gpus(),
            )
        else:
            log_start = len(self._boot_log())
            self.machine.start()
        with self.account.lock:
            self.ec2.plug_disks(self)
        # A volume is attached only to an instance that runs, which on EC2 it does long before its boot script ends.
        awaits_disks = "skylaunch-volumes" in self.tags
        # cloud-init prints the host keys after `bootcmd`, unless a test holds that back.
        # An expired machine may power off before its boot script has ended.
        ends = [self.machine.path(path) for path in ("/run/boot-script.status", late_boot.HELD)]
        while self.machine.running and not awaits_disks and not any(path.exists() for path in ends):
            time.sleep(0.02)
        self.console = "".join(
            f"[    9.1] cloud-init[612]: {line}\r\n" for line in self._boot_log()[log_start:].splitlines()
        )
        if first:
            keys = [f"{key} root@{self.id}" for key in self.machine.host_keys]
            self.console += "\r\n".join(
                ["-----BEGIN SSH HOST KEY KEYS-----", *keys, "-----END SSH HOST KEY KEYS-----", ""]
            )

    def _gpus(self):
        """Of the public images, only the Deep Learning ones have NVIDIA's driver."""
        with self.account.lock:
            [kind] = self.ec2.moto("DescribeInstanceTypes", InstanceTypes=[self.request["InstanceType"]])[
                "InstanceTypes"
            ]
        count = sum(gpu["Count"] for gpu in kind.get("GpuInfo", {}).get("Gpus", ()) if gpu["Manufacturer"] == "NVIDIA")
        image = images.in_region(self.region).get(self.request["ImageId"])
        return {"gpus": count, **({"driver": None} if image and "Nvidia" not in image["Name"] else {})}

    def _boot_log(self):
        return self.machine.path("/var/log/boot-script.log").read_text(errors="replace")

    def _powered_off(self, machine):
        with self.account.lock:
            if self.ends_by == "terminate":
                self.terminate()
            elif self.state in ("pending", "running"):
                self._move("stopping", lambda: None, "stopped")

    def admit_for_a_minute(self, user, key):
        """As with EC2 Instance Connect, the key is not in authorized_keys."""
        if self.machine:
            path = self.machine.path("/root" if user == "root" else f"/home/{user}") / ".ssh" / "authorized_keys2"
            path.write_text(key + "\n")
            path.chmod(0o644)
            for timer in self._timers:
                timer.cancel()
            self._timers = [threading.Timer(_INSTANCE_CONNECT_SECONDS, path.unlink, [True])]
            self._timers[0].start()

    def close(self):
        """Raises what went wrong in the background."""
        for timer in self._timers:
            timer.cancel()
        self._steps.shutdown()
        if self.machine:
            self.machine.destroy()
        for future in self._futures:
            future.result()
