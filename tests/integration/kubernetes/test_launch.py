"""The playbooks, end to end, on pods that are test machines."""

import ctypes
import hashlib
import os
import random
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.fakes.aws.cloud import FakeAws
from tests.fakes.kubernetes.cluster import BALANCER_ADDRESS
from tests.fakes.kubernetes.control_plane import until
from tests.fakes.kubernetes.stand_in import TOKEN_FOLDER
from tests.integration.kubernetes.support import environment_of
from tests.support import price_lists
from tests.support.ansible import Controller
from tests.support.isolation import CLONE_NEWNS

# Rank 1 sends its checksum of the workdir to rank 0, over the pods' network.
TALK = """
import hashlib, os, socket, time
digest = hashlib.sha256(open("data.bin", "rb").read()).hexdigest()
if os.environ["SKYPILOT_NODE_RANK"] == "0":
    print("checksums", digest, socket.create_server(("", 8000)).accept()[0].recv(64).decode())
else:
    while (link := socket.socket()).connect_ex((os.environ["SKYPILOT_NODE_IPS"].split()[0], 8000)):
        time.sleep(0.1)
    link.sendall(digest.encode())
"""
GATED = "seq 1 200; echo halfway; until [ -e ~/go ]; do sleep 0.1; done; seq 201 400"


@pytest.fixture
def real(cluster_with_machines):
    yield cluster_with_machines
    cluster_with_machines.bed.mirror.fault = None
    cluster_with_machines.plane.collect_garbage(False)
    cluster_with_machines.reset()


class ControllerInAPod(Controller):
    """Its only credentials are a pod's: two variables and the files of a service account with the namespace role."""

    def __init__(self, kube, folder, variables=None):
        address = {"KUBERNETES_SERVICE_HOST": kube.plane.address, "KUBERNETES_SERVICE_PORT": str(kube.plane.port)}
        super().__init__(folder, address, variables)
        self.kube = kube

    def start(self, *arguments, **variables):
        with ThreadPoolExecutor(1) as thread:  # which gets mounts of its own, and hands them to its children
            thread.submit(self._mount_account).result()
            return thread.submit(super().start, *arguments, **variables).result()

    def _mount_account(self):
        libc = ctypes.CDLL(None)
        assert libc.unshare(CLONE_NEWNS) == 0
        assert libc.mount(b"tmpfs", b"/run", b"tmpfs", 0, None) == 0
        (folder := Path(TOKEN_FOLDER)).mkdir(parents=True)
        (folder / "token").write_text(self.kube.token("member"))
        (folder / "namespace").write_text(self.kube.namespace)
        (folder / "ca.crt").write_bytes(self.kube.plane.authority.certificate.read_bytes())


def wait_to_see(controller, process, text):
    until(lambda: text in controller.output_so_far(process) or process.poll() is not None, text, timeout=500)
    assert text in controller.output_so_far(process), controller.output_so_far(process)[-6000:]


@pytest.mark.timeout(1500)
@pytest.mark.long
def test_faults_06_20_22_23_27_the_life_of_two_bare_pods_from_inside_the_cluster(real, tmp_path):
    controller = ControllerInAPod(real, tmp_path, {**real.bed.variables, "sky_cluster": "train"})
    real.bed.mirror.fault, spare = "refuse", real.bed.add_mirror()
    (workdir := tmp_path / "work").mkdir()
    (workdir / "talk.py").write_text(TALK)
    (workdir / "data.bin").write_bytes(data := random.Random(27).randbytes(100_000_000))
    checksums = "[rank 0] checksums {0} {0}\n".format(hashlib.sha256(data).hexdigest())
    task = {
        "num_nodes": 2,
        "workdir": str(workdir),
        "resources": {"image_id": "docker:debian:12", "ports": 8000},
        "setup": "echo setting up",
        "run": "python talk.py",
    }
    launch = {"sky_task": task, "sky_infra": "k8s", "sky_apt_mirrors": [spare.url]}

    first = controller.run("launch", **launch)
    assert checksums in first.output
    assert "WARNING" not in first.output
    assert first.result["cluster"]["infra"] == "kubernetes/in-cluster"
    assert first.result["cluster"]["endpoints"] == {"8000": f"{BALANCER_ADDRESS}:8000"}
    assert [served["mirror"].rstrip("/") for served in first.result["packages"].values()] == [spare.url.rstrip("/")] * 2

    objects = real.versions()
    second = controller.run("launch", **launch)
    assert checksums in second.output
    assert "setting up" not in second.output
    assert len(second.changed_tasks) == 1, second.changed_tasks
    assert real.versions() == objects

    head, worker = (node["id"] for node in first.result["cluster"]["nodes"])
    following = controller.start("exec", sky_run=f'{GATED}; echo all; [ "$SKYPILOT_NODE_RANK" = 0 ] || sleep 600')
    wait_to_see(controller, following, "[rank 0] halfway")
    assert real.drop_streams()
    for pod in (head, worker):
        real.machine(pod).path("/root/go").touch()
    wait_to_see(controller, following, "[rank 0] all")
    real.kill_for_memory(worker)
    failed = controller.finish(following, fails=True)
    assert "Reconnecting" in failed.output
    log = Path(failed.result["job"]["log_file"]).read_text()
    assert re.findall(r"^\[rank 0\] (\d+)$", log, re.MULTILINE) == [str(number) for number in range(1, 401)]
    assert "OOMKilled" in failed.output

    repaired = controller.run("launch", **launch)
    assert checksums in repaired.output
    assert re.findall(r"\[setup (\d)\] setting up", repaired.output) == ["1"]
    assert real.versions()[f"pods/ml/{head}"] == objects[f"pods/ml/{head}"]

    following = controller.start("exec", sky_run="echo begun; sleep 600")
    wait_to_see(controller, following, "[rank 0] begun")
    real.evict(head)
    assert f"{head} is lost: Evicted" in controller.finish(following, fails=True).output

    ControllerInAPod(real, tmp_path / "elsewhere").run("down", sky_cluster="train")
    assert not real.left()
    assert not real.bed.machines


