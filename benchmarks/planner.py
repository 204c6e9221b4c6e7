"""The planner beside SkyPilot's optimizer, on the same generated price files, each from the start of its process.

Usage: python -m benchmarks.planner [--rows 100000] [--repeats 3] [--cases 500] [PART...]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PROVIDERS = ("aws", "gcp")
REQUESTS = {"A100:8": {"accelerators": "A100:8"}, "no size": {}, "cpus 2+ (two rows in three fit)": {"cpus": "2+"}}


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float

    def __str__(self):
        return f"{self.seconds:6.2f} s ({self.cpu_seconds:5.2f} s CPU) {self.mebibytes:5.0f} MiB"


def plan_once(folder, resources, whole):
    """What `launch --check` does between reading the task and printing the table."""
    from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import KEPT_CHOICES
    from ansible_collections.skylaunch.cluster.plugins.module_utils.plan import catalog, matching, optimizer, table
    from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Capabilities
    from ansible_collections.skylaunch.cluster.plugins.module_utils.task.reader import read_mapping

    task = read_mapping({"resources": resources}, "the task").tasks[0]
    sources = {name: catalog.load(name, folder, folder) for name in PROVIDERS}
    capabilities = dict.fromkeys(PROVIDERS, Capabilities())
    needed = {} if whole else dict.fromkeys(PROVIDERS, KEPT_CHOICES + 1)
    ranked = matching.rank(task, sources, capabilities, needed=needed)
    choices = optimizer.optimize([task], [ranked]).choices[0]
    print(table.plan_table(choices, capabilities), json.dumps(table.considered(choices)))


def measure(words, environment=None):
    started = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(words, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        status, used = os.wait4(process.pid, 0)[1:]
        process.returncode = status
        if status:
            output.seek(0)
            sys.exit(output.read().decode())
    return Usage(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def medians(commands, repeats):
    """Interleaved, after one round that warms the caches."""
    rounds = [[measure(*command) for command in commands] for _ in range(repeats + 1)][1:]
    return [Usage(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def prices(scratch, rows):
    # In a process of its own, as a child's peak memory starts at that of its parent.
    folder = scratch / f"prices-{rows}"
    if not folder.exists():
        measure([sys.executable, "-m", "benchmarks.planner", "--write", str(folder), "--rows", str(rows)])
    return folder


def ours(folder, resources, whole=False):
    return [sys.executable, "-m", "benchmarks.planner", "--plan", str(folder), json.dumps([resources, whole])], None


def speed(scratch, options):
    from tests.support import skypilot_planner

    folder = prices(scratch, options.rows)
    for title, resources in REQUESTS.items():
        peer = skypilot_planner.command(scratch / "home", folder, [[{"resources": resources}]])
        we, whole, they = medians([ours(folder, resources), ours(folder, resources, whole=True), peer], options.repeats)
        print(f"{options.rows} rows, {title}\n  Skylaunch {we}\n  SkyPilot  {they}")
        print(f"  {they.seconds / we.seconds:.1f} times as fast; {they.cpu_seconds / we.cpu_seconds:.1f} by CPU time")
        print(f"  Ranking every row, as with reservations: {whole}; {they.seconds / whole.seconds:.1f} times as fast")


def growth(scratch, options):
    folders = [prices(scratch, rows) for rows in (options.rows, 10 * options.rows)]
    for title, resources in REQUESTS.items():
        small, large = medians([ours(folder, resources) for folder in folders], options.repeats)
        factors = (big / little for big, little in zip(large, small, strict=True))
        print(f"{10 * options.rows} rows, {title}\n  Skylaunch {large}")
        print("  time x{:.1f}, CPU time x{:.1f}, memory x{:.1f}".format(*factors))


def check(scratch, options):
    from tests.support.ansible import BIN, Controller

    environment = Controller(scratch / "controller").env
    (scratch / "empty.yml").write_text("- hosts: localhost\n  gather_facts: false\n")
    playbook = str(BIN / "ansible-playbook")
    commands = [([playbook, str(scratch / "empty.yml")], environment)]
    for resources in REQUESTS.values():
        variables = {"sky_task": {"resources": resources, "run": "true"}, "sky_providers": list(PROVIDERS)}
        variables["sky_catalog_dir"] = str(prices(scratch, options.rows))
        commands.append(([playbook, "skylaunch.cluster.launch", "--check", "-e", json.dumps(variables)], environment))
    empty, *checks = medians(commands, options.repeats)
    print(f"An empty playbook {empty}")
    for title, usage in zip(REQUESTS, checks, strict=True):
        print(f"launch --check, {options.rows} rows, {title}: {usage.seconds - empty.seconds:.2f} s more; {usage}")


def cost(scratch, options):
    from tests.support.planner_comparison import compare

    verdicts, worse = compare(scratch / "comparison", options.cases)
    print(f"Our choice on {options.cases} tasks and chains:", {"dearer": 0, **verdicts}, *worse, sep="\n  ")


def main():
    if sys.argv[1:2] == ["--plan"]:
        return plan_once(Path(sys.argv[2]), *json.loads(sys.argv[3]))
    from tests.support import isolation, price_lists

    parts = {part.__name__: part for part in (speed, growth, check, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--write", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        return price_lists.write(options.write, PROVIDERS, at_least=options.rows // len(PROVIDERS))
    if not isolation.isolate():
        sys.exit("The benchmark needs a network namespace: run it as root, or allow user namespaces.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts:
            parts[name](Path(scratch), options)


if __name__ == "__main__":
    main()
