"""What runs inside a VM or a TPU's host: a test-bed machine with the duties of Google's guest agent, or nothing."""

import base64
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

from tests.fakes.block_disks import BlockDisks
from tests.fakes.gcp.disks import plug_disks
from tests.fakes.gcp.iam import login_name


class Guest:
    def __init__(self, number, name, email, ip):
        self.number, self.name, self.email, self.ip = number, name, email, ip
        self.machine = None
        self.gpus = 0
        self.host_keys = []  # published once it has booted
        self.metadata = {}


class Guests:
    """Slow work happens on a thread, in order for each owner; `then` runs under the world's lock afterwards."""

    def __init__(self, world, iam, bed):
        self.world, self.iam, self.bed = world, iam, bed
        self.address = None  # of the fake's server
        self.by_path = {}
        self._workers = {}
        self.disks = BlockDisks()
        iam.on_login_key = lambda: [self.update(path, guests[0].metadata) for path, guests in self.by_path.items()]

    def add(self, path, email, hosts=1):
        def new():
            number = self.world.number()
            ip = self.bed.reserve_ip() if self.bed else f"198.18.{number // 250 % 250}.{number % 250 + 1}"
            return Guest(number, path.rpartition("/")[2], email, ip)

        self.by_path[path] = [new() for _host in range(hosts)]
        return self.by_path[path]

    def numbered(self, number):
        return next((guest for guests in self.by_path.values() for guest in guests if guest.number == number), None)

    def boot(self, path, metadata, on_poweroff, then):
        def boot(guest):
            if guest.machine is None:
                server = f"{self.address}/machines/{guest.number}"
                guest.machine = self.bed.boot(
                    ip=guest.ip,
                    authorized_keys=[],
                    gpus=guest.gpus,
                    environment={"GCE_METADATA_HOST": server, "GCE_METADATA_IP": server},
                    boot_script=metadata.get("startup-script"),
                    on_poweroff=lambda _machine: self._locked(on_poweroff),
                )
            else:
                guest.machine.boot_script = metadata.get("startup-script")
                guest.machine.start()
            plug_disks(self.world, self.disks, path, guest.machine)
            self._let_in(guest)  # nothing waits for the start-up script

        def publish():
            for guest in guests:
                made_up = f"ssh-ed25519 {base64.b64encode(str(guest.number).encode()).decode()}"
                if metadata.get("enable-guest-attributes", "").upper() == "TRUE":
                    guest.host_keys = guest.machine.host_keys if guest.machine else [made_up]
            then()

        guests = self.by_path[path]
        for guest in guests:
            guest.metadata = metadata
        self._run(path, boot, publish)

    def update(self, path, metadata):
        for guest in self.by_path[path]:
            guest.metadata = metadata
            if guest.machine:
                self._let_in(guest)

    def stop(self, path, then, gently=True):
        self._run(path, lambda guest: guest.machine and (guest.machine.stop if gently else guest.machine.kill)(), then)

    def destroy(self, path, then):
        def forget():
            self.by_path.pop(path, None)
            then()

        self._run(path, lambda guest: guest.machine and guest.machine.destroy(), forget)

    def attributes(self, guest, query_path):
        items = [{"namespace": "hostkeys", "key": key.split()[0], "value": key.split()[1]} for key in guest.host_keys]
        return (
            {"queryPath": query_path, "queryValue": {"items": items}} if items and query_path == "hostkeys/" else None
        )

    def close(self):
        for worker in list(self._workers.values()):
            worker.shutdown()
        for guests in self.by_path.values():
            for guest in guests:
                if guest.machine:
                    guest.machine.destroy()
        self.disks.close()

    def _let_in(self, guest):
        if guest.metadata.get("enable-oslogin", "").upper() == "TRUE":
            keys = [(login_name(email), key) for email, keys in self.iam.login_keys.items() for key in keys]
        else:
            keys = [line.split(":", 1) for line in guest.metadata.get("ssh-keys", "").splitlines()]
        for user, key in keys:
            guest.machine.authorize(key, user)

    def _locked(self, work):
        with self.world.lock:
            work()

    def _run(self, path, slow, then):
        def run():
            try:
                for guest in guests:
                    slow(guest)
                self._locked(then)
            except Exception:
                self.world.bugs.append(traceback.format_exc())

        guests = self.by_path.get(path, [])
        if self.bed is None:
            then()
        else:
            self._workers.setdefault(path, ThreadPoolExecutor(1)).submit(run)


def after_all(count, then):
    """A callback that calls `then` on its `count`th call."""
    left = threading.Semaphore(count - 1)
    return lambda: None if left.acquire(blocking=False) else then()
