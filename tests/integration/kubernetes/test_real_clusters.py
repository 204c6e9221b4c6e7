"""What k3s, GKE, EKS, AKS, CRI-O, Karpenter, Kueue and Pod Security do to a pod."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import DeniedError, NoCapacityError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator, Resources

from tests.fakes.kubernetes import admission
from tests.fakes.kubernetes.control_plane import until
from tests.integration.kubernetes.support import environment_of, spec_of
from tests.integration.kubernetes.test_pods import add_quota

CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
T4 = Accelerator("T4", 1)


@pytest.fixture
def member(kube, new_provider, tmp_path):
    """Providers that hold only the namespace role."""
    return lambda **settings: new_provider(environment_of(tmp_path, kube.context("member")), **settings)


def launched(kube, provider, name, **resources):
    [machine] = ensure_present(provider, spec_of(name, num_nodes=1, **resources)).machines
    return kube.get("pods", machine.id, machine.details["namespace"])["spec"]


def test_gpu_pods_get_the_nvidia_runtime_class_where_it_exists(kube, member):
    kube.add_node("gpu", gpus=8, labels={"nvidia.com/gpu.product": "Tesla-T4"})
    assert "runtimeClassName" not in launched(kube, member(), "before", accelerator=T4)
    kube.call("POST", CLASSES, {"metadata": {"name": "nvidia"}, "handler": "nvidia"})
    try:
        assert launched(kube, member(), "k3s", accelerator=T4)["runtimeClassName"] == "nvidia"
        assert "runtimeClassName" not in launched(kube, member(), "cpu")
        declining = member(pod_config={"spec": {"runtimeClassName": ""}})
        assert "runtimeClassName" not in launched(kube, declining, "declined", accelerator=T4)
    finally:
        kube.call("DELETE", f"{CLASSES}/nvidia")


def test_karpenters_consolidation_spares_our_pods(kube, new_provider):
    head = ensure_present(new_provider(), spec_of(num_nodes=1)).machines[0]
    ensure_present(new_provider(custom_metadata={"annotations": {"karpenter.sh/do-not-disrupt": "no"}}), spec_of("b"))
    kube.consolidate()
    until(lambda: len(kube.pods()) < 2, "the evictions")
    assert new_provider().machines() == [head]


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        ({"eks.amazonaws.com/instance-gpu-name": "l40s"}, "L40S"),
        ({"nebius.com/gpu-name": "H200"}, "H200"),
        ({"nvidia.com/gpu.product": "NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition"}, "RTXPRO6000"),
        ({"kubernetes.azure.com/accelerator": "nvidia"}, "NVIDIA-GPU"),
    ],
)
def test_nodes_with_other_labels_or_none_and_akss_taint_are_used(kube, new_provider, member, labels, name):
    kube.add_node("gpu", gpus=2, labels=labels, taints=[{"key": "sku", "value": "gpu", "effect": "NoSchedule"}])
    assert [(row.accelerator, row.free) for row in new_provider().stock()] == [(name, 2), (name, 2)]
    [offer] = new_provider().offers(Resources(accelerator=Accelerator(name, 1)), 1)
    assert offer.available_nodes == 2
    for cluster, provider in {"seeing": new_provider(), "blind": member()}.items():
        assert launched(kube, provider, cluster, accelerator=Accelerator(name, 1))["nodeName"] == "gpu"
    assert T4 not in [offer.accelerator for offer in new_provider().offers(Resources(accelerator=T4), 1)]


def test_on_autopilot_a_pod_asks_for_as_much_of_its_disk_size_as_it_may(kube, member):
    def storage(name, **resources):
        pod = launched(kube, member(), name, **resources)
        return pod["containers"][0]["resources"].get("limits", {}).get("ephemeral-storage")

    kube.add_node("gpu", gpus=8, labels={"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"})
    assert storage("elsewhere") is None
    with admission.webhook(kube, admission.autopilot):
        assert (storage("cpu"), storage("gpu", accelerator=T4, disk_size=100)) == ("10Gi", "100Gi")


def test_under_cri_o_the_default_image_runs_and_a_short_name_fails_at_once(kube, new_provider, monkeypatch):
    monkeypatch.setattr(kube.nodes, "refuses_short_names", True)
    ensure_present(new_provider(), spec_of(num_nodes=1))
    with pytest.raises(NoCapacityError, match=r"ImageInspectError.*ambiguous list.*docker\.io/library/"):
        ensure_present(new_provider(), spec_of("short", docker_image="debian:12"))


def test_restricted_pod_security_gets_a_pod_that_it_admits_or_the_reason_why_not(kube, member):
    kube.add_namespace("strict")
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.call("PATCH", "/api/v1/namespaces/strict", {"metadata": {"labels": labels}})
    plain = {"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    path = f"{kube.path('pods', namespace='strict')}?dryRun=All"
    until(lambda: kube.call("POST", path, plain, allow=(403,)) is None, "Pod Security")

    with pytest.raises(DeniedError, match=r"enforces restricted Pod Security\. The default image needs root"):
        member(namespace="strict").bootstrap(spec_of())
    assert not kube.left()
    with pytest.raises(DeniedError, match="hostNetwork=true"):
        member(namespace="strict", pod_config={"spec": {"hostNetwork": True}}).bootstrap(spec_of(docker_image="a"))
    with pytest.raises(NoCapacityError, match=r"image will run as root.*runAsUser"):
        ensure_present(member(namespace="strict"), spec_of(docker_image="debian:12"))
    unprivileged = member(namespace="strict", pod_config={"spec": {"securityContext": {"runAsUser": 1000}}})
    assert launched(kube, unprivileged, "app", docker_image="debian:12")["securityContext"]["runAsNonRoot"]


def test_a_pod_in_kueues_queue_is_offered_on_a_full_cluster_and_waited_for(kube, new_provider, said):
    provider = new_provider(custom_metadata={"labels": {"kueue.x-k8s.io/queue-name": "team"}})
    kube.add_pod("busy", "node-1", cpus=64)
    assert [offer.available_nodes for offer in provider.offers(Resources(), 1)] == [None]
    spec = spec_of(num_nodes=1)
    with admission.webhook(kube, admission.kueue), ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as last:
        last.callback(kube.call, "DELETE", kube.path("pods", "busy"), {"gracePeriodSeconds": 0}, allow=(404,))
        launching = pool.submit(ensure_present, provider, spec)
        until(lambda: launching.done() or any("Queued by kueue.x-k8s.io/admission" in line for line in said), "a word")
        assert provider.boot_timeout > 24 * 3600
        kube.call("PATCH", kube.path("pods", f"{spec.key}-0"), {"spec": {"schedulingGates": None}})
        until(lambda: launching.done() or any("Insufficient cpu" in line for line in said), "the scheduler's verdict")
    assert launching.result().machines[0].state == "running"


def test_the_deep_check_tries_the_pod_and_creates_nothing(kube, member):
    assert [(found.subject, found.verdict) for found in member().rehearse(spec_of())] == [("dry run", "passed")]
    [misspelt] = member(pod_config={"spec": {"hostNetwrk": True}}).rehearse(spec_of())
    assert (misspelt.verdict, "hostNetwrk" in misspelt.detail) == ("failed", True)
    assert not kube.left()
    add_quota(kube, **{"requests.nvidia.com/gpu": "0"})
    [over] = member().rehearse(spec_of(accelerator=T4))
    assert (over.verdict, "exceeded quota" in over.detail) == ("failed", True)
