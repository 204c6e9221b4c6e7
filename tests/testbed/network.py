"""A bridge, and the cables from it to machines. No route leads anywhere else."""

import ipaddress
import itertools
import subprocess
import threading

from tests.testbed import store

_cables = itertools.count()


def ip(*commands, check=True):
    done = subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, capture_output=True, check=False)
    if check and done.returncode:
        raise RuntimeError(f"ip {commands}: {done.stderr}")
    return done.returncode == 0


def mac_of(address):
    """Fixed by the address, so that no neighbour remembers a wrong one when an address is used again."""
    return "02:00:" + ipaddress.ip_address(address).packed.hex(":")


class Network:
    def __init__(self):
        number = next(number for number in range(1, 255) if ip(f"link add bed{number} type bridge", check=False))
        self.bridge = f"bed{number}"
        self.gateway_ip = f"10.77.{number}.1"
        self._free = [f"10.77.{number}.{host}" for host in range(10, 255)]
        self._lock = threading.Lock()
        ip(
            f"link set {self.bridge} address {mac_of(self.gateway_ip)} up",
            f"address add {self.gateway_ip}/24 dev {self.bridge}",
            f"address add {store.INDEX_ADDRESS[0]}/32 dev {self.bridge}",
        )

    def reserve_ip(self, wanted=None):
        with self._lock:
            address = wanted or self._free[0]
            if address in self._free:
                self._free.remove(address)
            return address

    def add_server_ip(self):
        """Another address on the gateway's side."""
        with self._lock:
            address = self._free.pop()
        ip(f"address add {address}/24 dev {self.bridge}")
        return address

    def plug(self, pid):
        cable = f"cable{pid}-{next(_cables) % 100}"
        ip(f"link add {cable} type veth peer name eth0 netns {pid}", f"link set {cable} master {self.bridge} up")
        return cable

    def add_tap(self):
        """A cable for a virtual machine."""
        tap = f"tap{next(_cables)}"
        ip(f"tuntap add {tap} mode tap", f"link set {tap} master {self.bridge} up")
        return tap

    def unplug(self, cable, address):
        ip(f"neighbour flush to {address} dev {self.bridge}", f"link delete {cable}", check=False)

    def close(self):
        ip(f"link delete {self.bridge}")
