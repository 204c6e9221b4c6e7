"""A cluster's size when a change of it fails or is cut off, and launches that do not wait."""

import itertools
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import NoCapacityError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.fleet import wanted_count
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present, try_place
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Record
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.resize import shrink
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import (
    StillBillingError,
    end_from_inside,
)

from tests.contract.harness import Killed
from tests.contract.suite import assert_exactly_one_cluster, size_and_status, sized
from tests.integration.gcp.test_access import on_the_head


def converge(harness, spec):
    provider = harness.provider()
    machines = provider.machines(spec.key)
    if wanted_count(machines) > spec.record.num_nodes:
        machines = shrink(provider, spec, machines)
    return ensure_present(provider, spec, seen=machines).machines


def test_a_shrink_cut_off_anywhere_is_finished_by_the_next_run(harness):
    three = harness.spec(num_nodes=3)
    two = sized(three, 2)
    kept = [(machine.id, two.record) for machine in converge(harness, three)[:2]]
    for call in itertools.count():
        machines = converge(harness, three)
        try:
            with harness.cut(call, after=True):
                shrink(harness.provider(), two, machines)
        except Killed:
            assert size_and_status(harness, two)[0] == len(harness.provider().machines(two.key))
            assert [(machine.id, machine.record) for machine in converge(harness, two)] == kept
            assert_exactly_one_cluster(harness, two)
        else:
            break
    assert call > 4


def test_a_worker_that_cannot_be_deleted_is_named_and_the_old_size_can_be_had_back(harness):
    three = harness.spec(num_nodes=3)
    machines = converge(harness, three)
    harness.fail_deletes(True)
    with pytest.raises(StillBillingError, match=f"billing: {machines[2].id}"):
        shrink(harness.provider(), sized(three, 2), machines)
    assert size_and_status(harness, three) == (3, "UP")
    assert ensure_present(harness.provider(), three, check_mode=True).changed
    assert [machine.record for machine in converge(harness, three)] == [three.record] * 3


def test_a_growth_that_fails_leaves_the_cluster_whole(harness):
    one = harness.spec(num_nodes=1)
    converge(harness, one)
    harness.limit_capacity(2)
    with pytest.raises(NoCapacityError):
        converge(harness, sized(one, 3))
    assert size_and_status(harness, one) == (1, "UP")


def test_the_head_ends_workers_that_came_after_it_was_told_its_size(harness, gcp):
    one = harness.spec(num_nodes=1)
    converge(harness, one)
    with on_the_head(harness, one.key) as provider:
        converge(harness, sized(one, 3))
        end_from_inside(provider, one.key, one.place, delete=True)
    assert not gcp.instances(one.key)


def test_without_waiting_machines_that_still_start_are_enough(harness, gcp, monkeypatch):
    monkeypatch.setattr(gcp.vms, "boot", lambda path, then: then())
    spec = harness.spec()
    made = try_place(harness.provider(), spec, wait=False)
    assert (made.changed, [(each.slot, each.state) for each in made.machines]) == (
        True,
        [(0, "starting"), (1, "starting")],
    )
    writes = gcp.writes()
    assert not ensure_present(harness.provider(), spec, wait=False).changed
    assert ensure_present(harness.provider(), spec, check_mode=True).changed
    assert gcp.writes() == writes


def test_a_record_of_any_length_replaces_another_in_one_write(harness):
    records = [replace(harness.spec().record, num_nodes=size) for size in (1, 10, 123456789)]
    for old, new, longest in itertools.product(records, records, range(1, 64)):
        assert Record.from_labels(old.labels(longest) | new.labels_over(old, longest)) == new
