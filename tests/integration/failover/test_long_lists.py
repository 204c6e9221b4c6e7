"""Price lists of which a plan takes only the cheap end. The right choice is at the other end."""

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import planning, provision
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.market import Market
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import KEPT_CHOICES
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import launcher
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.clusters import Preference
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place

from tests.support import price_lists

MANY = 6 * KEPT_CHOICES
CHEAP = {"gcp": ("n2d-custom-2-{}", "us-central1", "us-central1-a"), "aws": ("x{}.large", "us-east-1", "use1-az1")}
DEAR = {"gcp": ("n2-standard-2", "us-east1", "us-east1-b"), "aws": ("m5.large", "us-east-2", "use2-az1")}


def row(instance_type, region, zone, price):
    place = {"Region": region, "AvailabilityZone": zone}
    return {"InstanceType": instance_type, "vCPUs": 2, "MemoryGiB": 8, **place, "Price": price}


@pytest.fixture(autouse=True)
def long_lists(clouds):
    for provider, (pattern, *place) in CHEAP.items():
        rows = [row(pattern.format(number), *place, f"1.{number:04}") for number in range(MANY)]
        rows += [row(DEAR[provider][0], *place, 0.5), row(*DEAR[provider], 9)]  # a type that the fake knows
        price_lists.write_rows(clouds.variables["sky_catalog_dir"], provider, rows)


def chosen(run):
    return run(planning.plan).choices[0].offer


def test_a_plan_takes_the_cheap_end_only(clouds):
    run = clouds.caller()
    assert len(run(Market).rank(run.request.task)) < 2 * MANY < len(run(Market).rank(run.request.task, whole=True))


def test_a_reservation_of_a_dear_type_comes_first(clouds):
    zones = clouds.aws.client("ec2", "us-east-2").describe_availability_zones()["AvailabilityZones"]
    clouds.aws.add_reservation(next(one["ZoneName"] for one in zones if one["ZoneId"] == "use2-az1"), "m5.large", 1)
    held = {"count": "1", "instanceProperties": {"machineType": "n2-standard-2"}}
    clouds.gcp.add("zones/us-east1-b/reservations/ours", status="READY", specificReservation=held)
    for provider, (instance_type, *_) in DEAR.items():
        offer = chosen(clouds.caller(config={provider: {"prioritize_reservations": True}}))
        assert (offer.instance_type, offer.price) == (instance_type, 0)


def test_an_account_that_can_use_only_a_dear_region_gets_it(clouds):
    run = clouds.caller(infra="aws", config={"aws": {"regions": ["us-east-2"]}})
    assert chosen(run).instance_type == "m5.large"
    assert not run.warnings


def test_an_account_that_can_use_no_region_is_told_so(clouds):
    run = clouds.caller(config={"aws": {"regions": ["us-west-2"]}})
    assert chosen(run).place.provider == "gcp"
    assert "can't use us-east-1, us-east-2" in run.result["plan"]["left_out"]["aws"]


def test_a_provider_that_fails_is_asked_once(clouds):
    clouds.aws.deny("ec2:DescribeAvailabilityZones")
    run = clouds.caller()
    assert chosen(run).place.provider == "gcp"
    assert len([warning for warning in run.warnings if "aws is left out" in warning]) == 1


def test_the_place_of_a_launch_that_was_cut_off_comes_first(clouds):
    place = Place("gcp", *DEAR["gcp"][1:])
    clouds.caller().env.cache.remember(place, {})
    assert chosen(clouds.caller()).place == place


def test_failover_reaches_the_dear_end_in_order_of_price(clouds):
    price_lists.write_rows(clouds.variables["sky_catalog_dir"], "aws", [row(*DEAR["aws"], 10)])
    clouds.gcp.no_capacity("us-central1-a")
    run = clouds.caller()
    run.ensure_machines()
    assert [attempt["hourly_cost"] for attempt in run.result["plan"]["attempts"]] == [0.5, 9]


def test_a_managed_job_can_be_held_to_a_dear_region(clouds):
    run = clouds.caller()
    run(provision.ensure_machines, run(launcher.plan_with, Preference(only="gcp/us-east1")))
    assert run.result["cluster"]["infra"] == "gcp/us-east1/us-east1-b"
    with pytest.raises(InputError, match="nothing in gcp/us-west1 fits"):
        clouds.caller(cluster="other")(launcher.plan_with, Preference(only="gcp/us-west1"))
