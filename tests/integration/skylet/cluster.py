"""Nodes on this machine with real Ray and the real skylet, set up without Ansible."""

import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.node import (
    bundles,
    cleanup,
    processes,
    ray_node,
    runtime,
    services,
    skylet_service,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import bundle
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.client import Client
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.job_spec import JobSpec
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.settings import Host, Settings
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for


def until(poll, what="the expected state", timeout=180):
    return wait_for(poll, what, timeout, longest_pause=0.2)


def content(path):
    """Of a file that may go at any moment."""
    try:
        return Path(path).read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return b""


def command_line(pid):
    return content(f"/proc/{pid}/cmdline")


class Cluster:
    def __init__(self, folder, size, accelerators=None):
        self.nodes = [Layout(Path(folder) / f"node-{index}") for index in range(size)]
        self.head = self.nodes[0]
        self.accelerators = accelerators or {}
        self.client = None
        for node in self.nodes:
            runtime.ensure(node, runtime.RuntimeRequest(borrowed_python=sys.executable))
            bundles.unpack(node, bundle.digest(), bundle.archive())
            bundles.activate(node, bundle.digest())

    def settings(self, **more):
        hosts = [Host(index, f"127.0.0.{index + 1}", str(node.root)) for index, node in enumerate(self.nodes)]
        return Settings(cluster_name="bench", cloud="local", region="here", nodes=hosts, **more).to_json()

    def start_skylet(self, **settings):
        changed = skylet_service.ensure(self.head, self.settings(**settings))
        self.client = self.client or Client(skylet_service.address(self.head), patience=180)
        return changed

    def start_ray(self):
        port = ray_node.head_port(self.head, shared_machine=True)
        token = ray_node.read_token(self.head) or ray_node.new_token()

        def start(index):
            ray_node.write_token(self.nodes[index], token)
            role = {"role": "worker", "head_address": "127.0.0.1"} if index else {"role": "head"}
            sizes = {"accelerators": self.accelerators, "num_cpus": 2}
            place = {"port": port, "node_ip": f"127.0.0.{index + 1}", "index": index, "shared_machine": True}
            ray_node.ensure(self.nodes[index], ray_node.RayRequest(**role, **sizes, **place))

        with ThreadPoolExecutor() as pool:
            list(pool.map(start, range(len(self.nodes))))

    def submit(self, run=None, **spec):
        return self.client.submit(JobSpec(uuid.uuid4().hex, run=run, **spec))

    def log(self, job_id, **options):
        return b"".join(data for offset, data in self.client.follow(job_id, **options))

    def run(self, run=None, **spec):
        """The job's row once it has ended, with its merged log as `log`."""
        job_id = self.submit(run, **spec)
        log = self.log(job_id).decode(errors="replace")
        return {**self.client.job(job_id), "log": log}

    def await_output(self, job_id, text, count=1):
        until(lambda: self.log(job_id, follow=False).count(text.encode()) >= count, f"{text!r} in job {job_id}'s log")

    def skylet_pid(self):
        return skylet_service.state(self.head)["pid"]

    def kill_skylet(self):
        """With its keeper, so that it stays dead."""
        services.stop(self.head, skylet_service.SERVICE, grace=0)
        until(lambda: not self.skylet_pid(), "the skylet's death")

    def running(self, word):
        """The processes of this cluster that have the word in their command line."""
        pids = {pid for node in self.nodes for pid in processes.of_node(node.root)}
        return [pid for pid in pids if word.encode() in command_line(pid)]

    def sleepers(self, seconds):
        return self.running(f"sleep\0{seconds}\0")

    def power_off(self, *indexes, grace=0):
        roots = [self.nodes[index].root for index in indexes or range(len(self.nodes))]
        assert not processes.end(lambda: {pid for root in roots for pid in processes.of_node(root)}, grace, limit=60)

    def close(self):
        if self.client:
            self.client.close()
        self.power_off()
        for node in self.nodes:
            cleanup.remove_outside(node)
