"""A skylet's parts with real runners, where Ray places every job at once and a worker is a folder."""

import uuid

from ansible_collections.skylaunch.cluster.plugins.module_utils.node import processes
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet import steps
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.context import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.idle import IdleWatch
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.job_spec import JobSpec
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.log_reading import LogReader
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.ray_link import RayLink
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.scheduler import Scheduler
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.settings import Host, Settings
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.store import Store
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

PATIENCE = 120


def until(poll):
    return wait_for(poll, "the expected state", PATIENCE, longest_pause=0.1)


class Head:
    def __init__(self, *roots):
        self.roots, self.layout = roots, Layout(roots[0])
        self.layout.skylet.mkdir(exist_ok=True)
        hosts = [Host(index, f"127.0.0.{index + 1}", str(root)) for index, root in enumerate(roots)]
        self.placement = {"hosts": [host.index for host in hosts], "gpus": [[] for _host in hosts]}
        link = RayLink(self.layout)
        link.ask = self._ask
        self.context = Context(self.layout, Settings(nodes=hosts, end_command=["true"]), Store(self.layout), link)
        self.scheduler = Scheduler(self.context)
        self.logs = LogReader(self.context, self.scheduler)
        self.idle = IdleWatch(self.context, self.scheduler, self.logs, lambda: False)

    def _ask(self, verb, timeout=None, **asked):
        if verb == "call":
            return getattr(steps, asked["function"])(Layout(asked["root"]), **asked["arguments"])
        return self.placement if verb == "place" else []

    def start(self, run, **spec):
        job = self.scheduler.submit(JobSpec(uuid.uuid4().hex, run=run, **spec))
        self.scheduler._start_next()
        return job.id

    def end_of(self, job_id):
        until(lambda: not self.scheduler.is_busy())
        return self.scheduler.find(job_id)

    def run(self, run, **spec):
        return self.end_of(self.start(run, **spec))

    def log(self, job_id, **options):
        return b"".join(data for _offset, data in self.logs.read(job_id, follow=False, **options)).decode()

    def __enter__(self):
        return self

    def __exit__(self, *problem):
        processes.end(lambda: {pid for root in self.roots for pid in processes.of_node(root)}, grace=0)
