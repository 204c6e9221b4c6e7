"""Shapes that OCI bills in full while they are stopped."""

import time
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster import reaping
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, overview, planning
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.oci import shapes
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.fakes.oci.cloud import SHAPES, FakeOci
from tests.support import price_lists
from tests.support.engine import Caller

BOTH_KINDS = pytest.mark.parametrize(("shape", "bills"), [("BM.GPU.H100.8", True), ("VM.GPU.A10.1", False)])


@pytest.fixture
def oci():
    with FakeOci() as fake:
        yield fake


def caller(oci, folder, shape, check_mode=False):
    (row,) = oci.price_rows()
    price_lists.write_rows(folder / "prices", "oci", [{**row, "InstanceType": shape, "Price": 80}])
    given = {"cluster": "train", "infra": "oci", "catalog_dir": folder / "prices"}
    environ = {"HOME": str(folder), "SKYLAUNCH_HOME": str(folder / "home"), **oci.environment}
    run = Caller({**given, "max_hours": 2}, environ, check_mode, resources={"instance_type": shape})
    run.env._loaded["oci"] = oci.provider()
    return run


def bills_while_stopped(provider, spec, shape):
    return provider.capabilities_of(replace(spec, offer=replace(spec.offer, instance_type=shape))).stopped_still_bills


def test_without_credentials_the_name_of_a_shape_tells_what_oracle_documents(oci):
    provider, spec = oci.provider({}), oci.spec()
    assert {shape: bills_while_stopped(provider, spec, shape) for shape in SHAPES} == SHAPES
    assert not oci.calls


def test_ocis_own_word_outranks_the_name_and_is_asked_for_once(oci):
    oci.shapes |= {"VM.Novel.Flex": True, "VM.GPU.Novel.1": False}
    provider, spec = oci.provider(), oci.spec()
    assert bills_while_stopped(provider, spec, "VM.Novel.Flex$_8_32")
    assert not bills_while_stopped(provider, spec, "VM.GPU.Novel.1")
    assert len(oci.bodies("list_shapes")) == 1


@BOTH_KINDS
def test_the_plan_promises_a_stop_only_where_it_ends_the_bill(oci, tmp_path, shape, bills):
    run = caller(oci, tmp_path, shape, check_mode=True)
    run(planning.plan)
    said = "\n".join(run.heard)
    assert ("is deleted, with its disks, after 24 idle hours" in said) == bills
    assert ("after 30 idle minutes" in said) != bills
    assert ("deleted, with its disks after 2 h" in said) == bills


@BOTH_KINDS
def test_the_watchdog_reap_stop_and_status_know_what_a_stopped_shape_costs(oci, tmp_path, shape, bills):
    run = caller(oci, tmp_path, shape)
    cluster, provider = run.ensure_machines(), oci.provider()
    (instance,) = oci.machines.values()
    ends_by = "delete" if bills else "stop"
    assert instance.data["freeformTags"]["skylaunch-ends-by"] == ends_by
    assert provider.change_lifetime(cluster.machines, Lifetime(time.time() + 60))
    assert instance.data["freeformTags"]["skylaunch-ends-by"] == ends_by
    assert reaping.ruling(provider, provider.machines(), time.time() + 120, None)[0] == ends_by

    run(ending.stop)
    assert any("bills" in warning and "in full" in warning for warning in run.warnings) == bills
    run(overview.status)
    assert ("disks" in run.heard[-1]) != bills
    assert bool(reaping.ruling(provider, provider.machines(), time.time() + 120, None)) == bills


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("VM.GPU.A10.2", "BM.GPU.A10.4", True),
        ("VM.Standard.E4.Flex", "BM.Standard.E4.128", True),
        ("VM.Standard.E4.Flex", "VM.Standard.E5.Flex", False),
        ("VM.Standard.E2.1.Micro", "VM.Standard.E2.1", False),
    ],
)
def test_shapes_of_one_series_share_a_limit(one, other, shared):
    assert (shapes.series_of(one) == shapes.series_of(other)) == shared


@pytest.mark.parametrize(
    ("image", "lacks_driver"), [(None, True), ("skypilot:gpu-ubuntu-2204", True), ("ocid1.image.oc1..mine", False)]
)
def test_only_oracles_own_ubuntu_is_known_to_have_no_driver(oci, image, lacks_driver):
    wanted = Resources(images={None: image} if image else {})
    assert bool(oci.provider().why_no_driver(oci.offer(), wanted)) == lacks_driver
