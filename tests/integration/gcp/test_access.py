"""Credentials, the permissions that a launch needs, and what a node's own identity may do."""

import json
import re
import time
from contextlib import contextmanager
from unittest import mock

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import BadRequestError, DeniedError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import (
    end_from_inside,
    ensure_absent,
    ensure_stopped,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.gcp import permissions
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator, Resources, Volume
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.volume_file import WantedVolume

from tests.contract.harness import new_public_key
from tests.fakes.gcp.access import condition
from tests.fakes.gcp.cloud import FakeGcp
from tests.integration.gcp.harness import ZONE, GcpHarness
from tests.support.paths import REPOSITORY


def documented():
    page = (REPOSITORY / "docs/providers/gcp.md").read_text().partition("\n## Permissions\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| ([^|`]+) \| (`.*`) \|$", page, re.MULTILINE)
    return {purpose: set(re.findall(r"`([^`]+)`", names)) for purpose, names in rows}


def live_a_whole_life(harness, settings=None, **spec):
    provider, spec = harness.provider(**settings or {}), harness.spec(**spec)
    machines = ensure_present(provider, spec).machines
    provider.open_ports(spec, machines)
    provider.authorize(machines, new_public_key())
    assert all(provider.host_keys(machines[0]))
    if provider.can_stop(spec):
        ensure_stopped(provider, spec.key)
        provider.start(provider.machines(spec.key), Lifetime(time.time() + 3600))
    provider.leftovers()
    return lambda: ensure_absent(provider, spec.key)


def test_the_documented_permissions_are_enough_and_each_is_used(tmp_path):
    groups = documented()
    assert groups == {purpose: set(names) for purpose, names in permissions.GROUPS.items()}
    always, identity, network, queued, tpus, options = groups.values()
    with FakeGcp() as gcp:
        vms = GcpHarness(gcp, tmp_path)

        @contextmanager
        def needs_exactly(group):
            gcp.access.granted, gcp.access.used = always | group, set()
            yield
            assert sorted(group - gcp.access.used) == []
            assert not gcp.left()

        own = {"remote_identity": gcp.add_service_account("mine-own"), "vpc_name": "default"}
        with needs_exactly(always):
            assert not vms.provider(**own).check().problems
            vms.provider().localize([Offer(Place("gcp"), "n1-standard-8", accelerator=Accelerator("T4"))])
            live_a_whole_life(vms, own)()
            with pytest.raises(BadRequestError, match="no VPC named"):
                live_a_whole_life(vms, own | {"vpc_name": "mistyped"})
        with needs_exactly(identity):
            live_a_whole_life(vms)()
            gcp.all("roles")["skylaunchEndVms"]["deleted"] = True
            live_a_whole_life(vms)()
        with needs_exactly(queued):
            live_a_whole_life(GcpHarness(gcp, tmp_path, "mig"), own)()
        with needs_exactly(tpus):
            live_a_whole_life(GcpHarness(gcp, tmp_path, "single tpu"), own)()
            live_a_whole_life(GcpHarness(gcp, tmp_path, "queued tpu"), own)()
        with needs_exactly(network):
            elsewhere = own | {"vpc_name": None}
            gcp.all("firewalls")["default-allow-ssh"]["disabled"] = True
            live_a_whole_life(vms, elsewhere, resources=Resources(ports=("80",)))
            live_a_whole_life(vms, elsewhere, resources=Resources(ports=("81",)))()
        with needs_exactly(options):
            gcp.access.granted |= network
            for path in (f"zones/{ZONE}/disks/a", f"zones/{ZONE}/disks/b"):
                gcp.add(path, users=[])
            volumes = (Volume("/a", "a"), Volume("/b", "b", {"attach_mode": "read_only"}))
            settings = elsewhere | {"placement_policy": "compact", "enable_gpu_direct": True}
            live_a_whole_life(vms, settings, num_nodes=1, volumes=volumes, offer={"instance_type": "a3-highgpu-8g"})()
            for image in ("global/images/mine", "global/machineImages/mine"):
                gcp.add(image)
                live_a_whole_life(vms, elsewhere, resources=Resources(images={None: image}))()
            vms.provider(prioritize_reservations=True).localize([vms.offer()])
            store = vms.provider().volume_store
            store.create(WantedVolume("c", size=10), vms.offer().place, "ada")
            store.grow(*store.ours(), 20)
            store.put_labels(*store.ours(), {"team": "ml"})
            store.delete(*store.ours())


def test_check_lists_every_missing_permission(harness, gcp):
    gcp.deny("compute.instances.stop", "iam.roles.create")
    health = harness.provider().check()
    assert health.identity == f"launcher@{gcp.project}.iam.gserviceaccount.com in the project {gcp.project}"
    assert "missing: compute.instances.stop, iam.roles.create." in health.problems[0]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda gcp: gcp.environment.clear(), "no GCP credentials.*gcloud auth application-default login"),
        (lambda gcp: gcp.key_file.unlink(), "Can't read the GCP key file.*GOOGLE_APPLICATION_CREDENTIALS"),
        (lambda gcp: gcp.key_file.write_text("<html>"), "no valid GCP credentials in .*key.json.*valid key file"),
        (lambda gcp: gcp.key_file.write_text('{"type": "service_account"}'), "no valid GCP credentials"),
        (lambda gcp: gcp.key_file.write_text(gcp.key_file.read_text().replace("MII", "x")), "no valid GCP credentials"),
        (lambda gcp: gcp.revoke_key(), "rejected.*invalid_grant.*valid key file"),
        (
            lambda gcp: gcp.disable("compute"),
            "gcloud services enable compute.googleapis.com --project sky-test-project",
        ),
        (lambda gcp: gcp.disable("iam"), "gcloud services enable iam.googleapis.com"),
        (lambda gcp: gcp.disable("cloudresourcemanager"), "gcloud services enable cloudresourcemanager.googleapis.com"),
        (lambda gcp: gcp.deny("compute.instances.create"), "compute.instances.create"),
    ],
)
def test_what_keeps_a_launch_out_is_one_message_with_the_cure(harness, gcp, spoil, words):
    spec = harness.spec()
    spoil(gcp)
    with pytest.raises(DeniedError, match=words) as caught:
        ensure_present(harness.provider(), spec)
    assert "\n" not in str(caught.value)
    assert "PRIVATE KEY" not in str(caught.value)
    assert not gcp.left()
    assert re.search(words, harness.provider().check().problems[0])


