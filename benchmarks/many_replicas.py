"""The memory that the controller needs for one service of 100 replicas.

The driver, the store, the probes and HAProxy are real. The clusters are simulated, so the connections to them are not
counted: `benchmarks.managed_jobs` measures those.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.serve_driver import Tools
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving.balancer import Balancer

from tests.fakes.simulated_service import ServiceSite, ServiceWorld
from tests.integration.managed.load import SERVER, ask
from tests.support.isolation import isolate
from tests.support.watching import processes_of

REPLICAS = 100


def _peak_mib() -> int:
    """Not `ru_maxrss`, which starts at the size of whatever started this process."""
    (kib,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return round(int(kib) / 2**10)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def measure(folder, server_port):
    class OneServer(ServiceWorld):
        def address_of(self, cluster, port):
            return f"127.0.1.{cluster.split('-')[1]}", server_port

    site = ServiceSite(folder / "managed", OneServer(), Tools(), free_port(), pace=0.5)
    try:
        site.order("first", REPLICAS, probe={"interval_seconds": 10})
        site.until(site.is_settled, 400)
        assert all(ask(f"http://127.0.0.1:{site.port}")[0] == 200 for _request in range(REPLICAS))
        balancer = [each for each in processes_of(site.files.balancer) if each.name() == "haproxy"]
        assert balancer
        return {
            "ready": site.shown["ready"],
            "daemon_mib": _peak_mib(),
            "haproxy_mib": round(sum(each.memory_info().rss for each in balancer) / 2**20),
            "threads": psutil.Process().num_threads(),
        }
    finally:
        site.kill()
        Balancer(site.files.balancer).stop()


def main():
    isolate()
    port = free_port()
    env = {**os.environ, "WORD": "any", "SKYPILOT_SERVE_REPLICA_ID": "0", "SKYLAUNCH_PORT": str(port)}
    with subprocess.Popen([sys.executable, "-c", SERVER], env=env, stdout=subprocess.DEVNULL) as server:
        try:
            with tempfile.TemporaryDirectory() as folder:
                found = measure(Path(folder), port)
        finally:
            server.kill()
    words = (
        "{ready} replicas: the daemon's peak is {daemon_mib} MiB, in {threads} threads; HAProxy has {haproxy_mib} MiB"
    )
    print(json.dumps(found) if "--json" in sys.argv else words.format(**found))


if __name__ == "__main__":
    main()