def test_fault_01_a_killed_launch_is_finished_and_the_head_deletes_the_cluster_by_itself(real, tmp_path):
    real.plane.collect_garbage(True)
    real.add_node("gpu", gpus=2, labels={"cloud.google.com/gke-accelerator": "nvidia-l4"})
    environment = environment_of(tmp_path, real.context("member"))
    task = {"num_nodes": 2, "resources": {"accelerators": "L4:1", "ports": 80}, "run": "true"}
    variables = {**real.bed.variables, "sky_task": task, "sky_infra": "k8s", "sky_down": True, "sky_detach": True}
    variables["sky_cluster"] = "train"  # a default name would belong to the first controller's folder
    killed = Controller(tmp_path / "first", environment, variables).start("launch")
    until(real.pods, "a pod")
    os.killpg(killed.pid, signal.SIGKILL)
    killed.wait()

    run = Controller(tmp_path / "second", environment, variables).run("launch")
    assert len(run.result["cluster"]["nodes"]) == 2
    until(lambda: not real.left(), "the cluster to delete itself", timeout=300)


def test_two_contexts_are_two_rows_and_a_full_one_fails_over_to_the_other_then_to_a_cloud(real, kube, tmp_path):
    """`kube` and `real` are two clusters. Without the cluster role, only trying shows that one is full."""
    for cluster in (kube, real):
        cluster.add_node("gpu", gpus=1, labels={"nvidia.com/gpu.product": "Tesla-T4"})
    row = {"InstanceType": "g4dn.xlarge", "AcceleratorName": "T4", "AcceleratorCount": 1, "vCPUs": 4, "MemoryGiB": 16}
    where = {"Region": "us-east-1", "AvailabilityZone": "use1-az1", "Price": 0.5}
    price_lists.write_rows(tmp_path / "prices", "aws", [{**row, **where}])
    config = {"kubernetes": {"allowed_contexts": ["test", "real"]}}
    variables = {"sky_gpus": "T4:1", "sky_config": config, "sky_catalog_dir": tmp_path / "prices", "sky_run": "true"}
    tasks = [
        {"skylaunch.cluster.sky_instances": {}, "register": "made"},
        {"copy": {"content": "{{ made | to_json }}", "dest": "{{ sky_result_file }}"}},
    ]
    get_machines = [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]

    with FakeAws() as aws:

        def controller(user):
            environment = environment_of(tmp_path, kube.context(user), real.context(user))
            return Controller(tmp_path, {**environment, **aws.environment}, variables)

        def places(rows):
            return [row["infra"].removeprefix("kubernetes/").split("/")[0] for row in rows]

        assert places(controller("viewer").run("launch", "--check").result["plan"]["considered"]) == [
            "test",
            "real",
            "aws",
        ]
        kube.add_pod("busy", "gpu", gpus=1)
        listed = controller("viewer").run("gpus", sky_infra="k8s").result["gpus"]
        assert {(row["infra"], row["node"], row["total"], row["free"]) for row in listed} == {
            (f"kubernetes/{context}", node, 1, free)
            for context, free in [("test", 0), ("real", 1)]
            for node in (None, "gpu")
        }
        assert places(controller("viewer").run("launch", "--check").result["plan"]["considered"]) == ["real", "aws"]

        config["kubernetes"]["provision_timeout"] = 0
        for name, tried in [("first", ["test", "real"]), ("second", ["test", "real", "aws"])]:
            attempts = controller("member").run(get_machines, sky_cluster=name).result["plan"]["attempts"]
            assert places(attempts) == tried
            assert all("Insufficient nvidia.com/gpu" in attempt["detail"] for attempt in attempts[:-1])
            assert attempts[-1]["outcome"] == "launched"
        assert (len(kube.left()), len(real.pods()), len(aws.instances())) == (1, 1, 1)
