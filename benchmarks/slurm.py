"""A warm exec beside plain srun, and how often a wait asks slurmctld: python -m benchmarks.slurm [exec|wait]"""

import os
import statistics
import subprocess
import sys
import time

from tests.fakes.slurm.cluster import NAME, SlurmCluster
from tests.integration.slurm.support import User, in_background, until
from tests.support.isolation import isolate
from tests.testbed.bed import Testbed

ROUNDS = 15
WATCHED_SECONDS = 60


def seconds_of(call):
    began = time.monotonic()
    call()
    return time.monotonic() - began


def compare_exec(slurm, user):
    """Plain srun goes through a kept SSH connection too. The contenders take turns."""
    user.launch(infra="slurm", num_nodes=2, run="true")
    job = user.find().machines[0].details["job"]
    kept = ["-o", "ControlMaster=auto", "-o", "ControlPersist=60", "-o", f"ControlPath={user.folder}/plain"]
    srun = ["ssh", "-F", slurm.ssh_config(), *kept, NAME, "srun", f"--jobid={job}", "--overlap", "hostname"]
    command = [sys.executable, "-m", "skylaunch", "exec", "train", "hostname"]
    environ = {**os.environ, **user.environ, "USER": "ada"}
    contenders = {
        "ssh and srun": lambda: subprocess.run(srun, stdout=subprocess.DEVNULL, check=True),
        "skylaunch exec": lambda: subprocess.run(command, env=environ, capture_output=True, check=True),
    }
    rounds = [[seconds_of(call) for call in contenders.values()] for _round in range(ROUNDS + 1)][1:]
    print(f"hostname on two nodes, median of {ROUNDS}, load {os.getloadavg()[0]:.1f}")
    for name, times in zip(contenders, zip(*rounds, strict=True), strict=True):
        print(f"  {name:28}{statistics.median(times):6.2f} s ({min(times):.2f} to {max(times):.2f})")
    user.down()


def count_requests(slurm, user):
    slurm.submit("bo", "--nodes=2", "--exclusive")
    with in_background(slurm, user.caller(infra="slurm/lab/main", retry_for="10m").ensure_machines):
        until(lambda: any("is pending" in line for line in user.heard))
        before = slurm.calls_by("ada")
        time.sleep(WATCHED_SECONDS)
        print(f"requests to slurmctld in {WATCHED_SECONDS} s of waiting: {slurm.calls_by('ada') - before}")


def main():
    if not isolate():
        sys.exit("This needs root, and a network namespace.")
    with Testbed() as bed:
        slurm = SlurmCluster(bed)
        user = User(slurm, bed.folder / "user")
        parts = {"exec": compare_exec, "wait": count_requests}
        for name in sys.argv[1:] or parts:
            parts[name](slurm, user)


if __name__ == "__main__":
    main()
