"""Time and the controller's peak memory at the usual size and at ten times that.

python -m benchmarks.scale [nodes] [workdir] [jobs] [log]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.store import Job, Store

from tests.support.ansible import Controller
from tests.support.isolation import isolate
from tests.testbed.bed import Testbed


def measure(what, controller, playbook, **variables):
    began = time.perf_counter()
    process = controller.start(playbook, **variables)
    _pid, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - began
    result = controller.finish(process).result
    print(f"{what:42}{seconds:7.2f} s{usage.ru_maxrss / 1024:6.0f} MiB", flush=True)
    return result


def on_hosts(folder, bed, count):
    inventory = bed.inventory(folder / "hosts.yml", {"gpus": [bed.boot() for _host in range(count)]})
    variables = {**bed.variables, "sky_infra": "inventory/gpus", "sky_num_nodes": count, "sky_run": "true"}
    return Controller(folder, variables=variables, inventory=inventory)


def nodes(folder, bed, factor):
    controller = on_hosts(folder, bed, 4 * factor)
    for state in ("first", "second"):
        measure(f"{4 * factor} real nodes, {state} launch", controller, "launch")
    return controller


def workdir(folder, bed, factor):
    controller, count = on_hosts(folder, bed, 1), 5000 * factor
    controller.run("launch")
    for number in range(count):
        (folder / "work" / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (folder / "work" / str(number // 100) / str(number)).write_bytes(os.urandom(2**30 // 50_000))
    for state in ("new", "unchanged"):
        measure(f"exec, {count} {state} files", controller, "exec", sky_workdir="work")
    return controller


def jobs(folder, bed, factor):
    """The past jobs are rows that are written straight into the skylet's database."""
    controller = Controller(folder, variables={"sky_infra": "local", "sky_run": "true"})
    controller.run("launch")
    store = Store(Layout(next(controller.home.glob("local/*/node-0"))))
    for _job in range(1000 * factor):
        store.add(Job(status="SUCCEEDED", started_at=time.time(), ended_at=time.time(), exit_codes=[0]))
    measure(f"exec, {1000 * factor} past jobs", controller, "exec")
    return controller


def log(folder, bed, factor):
    controller = Controller(folder, variables={"sky_infra": "local", "sky_run": "true"})
    controller.run("launch")
    script = f"yes $(printf %0200d 0) | head -c {factor}G"
    measure(f"exec, a log of {factor} GiB", controller, "exec", sky_run=script, sky_log_limit=1000)
    return controller


if __name__ == "__main__":
    parts = {each.__name__: each for each in (nodes, workdir, jobs, log)}
    if not isolate():
        sys.exit("This needs a network namespace.")
    for part in sys.argv[1:] or parts:
        for times in (1, 10):
            with Testbed() as testbed, tempfile.TemporaryDirectory() as scratch:
                parts[part](Path(scratch), testbed, times).run("down")
