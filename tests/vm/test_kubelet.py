"""Kubernetes with nothing stood in for but the registry: the pods are containers, run by a kubelet and containerd."""

import hashlib
import random
import time

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import NoCapacityError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_absent
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

from tests.fakes.kubernetes.cluster import KubeCluster, need_kubernetes
from tests.integration.kubernetes.support import FAILED_MOUNT, WITH_A_LOST_SECRET, spec_of
from tests.prepare import kubelet
from tests.support.needs import need
from tests.testbed import store
from tests.vm.kubernetes_node import NAME, real_node
from tests.vm.steps import TEST_SECONDS, PatientController, eventually

pytestmark = pytest.mark.timeout(TEST_SECONDS)
POD_PROCESS = "sleep 8640[0]"


@pytest.fixture(scope="module")
def kube(vm_bed):
    need_kubernetes()
    need(store.has("kubelet"), "a node's parts: python -m tests.prepare kubelet")
    with KubeCluster(vm_bed, collect_garbage=False) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def node(kube, tmp_path_factory):
    with real_node(kube, tmp_path_factory.mktemp("node")) as machine:
        yield machine


@pytest.fixture
def provider(kube, node, tmp_path):
    return registry.load("kubernetes", Context(tmp_path, {}, kube.environment))


def runs(node, pattern):
    return node.run(["pgrep", "--full", pattern], check=False).returncode == 0


def test_the_kubelet_ends_a_pod_at_its_deadline(kube, node, provider):
    spec = spec_of("brief", num_nodes=1, cpus=0.1, expires_at=int(time.time()) + 7200)
    [machine] = ensure_present(provider, spec).machines
    assert runs(node, POD_PROCESS)

    assert provider.change_lifetime([machine], Lifetime(int(time.time()) + 5))
    [ended] = eventually(lambda: [one for one in provider.machines(spec.key) if one.state == "failed"], "the deadline")
    assert ended.reason.startswith("DeadlineExceeded")
    assert node.wait_until(f"! pgrep --full '{POD_PROCESS}'")

    ensure_absent(provider, spec.key)
    assert not kube.left()


def test_an_image_that_cannot_be_pulled_fails_the_attempt(kube, provider):
    with pytest.raises(NoCapacityError, match=r"(ErrImagePull|ImagePullBackOff).*ubuntu:0\.1.*Check image_id"):
        ensure_present(provider, spec_of("typo", num_nodes=1, cpus=0.1, docker_image="ubuntu:0.1"))
    assert not kube.left()


def test_a_pod_that_waits_for_a_volume_says_why(kube, node, tmp_path):
    provider = registry.load("kubernetes", Context(tmp_path, {"pod_config": WITH_A_LOST_SECRET}, kube.environment))
    spec = spec_of("stuck", num_nodes=1, cpus=0.1)
    provider.bootstrap(spec)
    provider.create(spec, [0])
    [waiting] = eventually(lambda: [one for one in provider.machines(spec.key) if one.reason], "the cause")
    assert (waiting.state, waiting.reason) == ("starting", FAILED_MOUNT)
    ensure_absent(provider, spec.key)
    assert not kube.left()


def test_a_launch_with_a_large_workdir_and_down(kube, node, tmp_path):
    (workdir := tmp_path / "work").mkdir()
    (workdir / "data.bin").write_bytes(data := random.Random(4).randbytes(50_000_000))
    variables = {**kube.bed.variables, "sky_cluster": kubelet.CLUSTER, "sky_infra": "k8s"}
    controller = PatientController(tmp_path, kube.environment, variables)
    run = 'cat ~/from-setup; sha256sum data.bin; echo "process 1: $(tr "\\0" " " </proc/1/cmdline)"'
    task = {"workdir": str(workdir), "setup": "echo prepared >~/from-setup", "run": run}

    launched = controller.finish(controller.start("launch", sky_task=task), timeout=TEST_SECONDS)
    assert "[rank 0] prepared" in launched.output
    assert f"[rank 0] {hashlib.sha256(data).hexdigest()}  data.bin" in launched.output
    assert "[rank 0] process 1: /bin/sh -c while" in launched.output
    assert [pod["spec"]["nodeName"] for pod in kube.pods()] == [NAME]
    assert runs(node, "rayle[t]")

    assert controller.run("down").result["cluster"]["status"] == "ABSENT"
    assert not kube.left()
    assert node.wait_until(f"! pgrep --full 'rayle[t]|{POD_PROCESS}'")
