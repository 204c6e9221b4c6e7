"""What pods are made of, and how they fail."""

import re
import time
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import (
    BadRequestError,
    NoCapacityError,
    ProviderError,
    QuotaError,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_absent
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.kubernetes import delays, pods, rights
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Volume

from tests.fakes.kubernetes.control_plane import until
from tests.integration.kubernetes.support import FAILED_MOUNT, WITH_A_LOST_SECRET, spec_of

AWKWARD = '{{ 7 * 7 }} "quoted"\n  kind: Secret # \u2028 \U0001f600 1e-5'


def add_quota(kube, **hard):
    kube.call("POST", kube.path("resourcequotas"), {"metadata": {"name": "team"}, "spec": {"hard": hard}})
    until(lambda: kube.get("resourcequotas", "team")["status"].get("used"), "the quota controller")


def test_pod_config_is_merged_in_as_data_and_cannot_hide_the_pod(kube, new_provider):
    own = {"env": [{"name": "NOTE", "value": AWKWARD}], "resources": {"requests": {"ephemeral-storage": "1Gi"}}}
    pod_config = {
        "metadata": {"labels": {"skylaunch-cluster": "other", "team": "a"}},
        "spec": {"containers": [own, {"name": "helper", "image": "debian:12"}], "priority": None},
    }
    metadata = {"annotations": {"note": AWKWARD}, "labels": {"year": 2026}}
    provider = new_provider(pod_config=pod_config, custom_metadata=metadata, set_pod_resource_limits=1.5)
    spec = spec_of(cpus=0.5, labels={"cost": "007"}, docker_image="debian:12")
    head, worker = (kube.get("pods", machine.id) for machine in ensure_present(provider, spec).machines)

    node, helper = head["spec"]["containers"]
    assert (node["name"], node["image"], helper["name"]) == ("ray-node", "debian:12", "helper")
    assert node["env"][-1]["value"] == head["metadata"]["annotations"]["note"] == AWKWARD
    assert node["resources"] == {
        "requests": {"cpu": "500m", "memory": "2Gi", "ephemeral-storage": "1Gi"},
        "limits": {"cpu": "750m", "memory": "3Gi"},
    }
    assert {"team": "a", "year": "2026", "cost": "007"}.items() <= head["metadata"]["labels"].items()
    assert head["spec"]["volumes"][0] == {"name": "dshm", "emptyDir": {"medium": "Memory"}}
    assert [mount["mountPath"] for mount in worker["spec"]["containers"][0]["volumeMounts"]] == ["/dev/shm"]
    assert "activeDeadlineSeconds" not in head["spec"]
    ensure_absent(new_provider(), spec.key)
    assert not kube.left()


@pytest.mark.parametrize(
    ("settings", "spec", "error", "words"),
    [
        ({}, spec_of(cpus=40), NoCapacityError, r"Unschedulable: 0/1 nodes are available: 1 Insufficient cpu"),
        ({}, spec_of(docker_image="debain:12"), NoCapacityError, r"ErrImagePull.*debain:12.*Check image_id"),
        ({"pod_config": {"spec": {"hostNetwrk": True}}}, spec_of(), BadRequestError, r"unknown field .*hostNetwrk"),
        ({"remote_identity": "nobody"}, spec_of(), ProviderError, r'serviceaccount "nobody" not found'),
        ({}, spec_of(volumes=(Volume("/data", "lost"),)), ProviderError, r"no PersistentVolumeClaim lost\. Create it"),
    ],
    ids=["unschedulable", "image", "misspelt", "account", "claim"],
)
def test_a_pod_that_cannot_run_says_why_and_nothing_stays(kube, new_provider, settings, spec, error, words):
    with pytest.raises(error, match=words):
        ensure_present(new_provider(**settings), spec)
    assert not kube.left()


@pytest.mark.parametrize("may_list_events", [True, False])
def test_a_pod_that_its_node_does_not_start_says_why(kube, new_provider, monkeypatch, may_list_events):
    monkeypatch.setattr(delays, "USUAL_SECONDS", 0)
    provider, spec = new_provider(pod_config=WITH_A_LOST_SECRET), spec_of(num_nodes=1)
    provider.bootstrap(spec)
    provider.create(spec, [0])
    role, rules = kube.path("roles", "skylaunch"), kube.get("roles", "skylaunch")["rules"]
    words = FAILED_MOUNT if may_list_events else "you may not list them"
    try:
        kube.call("PATCH", role, {"rules": rules if may_list_events else rights.NAMESPACE_RULES})
        until(lambda: words in (provider.machines(spec.key)[0].reason or ""), "the cause")
        assert provider.machines(spec.key)[0].state == "starting"
        assert not provider.check().problems
    finally:
        kube.call("PATCH", role, {"rules": rules})


def test_over_quota_says_so_and_no_pod_stays(kube, new_provider):
    add_quota(kube, **{"requests.cpu": "5"})
    with pytest.raises(QuotaError, match=r"exceeded quota: team, requested: requests\.cpu=2"):
        ensure_present(new_provider(), spec_of(num_nodes=3))
    assert kube.left() == ["resourcequotas/ml/team"]


def test_fault_02_a_repeated_create_does_not_count_against_its_own_quota(kube, new_provider):
    add_quota(kube, pods="2")
    spec = spec_of()
    ensure_present(new_provider(), spec)
    new_provider().create(spec, [0, 1])
    assert len(kube.pods()) == 2


@pytest.mark.parametrize(
    ("end", "words"), [("kill_for_memory", "OOMKilled.*raise resources.memory"), ("evict", "Evicted: The node was low")]
)
def test_fault_23_a_dead_pod_keeps_its_reason_until_a_launch_replaces_it(kube, new_provider, end, words):
    spec = spec_of()
    head, worker = ensure_present(new_provider(), spec).machines
    getattr(kube, end)(worker.id)
    [dead] = [machine for machine in new_provider().machines() if machine.state == "failed"]
    assert dead.id == worker.id
    assert re.search(words, dead.reason)
    after = ensure_present(new_provider(), spec).machines
    assert after[0] == head
    assert after[1].details["uid"] != worker.details["uid"]


def test_a_drained_pod_says_why_and_a_dead_node_does_not_hold_up_down(kube, new_provider, monkeypatch):
    spec = spec_of()
    head = ensure_present(new_provider(), spec).machines[0]
    kube.nodes.dead_nodes.add("node-1")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": head.id}}
    kube.call("POST", f"{kube.path('pods', head.id)}/eviction", eviction)
    [drained] = [machine for machine in new_provider().machines() if machine.state == "deleting"]
    assert drained.reason.startswith("Evicted: EvictionByEvictionAPI")
    monkeypatch.setattr(pods, "DELETION_PATIENCE_SECONDS", 0.2)
    ensure_absent(new_provider(), spec.key)
    assert not kube.left()


def test_a_pod_waits_for_a_node_when_there_is_an_autoscaler(kube, new_provider):
    provider, spec = new_provider(autoscaler="generic"), spec_of(num_nodes=1, cpus=100)
    provider.bootstrap(spec)
    provider.create(spec, [0])
    waiting = until(lambda: [machine for machine in provider.machines() if machine.reason], "the scheduler's verdict")
    assert waiting[0].state == "starting"
    kube.add_node("added", cpus=128)
    assert ensure_present(provider, spec).machines[0].details["node"] == "added"


def test_the_deadline_can_only_be_lowered_and_leaves_the_objects(kube, new_provider):
    provider, spec = new_provider(), spec_of(expires_at=time.time() + 3600)
    machines = ensure_present(provider, spec).machines
    assert machines[0].expires_at == spec.lifetime.expires_at
    assert 3000 < kube.pods()[0]["spec"]["activeDeadlineSeconds"] <= 3600
    assert not provider.change_lifetime(machines, spec.lifetime)
    for later in (None, time.time() + 7200):
        with pytest.raises(BadRequestError, match="only bring"):
            provider.change_lifetime(machines, Lifetime(later))
    assert provider.change_lifetime(machines, Lifetime(time.time()))
    until(lambda: {machine.state for machine in provider.machines()} == {"failed"}, "the deadline")
    assert all(machine.reason.startswith("DeadlineExceeded") for machine in provider.machines())


def test_named_volumes_stay_and_unnamed_ones_end_with_the_cluster(kube, new_provider):
    for name in ("one", "two"):
        disk = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteMany"], "hostPath": {"path": f"/{name}"}}
        kube.call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": disk})
    volumes = (
        Volume("/data", "kept", {"size": 1}),
        Volume("/logs", "kept", {"sub_path": "logs"}),
        Volume("/scratch", None, {"size": 2}),
    )
    spec = spec_of(volumes=volumes)
    pod = kube.get("pods", ensure_present(new_provider(), spec).machines[1].id)["spec"]
    claims = {volume["name"]: volume["persistentVolumeClaim"]["claimName"] for volume in pod["volumes"][1:]}
    mounts = pod["containers"][0]["volumeMounts"][1:]
    assert [(mount["mountPath"], claims[mount["name"]], mount.get("subPath")) for mount in mounts] == [
        ("/data", "kept", None),
        ("/logs", "kept", "logs"),
        ("/scratch", f"{spec.key}-volume-2", None),
    ]
    assert not new_provider().bootstrap(spec)
    ensure_absent(new_provider(), spec.key)
    assert kube.left() == ["persistentvolumeclaims/ml/kept"]


def test_fault_13_a_foreign_pod_with_our_name_is_neither_adopted_nor_deleted(kube, new_provider):
    spec = spec_of()
    kube.add_pod(f"{spec.key}-1")
    with pytest.raises(ProviderError, match="someone else's"):
        ensure_present(new_provider(), spec)
    assert kube.left() == [f"pods/ml/{spec.key}-1"]


@pytest.mark.parametrize("manages_clusters", [False, True])
def test_the_heads_account_may_delete_its_own_cluster_and_no_more(kube, new_provider, manages_clusters):
    spec, other = replace(spec_of(), manages_clusters=manages_clusters), spec_of("other")
    provider = new_provider()
    head = ensure_present(provider, spec).machines[0]
    assert provider.node_settings(head)

    def may(verb, resource, name="", group="", subresource=""):
        action = {"verb": verb, "resource": resource, "name": name, "group": group, "subresource": subresource}
        asked = {"user": f"system:serviceaccount:ml:{spec.key}", "resourceAttributes": {**action, "namespace": "ml"}}
        review = kube.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": asked})
        return review["status"]["allowed"]

    until(lambda: may("delete", "pods", f"{spec.key}-1"), "RBAC to follow")
    beyond = [
        may("delete", "pods", f"{other.key}-0"),
        may("get", "pods", f"{other.key}-0"),
        may("delete", "roles", other.key, "rbac.authorization.k8s.io"),
        may("list", "pods"),
        may("create", "pods"),
        may("get", "pods", f"{spec.key}-1", subresource="exec"),
    ]
    assert beyond == [manages_clusters] * len(beyond)
    assert not may("get", "secrets")


def test_without_an_identity_only_pods_are_made(kube, new_provider):
    provider = new_provider(remote_identity="NO_UPLOAD")
    head = ensure_present(provider, spec_of(num_nodes=1)).machines[0]
    assert kube.left() == [f"pods/ml/{head.id}"]
    assert provider.node_settings(head) is None
