"""What a first launch meets in a real project, by the sources that the fake names."""

import os
import subprocess

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster import failures
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_absent, ensure_stopped
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.failover import NowhereError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.gcp import api, identity, images
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator, Resources

from tests.fakes.gcp import errors
from tests.integration.gcp.harness import PLACE, ZONE
from tests.support import price_lists
from tests.support.engine import Caller

N2 = [("n2-standard-2", zone) for zone in ("us-central1-a", "us-central1-b", "us-east1-b")]


def with_gpu(name, count=1, **more):
    return {"instance_type": "n1-standard-8", "cpus": 8, "accelerator": Accelerator(name, count), **more}


@pytest.fixture
def fail_over(gcp, tmp_path):
    """Launches with a price list of these types and zones, the cheapest first. Gives each attempt's end."""

    def fail_over(rows):
        size = {"vCPUs": 2, "MemoryGiB": 8}
        lines = [
            {"InstanceType": kind, **size, "Region": zone[:-2], "AvailabilityZone": zone, "Price": 0.1 + number / 100}
            for number, (kind, zone) in enumerate(rows)
        ]
        price_lists.write_rows(tmp_path / "prices", "gcp", lines)
        environ = {**gcp.environment, "HOME": str(tmp_path), "SKYLAUNCH_HOME": str(tmp_path / "home")}
        caller = Caller({"infra": "gcp", "cpus": 2, "catalog_dir": tmp_path / "prices"}, environ)
        caller.env.provider("gcp").listing_lag = 0
        caller.ensure_machines()
        return [(one["infra"].rpartition("/")[2], one["outcome"]) for one in caller.result["plan"]["attempts"]]

    return fail_over


@pytest.mark.parametrize(
    ("kind", "code", "error", "scope"),
    [
        ("vm", "UNSUPPORTED_OPERATION", failures.NoCapacityError, "zone"),
        ("vm", "RESOURCE_NOT_FOUND", failures.NoCapacityError, "zone"),
        ("vm", "INTERNAL_ERROR", failures.UnknownRefusalError, "offer"),
        ("tpu", 3, failures.NoCapacityError, "zone"),
        ("tpu", 9, failures.NoCapacityError, "zone"),
    ],
)
@pytest.mark.parametrize("num_nodes", [1, 2])
def test_fault_17_a_machine_lost_while_it_is_made_leaves_other_zones(harness, gcp, code, error, scope, num_nodes):
    gcp.world.faults.creates_end_with[ZONE] = errors.lost_while_made(code)
    with pytest.raises(error) as caught:
        ensure_present(harness.provider(), harness.spec(num_nodes=num_nodes))
    assert caught.value.scope == scope
    assert not gcp.left()


def test_fault_17_a_closed_location_rules_out_only_itself(gcp, fail_over):
    gcp.world.faults.closed_regions.add("us-central1")
    assert fail_over(N2) == [("us-central1-a", "permission"), ("us-east1-b", "launched")]


def test_fault_17_the_quota_of_a_series_leaves_the_regions_other_series(gcp, fail_over):
    gcp.world.quotas["us-central1", "N2_CPUS"] = (0, 0)
    rows = [*N2[:2], ("n4-standard-2", "us-central1-c"), N2[2]]
    assert fail_over(rows) == [("us-central1-a", "quota"), ("us-central1-c", "launched")]


def test_one_service_account_serves_all_of_failover(gcp, fail_over):
    gcp.no_capacity("us-central1")
    assert [outcome for _zone, outcome in fail_over(N2)] == ["no capacity", "no capacity", "launched"]
    assert [call for call in gcp.writes() if ".serviceAccounts." in call] == ["iam.projects.serviceAccounts.create"]


def test_the_service_account_goes_when_every_place_has_failed(gcp, fail_over):
    gcp.no_capacity("us-central1", "us-east1")
    with pytest.raises(NowhereError):
        fail_over(N2)
    assert gcp.writes().count("iam.projects.serviceAccounts.create") == 1
    assert not gcp.left()


