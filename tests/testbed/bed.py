"""Test machines on a bridge, with what they download from. See docs/testing.md."""

import itertools
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import yaml

from tests.testbed import keys, store
from tests.testbed.disk import mount
from tests.testbed.machine import Machine
from tests.testbed.network import Network
from tests.testbed.servers import Mirror, WheelIndex
from tests.testbed.virtual import VirtualMachine

_scratch_lock = threading.Lock()


def _is_isolated():
    routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
    return all(route.startswith("bed") for route in routes)


def _scratch():
    """Memory that only this mount namespace sees, so it is freed however the process ends."""
    folder = store.HOME / "run"
    with _scratch_lock:
        folder.mkdir(exist_ok=True)
        if not folder.is_mount():
            mount("tmpfs", folder, "mode=755")
    return folder


class Testbed:
    __test__ = False

    def __init__(self, virtual=False):
        """With `virtual`, the AWS and GCP fakes get virtual machines."""
        self.virtual = virtual

    def __enter__(self):
        if not _is_isolated():
            raise RuntimeError("A test bed needs a network of its own: python -m tests.support.isolation COMMAND")
        if not store.has("packages"):
            raise RuntimeError("The machines' images are not built: python -m tests.prepare testbed")
        self.folder = Path(tempfile.mkdtemp(dir=_scratch()))
        self.network = Network()
        self.gateway_ip = self.network.gateway_ip
        self.reserve_ip = self.network.reserve_ip
        self.index = WheelIndex()
        self.index_url = store.INDEX_URL
        self.published_index_url = store.PUBLISHED_INDEX_URL  # for benchmarks
        self.variables = {"sky_package_index": self.index_url}
        self.key = self.folder / "key"
        self.key.touch(mode=0o600)
        self.key.write_text(keys.new_private_key())
        self.public_key = keys.public_line(self.key.read_text())
        self._machines, self._mirrors = [], []
        self._numbers, self._disks = itertools.count(1), itertools.count()
        self._closed = False
        self._lock = threading.RLock()
        self.mirror = self.add_mirror()
        return self

    def __exit__(self, *exception):
        with self._lock:
            self._closed = True
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda machine: machine.destroy(), self.machines))
        for site in (self.index, *self._mirrors):
            site.close()
        self.network.close()
        shutil.rmtree(self.folder)

    @property
    def machines(self):
        return list(self._machines)

    def add_mirror(self):
        # apt confuses mirrors that differ only by port.
        self._mirrors.append(mirror := Mirror(self.network.add_server_ip()))
        return mirror

    def boot(self, *arguments, **options):
        """Like `add`, and starts it. Returns once sshd listens, or for a virtual machine once the power is on."""
        machine = self.add(*arguments, **options)
        machine.start()
        return machine

    def add(self, name=None, image="prepared", *, ip=None, authorized_keys=None, **options):
        """The options are the fields of `Machine`, or of `VirtualMachine` for the image "vm"."""
        allowed = [self.public_key] if authorized_keys is None else list(authorized_keys)
        with self._lock:
            if self._closed:
                raise RuntimeError("The test bed is closed")
            name = name or f"host{next(self._numbers)}"
            kind = VirtualMachine if image == "vm" else partial(Machine, image=image)
            machine = kind(self, name, self.reserve_ip(ip), authorized_keys=allowed, **options)
            self._machines.append(machine)
        return machine

    def new_folder(self):
        return self.folder / f"disk{next(self._disks)}"

    def forget(self, machine):
        self._machines.remove(machine)

    def host_variables(self, machine):
        """How a user's inventory would describe the machine, with its key among the user's known hosts."""
        where = machine.ip if machine.ssh_port == 22 else f"[{machine.ip}]:{machine.ssh_port}"
        with (self.folder / "known_hosts").open("a") as known:
            known.write(f"{where} {machine.host_keys[0]}\n")
        return {
            "ansible_host": machine.ip,
            "ansible_port": machine.ssh_port,
            "ansible_user": machine.user,
            "ansible_ssh_private_key_file": str(self.key),
            "ansible_ssh_common_args": f"-o UserKnownHostsFile={self.folder}/known_hosts",
        }

    def inventory(self, path, groups, host_vars=None):
        def described(machine):
            return {**self.host_variables(machine), **(host_vars or {}).get(machine.name, {})}

        content = {group: {"hosts": {host.name: described(host) for host in hosts}} for group, hosts in groups.items()}
        Path(path).write_text(yaml.safe_dump(content, sort_keys=False))
        return Path(path)
