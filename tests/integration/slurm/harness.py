"""Real Slurm for the contract suite. Faults come from wrappers around its commands, in the words that they use."""

import contextlib
import itertools
import re
from unittest import mock

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.slurm.login import Login

from tests.contract.harness import Killed, SweepHarness
from tests.fakes.slurm.cluster import NAME, add_program

TIMED_OUT = "Socket timed out on send/recv operation"
# Each file in the folder is a script that takes the place of one call; `always` stays.
WRAPPER = """#!/bin/sh
for fault in /tmp/faults/${0##*/}/*; do
    [ -e "$fault" ] || break
    script=$(cat "$fault")
    [ "${fault##*/}" = always ] || rm "$fault"
    eval "$script"
done
exec "/usr/bin/${0##*/}" "$@"
"""


class SlurmHarness(SweepHarness):
    def __init__(self, slurm, folder):
        self.slurm, self.folder = slurm, folder
        self.numbers, self.foreign = itertools.count(), set()
        self.environ = slurm.environment()
        slurm.ask(
            "sh", "-c", "rm -rf /tmp/faults; mkdir -m 777 -p /tmp/faults/sbatch /tmp/faults/squeue /tmp/faults/scancel"
        )
        for command in ("sbatch", "squeue", "scancel"):
            add_program(slurm.login, command, WRAPPER)
        self.bystander = slurm.submit("bo", "--job-name=" + self.spec().key)

    def close(self):
        assert self._listed("bo", "%i %T") == [f"{self.bystander} RUNNING"]

    def provider(self):
        provider = registry.load("slurm", Context(self.folder, {}, self.environ))  # the home holds only a connection
        provider.poll_seconds = 0.3
        return provider

    def offer(self):
        return Offer(Place("slurm", NAME, "main"), None, 1, 1.0, None, False, 0.0)

    def next_offer(self):
        return Offer(Place("slurm", NAME, "spare"), None, 1, 1.0, None, False, 0.0)

    def _listed(self, user, fields):
        return self.slurm.ask("/usr/bin/squeue", "--noheader", f"--user={user}", f"--format={fields}").splitlines()

    def machine_ids(self):
        ids = []
        for job, name, size in map(str.split, self._listed("ada", "%i %j %D")):
            first = int(name.partition(".")[2] or 0)
            ids += [job] if job in self.foreign else [f"{job}-{first + number}" for number in range(int(size))]
        return ids

    def everything(self):
        folders = [str(path) for node in self.slurm.nodes for path in node.path("/tmp").glob("skylaunch-*")]
        return self._listed("ada", "%i %j %T") + folders

    def add_foreign_machine(self, name):
        job = self.slurm.submit("ada", f"--job-name={name}")
        self.foreign.add(job)
        return job

    def write_calls(self):
        counts = re.findall(r"(REQUEST_(?:SUBMIT_BATCH|UPDATE|KILL)_JOB) .* count:(\d+)", self.slurm.ask("sdiag"))
        return sorted(counts)

    def _fault(self, command, script, name=None):
        path = self.slurm.login.path(f"/tmp/faults/{command}/{name or next(self.numbers)}")
        path.write_text(script)
        return path

    def lose_next_create_reply(self):
        fail = f"echo 'sbatch: error: Batch job submission failed: {TIMED_OUT}' >&2; exit 1"
        self._fault("sbatch", f'/usr/bin/sbatch "$@" >/dev/null; {fail}')

    def limit_capacity(self, count):
        assert count == len(self.slurm.nodes)

    def limit_rate(self, times):
        for _time in range(times):
            self._fault("squeue", f"echo 'slurm_load_jobs error: {TIMED_OUT}' >&2; exit 1")

    def limit_page_size(self, size):
        """squeue has no pages."""

    def hide_new_machines(self, seconds):
        """slurmctld lists a job before sbatch has its number."""

    def fail_deletes(self, failing):
        path = self._fault(
            "scancel",
            'echo "scancel: error: Kill job error on job id $1: Access/permission denied" >&2; exit 210',
            "always",
        )
        if not failing:
            path.unlink()

    @contextlib.contextmanager
    def refusing_creates(self, status, code):
        path = self._fault("sbatch", f"echo 'sbatch: error: Batch job submission failed: {code}' >&2; exit 1", "always")
        try:
            yield
        finally:
            path.unlink()

    @contextlib.contextmanager
    def cut(self, call, after):
        real, calls = Login.run_once, itertools.count()

        def run_once(login, *arguments):
            number = next(calls)
            if number < call or (number == call and after):
                done = real(login, *arguments)
            if number >= call:
                raise Killed
            return done

        with mock.patch.object(Login, "run_once", run_once):
            yield