@pytest.mark.parametrize("kind", ["vm", "mig", "tpu", "queued tpu"])
def test_a_new_service_account_is_waited_for(harness, gcp):
    gcp.world.refusals_of_a_new_account = 3
    gcp.fail("iam.projects.serviceAccounts.create", 429, api.TRIES + 1)
    assert len(ensure_present(harness.provider(), harness.spec()).machines) == 2
    ensure_absent(harness.provider(), harness.spec().key)
    assert not gcp.left()


def test_a_service_account_that_never_becomes_known_is_given_up_and_removed(harness, gcp, monkeypatch):
    monkeypatch.setattr(identity, "PROPAGATION_SECONDS", 0.1)
    gcp.world.refusals_of_a_new_account = 10**6
    with pytest.raises(failures.ProviderError, match=r"Gave up .* new service account"):
        ensure_present(harness.provider(), harness.spec())
    assert not gcp.left()


@pytest.mark.parametrize("gpu", ["P4", "P100", "V100", "T4"])
def test_the_default_image_runs_each_gpu_also_after_a_stop(harness, gcp, gpu):
    spec = harness.spec(num_nodes=1, offer=with_gpu(gpu))
    ensure_present(harness.provider(), spec)
    assert gcp.sees_its_gpus(gcp.instances()[0])
    ensure_stopped(harness.provider(), spec.key)
    harness.provider().start(harness.provider().machines(), Lifetime(None, 600))
    assert gcp.sees_its_gpus(gcp.instances()[0])


