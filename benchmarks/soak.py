"""Launches, jobs and downs at random, with faults, on `local` and the GCP and AWS fakes.

python -m benchmarks.soak [--seed 1] [--minutes 30]

A step that meets a fault may fail, with a message. Once the fault is over, `launch` must give a whole cluster that
runs a job, and `down` from an empty home must leave nothing. Throughout, a job that is reported as SUCCEEDED must have
seen the latest files, and clusters of the same name, another owner's or on another provider, must stay untouched.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.soak_faults import KEY, NAME, Faults, bystander
from tests.support.ansible import USER
from tests.support.clouds import both_clouds
from tests.support.isolation import isolate
from tests.support.watching import processes_of
from tests.testbed.bed import Testbed

TASK = {
    "setup": "cp stamp built",
    "run": 'echo "rank $SKYPILOT_NODE_RANK saw $(cat stamp), built from $(cat built)"; sleep 1',
}
BEFORE_A_STEP = ["busy_api", "lost_reply", "no_stock"]
AT_ANY_TIME = ["lost_node", "killed_skylet", "reboot", "full_disk"]
FAULTS = ["none", "killed", "killed", "twin", *BEFORE_A_STEP, *AT_ANY_TIME, *AT_ANY_TIME[1:]]


class Episode:
    def __init__(self, draw, clouds, number, seen):
        self.draw, self.clouds, self.number, self.seen = draw, clouds, number, seen
        self.provider, self.size = draw.choice(["local", "gcp", "gcp", "aws", "aws"]), draw.choice([1, 2])
        self.fake = getattr(clouds, self.provider, None)
        self.workdir = clouds.folder / f"{number}-project"
        self.workdir.mkdir()
        self.controller = self.new_controller("first")
        self.faults = Faults(draw, self.provider, self.fake, self.controller.home)
        self.story = [f"{self.size} node(s) on {self.provider}"]

    def new_controller(self, name):
        controller = self.clouds.controller(f"{self.number}-{name if self.fake else 'first'}")
        controller.variables |= {
            "sky_cluster": NAME,
            "sky_infra": self.provider,
            "sky_task": {**TASK, "num_nodes": self.size, "workdir": str(self.workdir), "resources": {"cpus": "2+"}},
        }
        return controller

    def edit_files(self):
        stamp = f"{self.draw.getrandbits(32):08x}"
        (self.workdir / "stamp").write_text(stamp)
        return stamp

    def check_output(self, verb, stamp, process):
        output, result = self.controller.output_so_far(process), process.scratch / "result.json"
        assert "has a bug" not in output and "Traceback" not in output, output[-3000:]
        job = json.loads(result.read_text()).get("job", {}) if result.exists() else {}
        if job.get("status") == "SUCCEEDED":
            self.seen["jobs checked for stale files"] += 1
            # Only a launch runs setup.
            wanted = f"saw {stamp}, built from {stamp if verb == 'launch' else ''}"
            is_marked_as_lost = "lost to a full disk" in output
            assert output.count(wanted) == output.count(" saw ") and (
                output.count(wanted) == self.size or is_marked_as_lost
            ), f"SUCCEEDED without {wanted!r}:\n{output[-3000:]}"

    def inject(self, fault):
        self.seen[fault] += getattr(self.faults, fault)()

    def step(self, verb, fault):
        self.story.append(f"{verb} ({fault})")
        stamp = self.edit_files()
        is_late = fault == "killed" or (fault in AT_ANY_TIME and (len(self.story) == 2 or self.draw.random() < 0.5))
        with contextlib.ExitStack() as stack:
            if fault == "twin":
                elsewhere = "aws" if self.provider == "gcp" else "gcp"
                stack.enter_context(bystander(self.clouds, self.controller.home, elsewhere, USER))
                self.seen[fault] += 1
            stack.callback(self.faults.heal)
            if hasattr(Faults, fault) and not is_late:
                self.inject(fault)
            process = self.controller.start(verb)
            if is_late:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(self.draw.uniform(1, 20 if len(self.story) == 2 else 5))
                if fault != "killed":
                    self.inject(fault)
                elif process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    self.seen[fault] += 1
            process.wait(540)
        self.check_output(verb, stamp, process)

    def run(self):
        more = self.draw.choices(
            ["launch", "launch", "exec", "exec", "stop", "start", "down"], k=self.draw.randint(2, 4)
        )
        with bystander(self.clouds, self.controller.home, self.provider, "another owner"):
            try:
                for verb in ["launch", *more]:
                    self.step(verb, self.draw.choice(FAULTS))
                stamp, last = self.edit_files(), self.new_controller(self.draw.choice(["first", "second"]))
                whole = last.finish(process := last.start("launch"))
                self.check_output("launch", stamp, process)
                assert whole.result["job"]["exit_codes"] == [0] * self.size
                assert not self.fake or len(self.fake.instances(KEY)) == self.size
            finally:
                self.new_controller("empty").run("down")
        assert not self.clouds.gcp.left() + self.clouds.aws.left()
        assert not processes_of(self.controller.home / "local") + list(self.controller.home.glob("local/*"))


def main(seed, minutes, first, clouds):
    deadline, seen, failures, number = time.monotonic() + minutes * 60, Counter(), 0, first - 1
    while time.monotonic() < deadline:
        number += 1
        episode = Episode(random.Random(f"{seed}/{number}"), clouds, number, seen)
        began = time.monotonic()
        try:
            episode.run()
            verdict = "ok"
        except (AssertionError, subprocess.TimeoutExpired) as error:
            failures, verdict = failures + 1, f"FAILED\n{error}"
        print(f"{number} ({time.monotonic() - began:.0f} s): {', '.join(episode.story)}: {verdict}", flush=True)
    print(f"{number - first + 1} episodes, {failures} failed; faults that struck: {dict(seen)}")
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--first", type=int, default=1, help="the number of the first episode, to repeat one")
    options = parser.parse_args()
    if not isolate():
        sys.exit("This needs a network namespace.")
    with Testbed() as bed, tempfile.TemporaryDirectory() as scratch, both_clouds(Path(scratch), bed) as both:
        sys.exit(1 if main(options.seed, options.minutes, options.first, both) else 0)
