"""What every provider must do. Inherit a class in a test file and give it a `harness` fixture."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster import abilities
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import NoCapacityError, QuotaError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.fleet import (
    Fleet,
    in_rank_order,
    status_of,
    wanted_count,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present, try_place
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.resize import require_shrinkable, shrink
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import (
    StillBillingError,
    ensure_absent,
    ensure_stopped,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.failover import fail_over
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Cluster, Plan
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.choice import Choice

from tests.contract.harness import Killed
from tests.support.engine import Caller

CANNOT_SHRINK = ("lambda",)
INVENTED_CODE = "FluxCapacitorMisaligned"


def ids(machines):
    return {machine.id for machine in machines}


def assert_exactly_one_cluster(harness, spec):
    machines = in_rank_order(harness.provider().machines(spec.key))
    assert [machine.slot for machine in machines] == list(range(spec.record.num_nodes))
    assert {machine.state for machine in machines} == {"running"}
    assert set(harness.machine_ids()) == ids(machines)


def sized(spec, num_nodes):
    return replace(spec, record=replace(spec.record, num_nodes=num_nodes))


def size_and_status(harness, spec):
    machines = harness.provider().machines(spec.key)
    return wanted_count(machines), status_of(machines)


def take_down(harness, *specs):
    for spec in specs:
        ensure_absent(harness.provider(), spec.key)
    assert not harness.everything()


class Contract:
    def test_check_names_the_identity_and_no_problem(self, harness):
        health = harness.provider().check()
        assert health.identity
        assert not health.problems

    def test_what_it_declares_and_implements_are_the_abilities_that_it_inherits(self, harness):
        provider = harness.provider()
        assert isinstance(provider, abilities.Stoppable) == provider.about.capabilities.stop
        for ability in (abilities.Stoppable, abilities.OpensPorts, abilities.Labelled, abilities.Resizable):
            assert isinstance(provider, ability) == any(hasattr(provider, name) for name in ability.__abstractmethods__)

    def test_a_cluster_is_made_once_and_found_from_an_empty_home(self, harness):
        spec = harness.spec(num_nodes=3)
        assert ensure_present(harness.provider(), spec, check_mode=True).changed
        assert not harness.everything()

        first = ensure_present(harness.provider(), spec)
        assert first.changed
        assert_exactly_one_cluster(harness, spec)
        for machine in first.machines:
            assert machine.record in (None, spec.record)
            assert machine.key == spec.key
            assert machine.place.provider == spec.place.provider
            assert harness.provider().access(machine)

        second = ensure_present(harness.provider(), harness.spec(num_nodes=3))
        assert not second.changed
        assert ids(second.machines) == ids(first.machines) == ids(harness.provider().machines())
        take_down(harness, spec)

    def test_fault_06_down_needs_only_the_name(self, harness):
        spec = harness.spec()
        ensure_present(harness.provider(), spec)
        assert ensure_absent(harness.provider(), spec.key, check_mode=True)
        assert_exactly_one_cluster(harness, spec)
        assert ensure_absent(harness.provider(), spec.key)
        assert not harness.everything()
        assert not ensure_absent(harness.provider(), spec.key)

    def test_a_name_can_be_used_again_after_down(self, harness):
        for _round in range(2):
            spec = harness.spec()
            ensure_present(harness.provider(), spec)
            assert_exactly_one_cluster(harness, spec)
            take_down(harness, spec)

    def test_stop_and_start_keep_the_machines_or_stop_is_refused(self, harness):
        spec = harness.spec()
        before = ensure_present(harness.provider(), spec).machines
        if harness.provider().can_stop(spec):
            assert ensure_stopped(harness.provider(), spec.key)
            assert status_of(harness.provider().machines(spec.key)) == "STOPPED"
            assert not ensure_stopped(harness.provider(), spec.key)
            assert ids(ensure_present(harness.provider(), spec).machines) == ids(before)
        else:
            with pytest.raises(InputError, match="down"):
                ensure_stopped(harness.provider(), spec.key)
        assert_exactly_one_cluster(harness, spec)
        take_down(harness, spec)

    def test_lost_workers_are_replaced_and_the_head_stays(self, harness):
        spec = harness.spec()
        head = ensure_present(harness.provider(), spec).machines[0]
        had_workers = spec.record.num_nodes > 1
        assert ensure_absent(harness.provider(), spec.key, workers_only=True) == had_workers
        assert set(harness.machine_ids()) == {head.id}
        assert ensure_present(harness.provider(), spec).machines[0].id == head.id
        assert_exactly_one_cluster(harness, spec)
        take_down(harness, spec)

    def test_a_cluster_grows_from_1_to_3_and_shrinks_to_2(self, harness):
        one = harness.spec(num_nodes=1)
        two, three = sized(one, 2), sized(one, 3)
        head = ensure_present(harness.provider(), one).machines[0]
        if not harness.provider().about.capabilities.multi_node:
            assert size_and_status(harness, one) == (1, "UP")
            return take_down(harness, one)

        grown = ensure_present(harness.provider(), three).machines
        assert grown[0].id == head.id
        assert_exactly_one_cluster(harness, three)
        assert not ensure_present(harness.provider(), three, check_mode=True).changed
        if harness.provider().about.name in CANNOT_SHRINK:
            with pytest.raises(InputError, match=r"num_nodes.*down"):
                require_shrinkable(harness.provider(), grown)
            assert size_and_status(harness, one) == (3, "UP")
            return take_down(harness, one)

        assert [machine.record for machine in grown] == [three.record] * 3
        left = shrink(harness.provider(), two, grown)
        assert [(machine.id, machine.record) for machine in left] == [(each.id, two.record) for each in grown[:2]]
        assert_exactly_one_cluster(harness, two)
        assert size_and_status(harness, one) == (2, "UP")
        assert not ensure_present(harness.provider(), two).changed
        Fleet(harness.provider(), one.key).delete(left[1:])
        assert size_and_status(harness, one) == (2, "INIT")
        return take_down(harness, one)

    def test_fault_13_other_names_owners_and_machines_are_left_alone(self, harness):
        specs = [harness.spec(name, owner, 1) for name, owner in [("Exp.A", "ada"), ("exp_a", "ada"), ("Exp.A", "bo")]]
        foreign = harness.add_foreign_machine(f"{specs[0].key}-1")
        made = [ensure_present(harness.provider(), spec).machines[0].id for spec in specs]
        assert ids(harness.provider().machines()) == set(made)
        for count, spec in enumerate(specs, 1):
            ensure_absent(harness.provider(), spec.key)
            assert set(harness.machine_ids()) == {foreign, *made[count:]}

    def test_fault_04_racing_launches_make_one_cluster(self, harness):
        specs = [harness.spec(), harness.spec()]

        def launch(spec):
            try:
                return ensure_present(harness.provider(), spec)
            except SkyError as error:
                return error

        with ThreadPoolExecutor(2) as pool:
            outcomes = list(pool.map(launch, specs))
        assert not [outcome for outcome in outcomes if isinstance(outcome, SkyError)]
        assert_exactly_one_cluster(harness, specs[0])
        take_down(harness, specs[0])


def is_cut_off_and_recovers(harness, cut, then):
    """False once the launch ends before the cut."""
    spec, provider = harness.spec(), harness.provider()
    try:
        with cut:
            ensure_present(provider, spec)
    except Killed:
        if then == "launch":
            ensure_present(harness.provider(), harness.spec())
            assert_exactly_one_cluster(harness, spec)
        was_cut = True
    else:
        was_cut = False
    take_down(harness, spec)
    return was_cut


class WriteSweep:
    """Cuts a first launch off after each call that writes, which gives every state that a killed one can leave."""

    @pytest.mark.parametrize("then", ["launch", "down"])
    def test_fault_01_a_launch_cut_off_anywhere_leaks_nothing(self, harness, then, record_property):
        for writes in itertools.count(1):
            with harness.another_account() as account:
                if not is_cut_off_and_recovers(account, account.cut_after_writes(writes), then):
                    assert writes > account.spec().record.num_nodes
                    break
        record_property("cut_points", writes - 1)
        print(f"{writes - 1} cut points")


class ApiContract(Contract, WriteSweep):
    def test_a_second_launch_writes_nothing(self, harness):
        spec = harness.spec()
        ensure_present(harness.provider(), spec)
        before = list(harness.write_calls())
        assert before
        ensure_present(harness.provider(), spec)
        assert not harness.provider().bootstrap(spec)
        assert list(harness.write_calls()) == before
        take_down(harness, spec)

    def test_fault_02_a_lost_reply_makes_no_second_machine(self, harness):
        spec = harness.spec()
        harness.lose_next_create_reply()
        ensure_present(harness.provider(), spec)
        assert_exactly_one_cluster(harness, spec)
        take_down(harness, spec)

    @pytest.mark.parametrize("then", ["launch", "down"])
    def test_fault_03_a_late_listing_is_neither_doubled_nor_forgotten(self, harness, then):
        spec = harness.spec()
        harness.hide_new_machines(1.5)
        killed = harness.provider()
        killed.bootstrap(spec)
        killed.create(spec, range(spec.record.num_nodes))
        provider = harness.provider()
        # A provider that declares no lag must cope by its own means.
        provider.listing_lag = 2.5 if type(provider).listing_lag else 0
        if then == "launch":
            ensure_present(provider, harness.spec())
            assert_exactly_one_cluster(harness, spec)
        ensure_absent(provider, spec.key)
        assert not harness.everything()

    def test_fault_05_a_partial_create_is_rolled_back(self, harness):
        spec = harness.spec(num_nodes=4)
        harness.limit_capacity(spec.record.num_nodes - 1)
        with pytest.raises((NoCapacityError, QuotaError)):
            ensure_present(harness.provider(), spec)
        assert not harness.everything()

    @pytest.mark.parametrize("status", [400, 404])
    def test_fault_17_an_invented_error_in_the_first_place_leads_to_a_launch_in_the_next(
        self, harness, status, tmp_path
    ):
        model, offers = harness.spec(), [harness.offer(), harness.next_offer()]
        run = Caller({}, {"HOME": str(tmp_path), "SKYLAUNCH_HOME": str(tmp_path / "home")})
        run.env._loaded[model.place.provider] = harness.provider()
        choices = tuple(Choice(offer, model.resources, model.record.num_nodes) for offer in offers)

        def create(provider, spec):
            assert not [name for name in harness.everything() if "serviceAccount" not in name]  # GCP's is kept
            is_first = spec.offer == offers[0]
            with harness.refusing_creates(status, INVENTED_CODE) if is_first else contextlib.nullcontext():
                return try_place(provider, spec)

        plan, spec, presence = run(fail_over, Plan(Cluster(run.request.cluster), choices), create)
        refused, launched = plan.attempts
        assert (refused.choice, refused.scope) == (choices[0], "offer")
        assert INVENTED_CODE in refused.detail
        assert (launched.choice, launched.outcome) == (choices[1], "launched")
        assert {machine.place.region for machine in presence.machines} == {offers[1].place.region}
        assert_exactly_one_cluster(harness, spec)
        take_down(harness, spec)

    def test_fault_07_a_failed_delete_lists_what_still_bills(self, harness):
        spec = harness.spec()
        machines = ensure_present(harness.provider(), spec).machines
        harness.fail_deletes(True)
        with pytest.raises(StillBillingError) as caught:
            ensure_absent(harness.provider(), spec.key)
        assert all(machine.id in str(caught.value) for machine in machines)
        harness.fail_deletes(False)
        take_down(harness, spec)

    def test_fault_18_rate_limits_are_retried_and_every_page_is_read(self, harness):
        specs = [harness.spec(f"page-{index}", num_nodes=1) for index in range(3)]
        harness.limit_rate(2)
        made = {ensure_present(harness.provider(), spec).machines[0].id for spec in specs}
        harness.limit_page_size(1)
        harness.limit_rate(2)
        assert ids(harness.provider().machines()) == made
        take_down(harness, *specs)


class KillSweep(WriteSweep):
    """The dearer sweep, which takes the other's place: before and after every call. It needs a `SweepHarness`.

    Override `empty_account` where `down` leaves shared things (a network, a role) that a first launch would create.
    """

    def empty_account(self, harness):
        pass

    @pytest.mark.parametrize("then", ["launch", "down"])
    @pytest.mark.parametrize("after", [False, True], ids=["before-the-call", "after-the-call"])
    def test_fault_01_a_launch_cut_off_anywhere_leaks_nothing(self, harness, after, then, record_property):
        for call in itertools.count():
            self.empty_account(harness)
            if not is_cut_off_and_recovers(harness, harness.cut(call, after), then):
                break
        assert call > 2
        record_property("cut_points", call)
        print(f"{call} cut points")
