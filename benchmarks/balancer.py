"""A service's replicas reached directly, through our endpoint, and through SkyPilot's load balancer. Needs wrk.

The two replicas answer at once, so that what is measured is the way to them. Both balancers use `least_load`, log each
request to a file, and share this machine's cores with wrk and the replicas.
"""

import argparse
import contextlib
import http.client
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.serving.balancer import (
    Backend,
    Balancer,
    Front,
    find_haproxy,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.prepare import skypilot
from tests.support.isolation import isolate

REPLICAS, OURS, THEIRS = (8001, 8002), 8010, 8020
REPLICA_CONFIG = f"""\
global
  nbthread 1
  maxconn 400
frontend replicas
  mode http
  timeout client 60s
  bind 127.0.0.1:{REPLICAS[0]}-{REPLICAS[1]}
  http-request return status 200 content-type text/plain string {"x" * 100}
"""
LIGHT, HEAVY = 1, 32  # connections, each with one request at a time
MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}


class SkyPilotsController(BaseHTTPRequestHandler):
    """Tells its load balancer of the replicas."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"replica_info": {f"http://127.0.0.1:{port}": {} for port in REPLICAS}}).encode())

    def log_message(self, *_arguments):
        pass


def answers(port):
    # SkyPilot's balancer may never answer a request that came before it knew of a replica.
    link = http.client.HTTPConnection("127.0.0.1", port, timeout=1)
    with contextlib.suppress(OSError), contextlib.closing(link):
        link.request("GET", "/")
        return link.getresponse().status == 200
    return False


def start(stack, folder):
    def run(*command):
        log = stack.enter_context((folder / "others.log").open("a"))
        environment = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"}
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log))
        stack.callback(process.kill)

    (folder / "replicas.cfg").write_text(REPLICA_CONFIG)
    run(find_haproxy(), "-f", "replicas.cfg")
    controller = HTTPServer(("127.0.0.1", 0), SkyPilotsController)
    threading.Thread(target=controller.serve_forever, daemon=True).start()
    program = "from sky.serve.load_balancer import run_load_balancer as run; run('http://127.0.0.1:{}', {})"
    run(skypilot.PYTHON, "-c", program.format(controller.server_port, THEIRS))
    balancer = Balancer(folder / "ours")
    stack.callback(balancer.stop)
    balancer.sync(Front(OURS, "127.0.0.1"), [Backend(port, "127.0.0.1", port) for port in REPLICAS])
    wait_for(lambda: all(map(answers, (*REPLICAS, OURS, THEIRS))), "the contenders", 120, longest_pause=0.5)


def measure(port, connections, seconds):
    """Requests a second, and the median in milliseconds."""
    command = f"wrk --latency --timeout 10s -t1 -c{connections} -d{seconds}s http://127.0.0.1:{port}/"
    report = subprocess.check_output(command.split(), text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        sys.exit(f"Some requests failed:\n{report}")
    median, unit = re.search(r"50%\s+([\d.]+)(\w+)", report).groups()
    return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1]), float(median) * MILLISECONDS[unit]


def spread(values, form):
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main(rounds, seconds):
    ports = {"Directly": REPLICAS[0], "Skylaunch": OURS, f"SkyPilot {skypilot.VERSION}": THEIRS}
    rates, medians = {name: [] for name in ports}, {name: [] for name in ports}
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        start(stack, Path(scratch))
        load = os.getloadavg()[0]
        for _round in range(rounds):
            for name, port in ports.items():
                medians[name].append(measure(port, LIGHT, seconds)[1])
                rates[name].append(measure(port, HEAVY, seconds)[0])
    print(f"{len(os.sched_getaffinity(0))} cores; the load average was {load:.1f} before the first round")
    print(f"| | Requests a second, {HEAVY} connections | Median in ms, {LIGHT} connection |\n| --- | --- | --- |")
    for name in ports:
        print(f"| {name} | {spread(rates[name], ',.0f')} | {spread(medians[name], '.3f')} |")
    (_direct, ours, theirs), (floor, ours_ms, theirs_ms) = (
        map(statistics.median, each.values()) for each in (rates, medians)
    )
    print(f"Skylaunch carries {ours / theirs:.0f} times the requests of SkyPilot's balancer.")
    print(f"It adds {ours_ms - floor:.3f} ms to the median, and SkyPilot's {theirs_ms - floor:.3f} ms.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="of each run of wrk")
    options = parser.parse_args()
    if not shutil.which("wrk") or not skypilot.PYTHON.exists():
        sys.exit("This needs: apt-get install wrk; python -m tests.prepare skypilot")
    if not isolate():
        sys.exit("This needs a network namespace.")
    main(options.rounds, options.seconds)
