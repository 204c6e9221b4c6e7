"""Seconds from a command to the job's first line, beside `ray up` and plain SSH, on the same test-bed hosts.

python -m benchmarks.launch [--rounds 3] [--hosts 2] [compare] [command] [latency] [stages]
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.contenders import Command, Floor, RayUp, Skylaunch
from tests.prepare import skypilot
from tests.support.ansible import BIN
from tests.support.isolation import isolate
from tests.testbed.bed import Testbed

WARM_ROUNDS = 3


@contextlib.contextmanager
def on_new_hosts(kind, bed, count, **options):
    hosts = [bed.boot(**options) for _host in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        contender = kind(bed, hosts, Path(folder))
        yield contender
        contender.close()
    for host in hosts:
        host.destroy()


def spread(seconds):
    return f"{statistics.median(seconds):6.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def compare(bed, options):
    """The contenders take turns in every round, so a slow minute costs them all alike."""
    times = defaultdict(list)
    for _round in range(options.rounds):
        for kind in (Command, Skylaunch, RayUp, Floor):
            with on_new_hosts(kind, bed, options.hosts, image="bare") as contender:
                times["cold", kind.__name__].append(contender.cold())
                for step in ("warm", "exec") * WARM_ROUNDS:
                    times[step, kind.__name__].append(getattr(contender, step)())
                (contender.folder / "empty.yml").write_text("- {hosts: localhost, gather_facts: false}")
                times["empty", "playbook"].append(contender.time([BIN / "ansible-playbook", "empty.yml"]))
    for (step, name), seconds in sorted(times.items()):
        print(f"{step:6}{name:10}{spread(seconds)}")


def command(bed, options):
    """The command's warm steps beside plain SSH on the same hosts and Ray's launcher, and its help beside `sky`'s."""
    times = defaultdict(list)
    with on_new_hosts(Command, bed, options.hosts) as ours, tempfile.TemporaryDirectory() as folder:
        floor = Floor(bed, ours.hosts, Path(folder))
        steps = {
            "launch": ours.warm,
            "exec": ours.exec,
            "plain SSH": floor.warm,
            "--help": lambda: ours.verb("--help"),
            "sky --help": lambda: ours.time([skypilot.HOME / "bin" / "sky", "--help"]),
        }
        ours.cold()
        for _round in range(options.rounds * WARM_ROUNDS):
            for name, step in steps.items():
                times[name].append(step())
    with on_new_hosts(RayUp, bed, options.hosts) as ray:  # afterwards, as its daemons would slow the others
        ray.cold()
        for _round in range(WARM_ROUNDS):
            times["ray up"].append(ray.warm())
            times["ray exec"].append(ray.exec())
    for name, seconds in times.items():
        print(f"{name:12}{spread(seconds)}")
    print(f"load {os.getloadavg()[0]:.1f} on {len(os.sched_getaffinity(0))} cores")


def latency(bed, options):
    with (
        on_new_hosts(Skylaunch, bed, options.hosts) as near,
        on_new_hosts(Skylaunch, bed, options.hosts, delay_ms=50) as far,
    ):
        near.cold(), far.cold()
        pairs = [(near.warm(), far.warm()) for _round in range(options.rounds * WARM_ROUNDS)]
    for name, seconds in zip(("no delay", "50 ms a round trip"), zip(*pairs, strict=True), strict=True):
        print(f"warm launch, {name:19}{spread(seconds)}")


def stages(bed, options):
    for count in (1, 2, 4):
        with on_new_hosts(Skylaunch, bed, count, image="bare") as contender:
            for step in ("cold", "warm"):
                seconds = contender.playbook("launch")
                timings = json.loads((contender.folder / "result.json").read_text())["timings"]
                shown = "  ".join(f"{stage} {each:.2f}" for stage, each in timings.items())
                print(f"{count} host(s), {step}: first line {seconds:.2f}  {shown}")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (compare, command, latency, stages)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--hosts", type=int, default=2)
    arguments = parser.parse_args()
    if not isolate():
        sys.exit("This needs a network namespace.")
    with Testbed() as testbed:
        for part in arguments.parts:
            parts[part](testbed, arguments)