@pytest.mark.parametrize(
    ("has_driver", "refused", "installed"),
    [
        (True, "nothing", []),
        (False, "nothing", ["linux-modules-nvidia-580-server-6.8.0-gcp"]),
        (False, "linux-modules", ["linux-headers-6.8.0-gcp"]),
    ],
)
def test_the_driver_is_installed_once_and_built_only_where_no_module_fits(tmp_path, has_driver, refused, installed):
    programs = {
        "uname": "echo 6.8.0-gcp",
        "nvidia-smi": "test -e loaded",
        "modprobe": 'test "$1" != nvidia || { test -s installed && touch loaded; }',
        "apt-get": f"for last; do :; done; case $last in {refused}*) exit 100;; linux-*) echo $last >>installed; esac",
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    for name in ("installed", *["loaded"] * has_driver):
        (tmp_path / name).touch()
    environ = {"PATH": f"{tmp_path}:{os.defpath}"}
    subprocess.run(["sh", "-c", images.INSTALL_CLOSED_DRIVER], cwd=tmp_path, env=environ, check=True)
    assert (tmp_path / "installed").read_text().split() == installed


def test_a_users_image_is_left_as_it_is(harness, gcp):
    gcp.add("global/images/mine")
    resources = Resources(images={None: "global/images/mine"})
    ensure_present(harness.provider(), harness.spec(num_nodes=1, offer=with_gpu("V100"), resources=resources))
    assert "nvidia" not in gcp.instances()[0].guests[0].metadata["startup-script"]


def test_one_of_skypilots_images_becomes_the_default_with_a_warning(harness, gcp):
    spec = harness.spec(offer=with_gpu("T4"), resources=Resources(images={None: "skypilot:gpu-debian-11"}))
    assert "SkyPilot's own images" in harness.provider().validate(spec)[0]
    ensure_present(harness.provider(), spec)
    assert gcp.sees_its_gpus(gcp.instances()[0])


@pytest.mark.parametrize(("where", "scope"), [(None, "provider"), ("us-central1", "region")])
def test_an_image_that_does_not_exist_is_the_users_to_correct(harness, where, scope):
    with pytest.raises(failures.BadRequestError, match=r"resources\.image_id") as caught:
        ensure_present(harness.provider(), harness.spec(resources=Resources(images={where: "global/images/typo"})))
    assert caught.value.scope == scope


@pytest.mark.parametrize(("deployment", "model"), [("DENSE", "RESERVATION_BOUND"), (None, "STANDARD")])
def test_a_dense_reservation_binds_its_machines(harness, gcp, deployment, model):
    held = {"count": "4", "instanceProperties": {"machineType": "a3-megagpu-8g"}}
    fields = {"specificReservationRequired": True, **({"deploymentType": deployment} if deployment else {})}
    gcp.add(f"zones/{ZONE}/reservations/block", status="READY", specificReservation=held, **fields)
    offer = harness.provider(specific_reservations=["block"]).localize([Offer(PLACE, "a3-megagpu-8g")])[0]
    spec = harness.spec(offer={"instance_type": offer.instance_type, "details": offer.details})
    ensure_present(harness.provider(), spec)
    ensure_stopped(harness.provider(), spec.key)
    ensure_present(harness.provider(), spec)
    assert {node.resource["scheduling"]["provisioningModel"] for node in gcp.instances()} == {model}


def not_passed(harness, settings=None, **spec):
    findings = harness.provider(**settings or {}).rehearse(harness.spec(**spec))
    assert [one.subject for one in findings] == ["hardware", "image", "quota", "network"]
    assert harness.write_calls() == []
    return "\n".join(f"{one.verdict} {one.subject}: {one.detail}" for one in findings if one.verdict != "passed")


@pytest.mark.parametrize(
    ("quotas", "offer", "said"),
    [
        ({"NVIDIA_T4_GPUS": (8, 4)}, with_gpu("T4", 2), ""),
        ({"NVIDIA_T4_GPUS": (8, 5)}, with_gpu("T4", 2), "failed quota: NVIDIA_T4_GPUS: 4 needed, 3 of 8 free."),
        ({"NVIDIA_T4_GPUS": (0, 0)}, with_gpu("T4", use_spot=True), "failed quota: NVIDIA_T4_GPUS"),
        ({"NVIDIA_T4_GPUS": (0, 0), "PREEMPTIBLE_NVIDIA_T4_GPUS": (2, 0)}, with_gpu("T4", use_spot=True), ""),
        ({"CPUS": (8, 0)}, with_gpu("V100"), "failed quota: CPUS: 16 needed"),
        ({"N2_CPUS": (4, 0)}, {}, "failed quota: N2_CPUS: 8 needed"),
        ({"SSD_TOTAL_GB": (500, 0)}, {}, "failed quota: SSD_TOTAL_GB: 512 needed"),
        ({}, with_gpu("H100", 8, instance_type="a3-highgpu-8g"), "unknown quota: Compute Engine does not list"),
    ],
)
def test_a_rehearsal_counts_what_all_nodes_need_against_what_is_free(harness, gcp, quotas, offer, said):
    gcp.world.quotas = {("us-central1", metric): numbers for metric, numbers in quotas.items()}
    found = not_passed(harness, offer=offer)
    assert found.startswith(said) and bool(found) == bool(said)


def test_a_rehearsal_finds_what_a_launch_would_meet(harness, gcp):
    small_zone = with_gpu("T4", place=Place("gcp", "us-central1", "us-central1-f"))
    assert not_passed(harness, offer=small_zone).startswith("failed hardware: us-central1-f has no nvidia-tesla-t4")
    missing = Resources(images={None: "global/images/family/typo"})
    assert not_passed(harness, resources=missing).startswith("failed image: There is no image")
    assert "needs a disk of 10 GB" in not_passed(harness, resources=Resources(disk_size=5))
    assert not_passed(harness, {"vpc_name": "typo"}).startswith("failed network: config.gcp.vpc_name")
    gcp.deny("compute.regions.get")
    assert not_passed(harness).startswith("unknown quota: This account may not call compute.regions.get")


@pytest.mark.parametrize("kind", ["tpu"])
def test_a_rehearsal_looks_up_a_tpus_runtime(harness):
    assert not_passed(harness).startswith("unknown quota")
    typo = Resources(accelerator_args={"runtime_version": "typo"})
    assert not_passed(harness, resources=typo).startswith(f"failed image: {ZONE} has no typo.")