@pytest.mark.parametrize("kind", ["vm", "tpu"])
def test_only_tpus_need_the_tpu_api(harness, gcp, kind):
    gcp.disable("tpu")
    if kind == "tpu":
        with pytest.raises(DeniedError, match=r"enable tpu\.googleapis\.com"):
            live_a_whole_life(harness)
    else:
        live_a_whole_life(harness)()
    assert not gcp.left()


@pytest.mark.parametrize(
    "way", ["GCP_SERVICE_ACCOUNT_FILE", "GCP_SERVICE_ACCOUNT_CONTENTS", "gcloud", "utf-16", "utf-8-sig"]
)
def test_credentials_are_found_where_tools_keep_them(gcp, tmp_path, way):
    text = gcp.key_file.read_text()
    environ = {"HOME": str(tmp_path), "GCP_API_ENDPOINT": gcp.url}
    assert not registry.about("gcp").has_credentials(Context(tmp_path, {}, environ))
    if way.startswith("GCP"):
        environ[way] = text if "CONTENTS" in way else str(gcp.key_file)
    else:
        folder = tmp_path / ".config/gcloud"
        (folder / "configurations").mkdir(parents=True)
        (folder / "configurations/config_default").write_text(f"[core]\nproject = {gcp.project}\n")
        text = json.dumps(json.loads(text) | {"project_id": None}, indent=2).replace("\n", "\r\n")
        (folder / "application_default_credentials.json").write_text(text, "utf-8" if way == "gcloud" else way)
    context = Context(tmp_path, {}, environ)
    assert registry.about("gcp").has_credentials(context)
    assert not registry.load("gcp", context).check().problems


@contextmanager
def on_the_head(harness, key):
    """The provider as the head runs it: with its stored settings, and nothing but its metadata server."""
    provider = harness.provider()
    head = next(machine for machine in provider.machines(key) if machine.slot == 0)
    settings = json.loads(json.dumps(provider.node_settings(head)))
    guest = next(node for node in harness.gcp.instances() if node.id == head.id).guests[0]
    host = f"{harness.gcp.guests.address}/machines/{guest.number}"
    with mock.patch("google.auth.compute_engine._metadata._GCE_METADATA_HOST", host):
        yield registry.load("gcp", Context(harness.folder, settings))


@pytest.mark.parametrize(
    ("kind", "delete"), [("vm", False), ("vm", True), ("mig", True), ("tpu", True), ("single tpu", False)]
)
def test_the_head_ends_its_own_cluster(harness, gcp, delete):
    spec, other = harness.spec(num_nodes=3), harness.spec("other")
    for each in (spec, other):
        ensure_present(harness.provider(), each)
    with on_the_head(harness, spec.key) as provider:
        end_from_inside(provider, spec.key, spec.place, delete)
    assert {node.status for node in gcp.instances(spec.key)} <= (set() if delete else {"TERMINATED", "STOPPED"})
    assert [machine.state for machine in harness.provider().machines(other.key)] == ["running"] * 2


def test_a_vms_identity_can_touch_nothing_else(harness, gcp):
    spec, other = harness.spec(buckets=("gs://results/run-1", "s3://elsewhere")), harness.spec(owner="bo")
    ensure_present(harness.provider(), spec)
    others = ensure_present(harness.provider(), other).machines
    with on_the_head(harness, spec.key) as provider:
        for attempt in (provider.stop, provider.delete, lambda machines: provider.authorize(machines, "ssh-rsa A")):
            with pytest.raises(DeniedError):
                attempt(others)
        with pytest.raises(DeniedError):
            provider.bootstrap(spec)
    (grant,) = [binding for binding in gcp.access.policy["bindings"] if binding["role"].startswith("roles/storage")]
    reaches = condition(grant["condition"]["expression"])
    assert reaches("projects/_/buckets/results/objects/a")
    assert not reaches("projects/_/buckets/results-2/objects/a")


def test_a_jobs_controller_launches_with_its_own_identity(harness, gcp):
    manager, job = harness.spec("controller", num_nodes=1, manages_clusters=True), harness.spec("job")
    ensure_present(harness.provider(), manager)
    gcp.calls.clear()
    with on_the_head(harness, manager.key) as provider:
        assert len(ensure_present(provider, job).machines) == 2
        ensure_absent(provider, job.key)
    assert {call.by_machine for call in gcp.calls if call.writes} == {True}
    ensure_absent(harness.provider(), manager.key)
    assert not gcp.left()
