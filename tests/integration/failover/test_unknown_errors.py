"""What the engine makes of errors that nobody listed, between the OCI fake's two regions and IBM's."""

from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import BadHostError, BadRequestError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import failover, network, planning, provision

from tests.fakes.ibm.cloud import FakeIbm
from tests.fakes.oci.cloud import FakeOci, error
from tests.support import price_lists
from tests.support.engine import Caller

PHOENIX, ASHBURN = ("us-phoenix-1", "PHX-AD-1"), ("us-ashburn-1", "US-ASHBURN-AD-1")
SMALL, LARGE, OTHER = "VM.Standard.E4.Flex$_8_32", "VM.Standard.E4.Flex$_8_64", "VM.Standard3.Flex$_8_32"
OFFERS = [(shape, *place) for place in (PHOENIX, ASHBURN) for shape in (SMALL, LARGE, OTHER)]


@pytest.fixture
def oci():
    with FakeOci() as fake:
        yield fake


@pytest.fixture
def ibm():
    with FakeIbm() as fake:
        yield fake


@pytest.fixture
def caller(oci, ibm, tmp_path):
    rows = [
        {"InstanceType": shape, "vCPUs": 8, "MemoryGiB": 32, "Region": region, "AvailabilityZone": zone, "Price": price}
        for (shape, region, zone), price in zip(OFFERS, (0.11, 0.12, 0.13, 0.14, 0.15, 0.16), strict=True)
    ]
    price_lists.write_rows(tmp_path / "prices", "oci", rows)
    price_lists.write_rows(tmp_path / "prices", "ibm", ibm.price_rows())

    def make(**given):
        environ = {"HOME": str(tmp_path), "SKYLAUNCH_HOME": str(tmp_path / "home"), **oci.environment}
        run = Caller({"cpus": 8, "catalog_dir": tmp_path / "prices", **given}, {**environ, **ibm.environment})
        run.env._loaded.update(oci=oci.provider(), ibm=ibm.provider())
        return run

    return make


def attempts(run):
    return [
        (each["infra"].split("/")[1], each["outcome"], each.get("blocked")) for each in run.result["plan"]["attempts"]
    ]


def raising(failure):
    def fail(*arguments):
        raise failure

    return fail


def test_fault_17_after_a_few_like_errors_the_launch_goes_to_another_provider(caller, oci, ibm):
    run = caller()
    with oci.refusing_creates(404, "NotAuthorizedOrNotFound"):
        run.ensure_machines()
    assert attempts(run) == [
        ("us-phoenix-1", "refused", "offer"),
        ("us-phoenix-1", "refused", "offer"),
        ("us-phoenix-1", "refused", "region"),
        ("us-ashburn-1", "refused", "provider"),
        ("us-east", "launched", None),
    ]
    assert not oci.everything() and len(ibm.machines) == 1


def test_each_round_counts_its_own_errors(caller, oci, monkeypatch):
    monkeypatch.setattr(failover, "backoff", lambda first, longest: iter([0, 10**9]))
    run = caller(infra="oci", retry_for=10)
    run.env.provider("oci").bootstrap = raising(KeyError("vcnId"))
    with pytest.raises(failover.NowhereError, match="vcnId"):
        run.ensure_machines()
    assert [blocked for region, outcome, blocked in attempts(run)] == ["offer", "offer", "region", "provider"] * 2


@pytest.mark.parametrize(
    ("limit", "blocked", "then"),
    [
        ("standard-e4-core-count", "family", (OTHER, "us-phoenix-1")),
        ("total-storage-gb", "region", (SMALL, ASHBURN[0])),
    ],
)
def test_fault_17_a_quota_rules_out_what_it_is_a_quota_of(caller, oci, limit, blocked, then):
    oci.fail("create", error(400, "LimitExceeded", f"The following service limits were exceeded: {limit}."))
    run = caller()
    offer = run.ensure_machines().choice.offer
    assert attempts(run)[:-1] == [("us-phoenix-1", "quota", blocked)]
    assert (offer.instance_type, offer.place.region) == then


def test_a_reply_that_can_not_be_read_is_rolled_back_and_the_next_offer_is_tried(caller, oci):
    run = caller()
    provider = run.env.provider("oci")
    create = provider.create

    def create_and_misread(spec, slots):
        provider.create = create
        create(spec, slots)
        int("a-secret")

    provider.create = create_and_misread
    (machine,) = run.ensure_machines().machines
    assert attempts(run) == [("us-phoenix-1", "refused", "offer"), ("us-phoenix-1", "launched", None)]
    assert oci.machine_ids() == [machine.id]
    detail = run.result["plan"]["attempts"][0]["detail"]
    assert "ValueError in test_unknown_errors.py" in detail and "a-secret" not in detail


def test_what_one_provider_can_never_do_is_asked_once_and_of_the_next_provider(caller):
    run = caller()
    run.env.provider("oci").bootstrap = raising(BadRequestError("There is no such network."))
    run(provision.ensure_machines, run(network.ensure_network, run(planning.plan)))
    assert attempts(run) == [("us-phoenix-1", "bad request", "provider"), ("us-east", "launched", None)]


def test_a_fault_in_the_input_is_not_waited_out(caller):
    run = caller(infra="oci", retry_for=1)
    run.env.provider("oci").bootstrap = raising(BadRequestError("There is no such network."))
    with pytest.raises(failover.NowhereError, match="no such network") as caught:
        run.ensure_machines()
    assert caught.value.is_hopeless and len(attempts(run)) == 1


@pytest.mark.parametrize("state", ["failed", "starting"])
def test_a_machine_that_never_runs_is_blamed_on_its_host(oci, state):
    spec, provider = oci.spec(num_nodes=1), oci.provider()
    listed, provider.boot_timeout = provider.machines, 0
    provider.machines = lambda *where: [replace(machine, state=state) for machine in listed(*where)]
    with pytest.raises(BadHostError) as caught:
        ensure_present(provider, replace(spec, offer=replace(spec.offer, details={"host": "7"})))
    assert caught.value.scope == "host"
    assert not oci.everything()
