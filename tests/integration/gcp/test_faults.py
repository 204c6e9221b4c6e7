"""The faults that the contract suite does not cover, or that have a form of their own on GCP."""

import time
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster import failures
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.fleet import status_of
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import (
    StillBillingError,
    ensure_absent,
    ensure_stopped,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.gcp import api, mig, tpus
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.contract.harness import Killed
from tests.fakes.gcp.world import moment_of
from tests.integration.gcp.harness import ZONE
from tests.support.ansible import Controller

EAST = Place("gcp", "us-east1", "us-east1-b")


def die(*_arguments, **_options):
    raise Killed


def die_while_queued(harness, spec, monkeypatch):
    harness.gcp.hold_queue()
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(mig, "wait_for", die)
        patch.setattr(tpus, "wait_for", die)
        ensure_present(harness.provider(), spec)


def test_fault_01_down_waits_for_an_insert_that_has_made_no_machine_yet(harness, gcp, monkeypatch):
    spec, provider = harness.spec(), harness.provider()
    provider.bootstrap(spec)
    gcp.operation_seconds = 1.5
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(api, "wait_for", die)
        provider.create(spec, [0, 1])
    gcp.operation_seconds = 0
    ensure_absent(harness.provider(), spec.key)
    assert gcp.writes().count("compute.instances.delete") == 2
    assert not gcp.left()


@pytest.mark.parametrize("kind", ["mig", "queued tpu"])
def test_fault_01_a_request_left_in_another_zone_does_not_double_the_cluster(harness, gcp, monkeypatch):
    die_while_queued(harness, harness.spec(offer={"place": EAST}), monkeypatch)
    gcp.world.faults.capacity[EAST.zone], gcp.world.faults.queue_held = 0, False
    ensure_present(harness.provider(), harness.spec())
    gcp.heal()
    gcp.grant_queue()
    assert [node.zone for node in gcp.instances()] == [ZONE] * 2
    ensure_absent(harness.provider(), harness.spec().key)
    assert not gcp.left()


@pytest.mark.parametrize("kind", ["mig", "queued tpu"])
def test_fault_06_down_without_settings_withdraws_a_queued_request(harness, gcp, monkeypatch, tmp_path):
    die_while_queued(harness, harness.spec(), monkeypatch)
    deadlines = [item.expires_at for item in harness.provider().leftovers() if item.expires_at]
    assert deadlines[0] == pytest.approx(time.time() + 900, abs=120)
    assert ensure_absent(gcp.provider(tmp_path), harness.spec().key)
    gcp.grant_queue()
    assert not gcp.left()


@pytest.mark.parametrize("kind", ["mig"])
def test_reap_cancels_overdue_requests_and_leaves_running_machines(harness, gcp, monkeypatch, tmp_path):
    head = ensure_present(harness.provider(), harness.spec("grown", num_nodes=1)).machines[0]
    harness.settings["managed_instance_group"]["provision_timeout"] = 1
    for name in ("grown", "never granted"):
        die_while_queued(harness, harness.spec(name), monkeypatch)
    time.sleep(2)
    reaped = Controller(tmp_path, gcp.environment).run("reap").result["reaped"]
    assert [row["action"] for row in reaped] == ["cancel", "delete"]
    gcp.grant_queue()
    assert harness.machine_ids() == [head.id]
    assert all(head.key in name for name in gcp.left() if "roles/" not in name)


def test_fault_04_the_loser_of_a_race_in_two_regions_leaves_the_winner_its_identity(harness, gcp):
    winner = ensure_present(harness.provider(), harness.spec()).machines
    gcp.no_capacity("us-east1")
    with pytest.raises(failures.NoCapacityError):
        ensure_present(harness.provider(), harness.spec(offer={"place": EAST}))
    assert harness.provider().machines() == winner
    assert [item.kind for item in harness.provider().leftovers()] == ["service account"]


@pytest.mark.parametrize("trouble", ["5xx", "a zone is left out"])
def test_fault_07_no_answer_is_not_absence(harness, gcp, trouble):
    spec = harness.spec()
    ensure_present(harness.provider(), spec)
    if trouble == "5xx":
        gcp.fail("*", 503, None)
    else:
        gcp.world.faults.unreachable = [ZONE]
        assert harness.provider().machines(spec.key, EAST) == []
    with pytest.raises(StillBillingError, match=f"still be billing.*{spec.key}"):
        ensure_absent(harness.provider(), spec.key)


@pytest.mark.parametrize("delete", [False, True])
def test_fault_09_gcp_itself_ends_a_vm_and_start_arms_it_again(harness, gcp, delete):
    end = int(time.time()) + 3600
    spec = harness.spec(lifetime=Lifetime(end, 3600, delete), offer={"instance_type": "a2-ultragpu-1g"})
    assert {machine.expires_at for machine in ensure_present(harness.provider(), spec).machines} == {end}
    assert {moment_of(node.resource["scheduling"]["terminationTime"]) for node in gcp.instances()} == {end}
    gcp.reach_termination_times()
    assert status_of(harness.provider().machines()) == ("ABSENT" if delete else "STOPPED")

    provider = harness.provider()
    machines = ensure_present(provider, replace(spec, lifetime=Lifetime(end + 60, 3600, delete))).machines
    assert {machine.expires_at for machine in machines} == {end + 60}
    assert all(f"deadline={end + 60}" in node.guests[0].metadata["startup-script"] for node in gcp.instances())
    with pytest.raises(failures.BadRequestError, match="Run stop, then start"):
        provider.change_lifetime(machines, Lifetime())
    assert provider.change_lifetime(machines, Lifetime(end))
    assert not provider.change_lifetime(machines, Lifetime(end))


@pytest.mark.parametrize("seconds", [1, 200 * 86400])
def test_a_lifetime_outside_of_what_gcp_takes_is_left_to_the_watchdog(harness, gcp, seconds):
    end = int(time.time()) + seconds
    ensure_present(harness.provider(), harness.spec(lifetime=Lifetime(end)))
    assert f"deadline={end}" in gcp.instances()[0].guests[0].metadata["startup-script"]


@pytest.mark.parametrize("kind", ["vm", "single tpu"])
@pytest.mark.parametrize("room", [0, 1])
def test_fault_11_a_cluster_that_can_not_restart_keeps_its_disks(harness, gcp, room):
    spec = harness.spec()
    ensure_present(harness.provider(), spec)
    ensure_stopped(harness.provider(), spec.key)
    before = gcp.left()
    harness.limit_capacity(room)
    gcp.calls.clear()
    with pytest.raises(failures.NoCapacityError, match="stay stopped"):
        ensure_present(harness.provider(), spec)
    assert status_of(harness.provider().machines()) == "STOPPED"
    assert gcp.left() == before
    assert {method.rpartition(".")[2] for method in gcp.writes()} <= {"start", "stop"}


def test_fault_12_fewer_nodes_or_another_kind_is_refused(harness, gcp):
    ensure_present(harness.provider(), harness.spec(num_nodes=3))
    before = harness.machine_ids()
    with pytest.raises(InputError, match="None was deleted"):
        ensure_present(harness.provider(), harness.spec(num_nodes=2))
    with pytest.raises(InputError, match=r"made without config\.gcp\.managed_instance_group"):
        ensure_present(harness.provider(managed_instance_group={"run_duration": 600}), harness.spec(num_nodes=4))
    assert harness.machine_ids() == before


def test_fault_13_long_names_copies_and_namesakes_are_told_apart(harness, gcp):
    specs = [harness.spec("x" * 79 + end, num_nodes=1) for end in "ab"]
    for spec in specs:
        ensure_present(harness.provider(), spec)
    copy = gcp.add_instance("my-copy-1", labels=gcp.instances()[0].labels)
    namesake = gcp.add_instance(f"{ClusterId('ada', 'train').key}-1")
    with pytest.raises(failures.BadRequestError, match="did not make"):
        ensure_present(harness.provider(), harness.spec())
    assert {machine.record.id for machine in harness.provider().machines()} == {spec.record.id for spec in specs}
    for spec in specs:
        ensure_absent(harness.provider(), spec.key)
    assert set(harness.machine_ids()) == {copy, namesake}


@pytest.mark.parametrize(
    ("kind", "spoil", "error", "scope"),
    [
        ("vm", lambda gcp: gcp.no_capacity(ZONE), failures.NoCapacityError, "zone"),
        ("vm", lambda gcp: gcp.no_quota("us-central1"), failures.QuotaError, "region"),
        ("vm", lambda gcp: gcp.no_quota("global"), failures.QuotaError, "provider"),
        ("vm", lambda gcp: gcp.deny("compute.disks.create"), failures.DeniedError, "provider"),
        ("vm", lambda gcp: gcp.fail("*.bulkInsert", 400), failures.UnknownRefusalError, "offer"),
        ("vm", lambda gcp: gcp.fail("*.bulkInsert", 429, None), failures.RateLimitError, "region"),
        ("tpu", lambda gcp: gcp.no_capacity(ZONE), failures.NoCapacityError, "zone"),
        ("tpu", lambda gcp: gcp.no_quota("us-central1"), failures.QuotaError, "region"),
    ],
)
def test_fault_17_each_failure_blocks_what_it_should(harness, gcp, spoil, error, scope):
    spoil(gcp)
    with pytest.raises(error) as caught:
        ensure_present(harness.provider(), harness.spec())
    assert caught.value.scope == scope
    assert not gcp.left()


@pytest.mark.parametrize("status", [429, 500, 503, "lost"])
def test_fault_18_every_kind_of_call_outlives_a_passing_failure(harness, gcp, status):
    def live():
        provider, spec = harness.provider(), harness.spec(num_nodes=3, resources=Resources(ports=("80",)))
        provider.open_ports(spec, ensure_present(provider, spec).machines)
        ensure_stopped(provider, spec.key)
        assert len(ensure_present(provider, replace(spec, lifetime=Lifetime(time.time() + 600))).machines) == 3
        ensure_absent(provider, spec.key)
        assert not gcp.left()

    gcp.page_size, gcp.operation_seconds = 2, 0.01
    live()
    for method in {call.method for call in gcp.calls if ".roles.create" not in call.method}:
        gcp.fail(method, status, times=2)
    live()
    # An operation whose reply was lost may be over by the time it is seen, and then is never polled.
    assert all("Operations" in method for method, _status, times in gcp.world.faults.failures if times == 2)


@pytest.mark.parametrize("kind", ["mig"])
def test_fault_19_a_launch_that_queues_says_why_and_gives_up_cleanly(harness, gcp):
    gcp.no_quota("global")
    provider = harness.provider(managed_instance_group={"run_duration": 600, "provision_timeout": 1})
    with pytest.raises(failures.QuotaError, match="Gave up after 1 s") as caught:
        ensure_present(provider, harness.spec())
    assert caught.value.scope == "provider"
    assert any("stays queued. GCP quota: Quota 'GPUS_ALL_REGIONS'" in line for line in harness.said)
    assert not gcp.left()


def test_two_hundred_machines_take_as_many_requests_as_two(harness, gcp):
    def requests_for(count):
        before, spec = gcp.dispatcher.http_requests, harness.spec(num_nodes=count)
        assert len(ensure_present(harness.provider(), spec).machines) == count
        ensure_absent(harness.provider(), spec.key)
        return gcp.dispatcher.http_requests - before

    requests_for(1)  # makes the shared role
    assert requests_for(200) == requests_for(2)
