"""A user of the Slurm test cluster who calls the engine."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import (
    ending,
    files,
    finishing,
    jobs,
    locate,
    planning,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.launch import bring_up
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Progress
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.support.engine import Caller


class User:
    """One controller, whose home is empty at first."""

    def __init__(self, slurm, folder, account="ada", environ=None, **variables):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.environ = {"HOME": str(folder), "SKYLAUNCH_HOME": str(folder / "home"), **slurm.environment(account)}
        self.environ |= environ or {}
        self.variables = {"cluster": "train", "owner": account, "package_index": slurm.bed.index_url, **variables}
        self.heard = []

    def caller(self, **variables):
        self.heard.clear()
        return Caller({**self.variables, **variables}, self.environ, heard=self.heard)

    def launch(self, **variables):
        run = self.caller(**variables)
        nodes = run(bring_up, run(planning.plan))
        job = run(jobs.run_job, nodes, with_setup=True)
        run(finishing.finish, Progress(cluster=nodes.cluster, hold=nodes.hold), failed=False)
        return job

    def execute(self, script, **variables):
        run = self.caller(run=script, **variables)
        return run(jobs.run_job, run(files.send, run(planning.plan_job), workdir_only=True), with_setup=False)

    def ask(self, operation, **variables):
        run = self.caller(**variables)
        return run(operation, run(locate.find))

    def find(self):
        return self.caller()(locate.find)

    def down(self):
        return self.caller()(ending.tear_down)


def until(condition, timeout=120):
    return wait_for(condition, "the test's condition", timeout, longest_pause=1)


@contextlib.contextmanager
def in_background(slurm, launch):
    """After a failure the queue is emptied, or the launch would wait on."""
    with ThreadPoolExecutor() as pool:
        future = pool.submit(launch)
        try:
            yield future
        finally:
            if not future.done():
                slurm.clear()


def log_of(job):
    with open(job.log_file) as log:
        return log.read()


def left_on(slurm):
    """Our folders and processes on the compute nodes, and our files in the shared homes."""
    found = [str(path) for node in slurm.nodes for path in node.path("/tmp").glob("skylaunch-*")]
    found += [line for node in slurm.nodes for line in node.processes() if "skylaunch" in line]
    return found + [str(path) for path in slurm.folder.glob("home/*/.skylaunch-slurm/*")]
