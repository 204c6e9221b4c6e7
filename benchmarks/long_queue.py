"""`queue` on two local clusters, one with 10 past jobs and one with 10,000, in turns.

python -m benchmarks.long_queue [--rounds 3]
"""

import argparse
import statistics
import tempfile
import time

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.store import Job, Store

from tests.support.ansible import USER, Controller
from tests.support.command import skylaunch
from tests.support.isolation import isolate

SIZES = {"short": 10, "long": 10_000}


def launch_with_history(controller, name):
    """The past jobs are rows that are written straight into the skylet's database."""
    skylaunch(controller, "launch", "-y", "-c", name, "--infra", "local", "true")
    store = Store(Layout(controller.home / "local" / ClusterId(USER, name).key / "node-0"))
    with store._db.transaction():
        for number in range(SIZES[name] - 1):
            ended = {"status": "SUCCEEDED", "started_at": time.time(), "ended_at": time.time(), "exit_codes": [0]}
            about = {"name": f"sweep-{number}", "command": f"python train.py --seed {number}", "resources": "1x[CPU]"}
            store.add(Job(username=USER, nodes=[0], **about, **ended))


def ways(controller):
    """Each lists a cluster's jobs, and returns how many it accounts for."""

    def table(name):
        _header, *rows = skylaunch(controller, "queue", name).out.splitlines()
        return len(rows) - 1 + int(rows[-1].split()[0]) if "older jobs" in rows[-1] else len(rows)

    def playbook(name, **more):
        result = controller.run("queue", sky_cluster=name, **more).result
        return len(result["jobs"]) + (result["jobs_left_out"] if more else 0)

    return {
        "skylaunch queue": table,
        "skylaunch queue --json": lambda name: len(skylaunch(controller, "queue", name, "--json").json["jobs"]),
        "playbook, sky_limit=200": lambda name: playbook(name, sky_limit=200),
        "playbook": playbook,
    }


def compare(what, way, rounds):
    seconds = {name: [] for name in SIZES}
    for name in [*SIZES] * rounds:
        began = time.perf_counter()
        if (count := way(name)) != SIZES[name]:
            raise SystemExit(f"{what} accounts for {count} of {SIZES[name]} jobs.")
        seconds[name].append(time.perf_counter() - began)
    short, long = map(statistics.median, seconds.values())
    print(f"{what:26}{short:7.2f} s{long:7.2f} s{long / short:6.1f} times", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    isolate()
    with tempfile.TemporaryDirectory() as folder:
        controller = Controller(folder)
        try:
            for name in SIZES:
                launch_with_history(controller, name)
            for what, way in ways(controller).items():
                compare(what, way, rounds)
        finally:
            skylaunch(controller, "down", "-y", "--all")
