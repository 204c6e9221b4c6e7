from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import (
    BadHostError,
    BadRequestError,
    DeniedError,
    NoCapacityError,
    QuotaError,
    UnknownRefusalError,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import failover_rules
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.blocks import Attempt, Blocks
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.choice import Choice
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.plan.helpers import offer

UNKNOWN, BAD_HOST = UnknownRefusalError("?"), BadHostError("it exited")


def choice(place, gpu=None, price=1, **more):
    offered = offer(place, price, gpu, **more)
    return Choice(offered, Resources(accelerator=offered.accelerator, use_spot=offered.use_spot))


def one_round(choices, failure_of):
    blocks, attempts = Blocks(lambda offered: offered.instance_type[0]), []
    while chosen := blocks.next(choices):
        failure = failure_of(chosen)
        attempts.append(failover_rules.widened(Attempt(chosen, failure.outcome, "", failure.scope), attempts))
        blocks = failover_rules.blocks_after(blocks, attempts[-1])
    return attempts


def told(attempts):
    return [f"{each.choice.offer.place} {each.scope}" for each in attempts]


def test_fault_17_like_errors_rule_out_their_region_and_then_their_provider():
    places = ["gcp/r1/a", "gcp/r1/a", "aws/r1/a", "gcp/r1/b", "gcp/r1/c", "gcp/r2/a", "gcp/r3/a", "aws/r2/a"]
    choices = [choice(place, price=price) for price, place in enumerate(places)]
    assert told(one_round(choices, lambda chosen: UNKNOWN)) == [
        "gcp/r1/a offer",
        "gcp/r1/a offer",
        "aws/r1/a offer",
        "gcp/r1/b region",
        "gcp/r2/a provider",
        "aws/r2/a offer",
    ]


def test_shortages_are_not_counted_against_a_provider():
    choices = [choice(f"gcp/r{number}/a", price=number) for number in range(8)]
    attempts = one_round(choices, lambda chosen: UNKNOWN if chosen.offer.price in (0, 6) else NoCapacityError("none"))
    assert [each.choice for each in attempts] == choices


@pytest.mark.parametrize(("failure", "tries"), [(UNKNOWN, 3), (QuotaError("global", "provider"), 1)])
def test_a_provider_that_is_left_for_one_accelerator_is_asked_for_the_next(failure, tries):
    choices = [choice(f"gcp/r{number}/a", gpu) for gpu in ("H100:1", "L4:1") for number in range(5)]
    assert [each.choice for each in one_round(choices, lambda chosen: failure)] == choices[:tries] + choices[5:][:tries]


def test_fault_17_a_quota_on_a_family_leaves_other_families_regions_and_spot():
    first, sibling = choice("azure/r1/1", instance_type="D2"), choice("azure/r1/2", instance_type="D4")
    others = [
        choice("azure/r1/1", instance_type="E2"),
        choice("azure/r2/1", instance_type="D2"),
        choice("azure/r1/1", instance_type="D2", use_spot=True),
        choice("aws/r1/1", instance_type="D2"),
    ]
    attempts = one_round([first, sibling, *others], lambda chosen: QuotaError("full", "family"))
    assert [each.choice for each in attempts] == [first, *others]


def test_a_family_is_asked_for_only_where_a_quota_was_met():
    asked = []
    blocks = Blocks(lambda offered: asked.append(offered.place.region)).block(choice("azure/r1"), "family")
    assert blocks.allows(choice("azure/r2")) and blocks.allows(choice("aws/r1"))
    assert asked == ["r1"]


def test_fault_17_a_bad_host_rules_out_its_own_offers_and_three_the_provider():
    choices = [choice("vast/CA", details={"id": str(id), "host": host}) for id, host in enumerate("aababcd")]
    attempts = one_round(choices, lambda chosen: BAD_HOST)
    assert [(each.choice.offer.details["host"], each.scope) for each in attempts] == [
        ("a", "host"),
        ("b", "host"),
        ("c", "provider"),
    ]


@given(
    st.lists(st.tuples(st.sampled_from(["aws", "gcp", "vast"]), st.sampled_from("xyz"), st.sampled_from("ab"))),
    st.lists(st.sampled_from([UNKNOWN, BAD_HOST, NoCapacityError("none"), QuotaError("", "family")]), min_size=1),
)
def test_every_provider_is_reached_no_offer_is_tried_twice_and_like_errors_are_few(places, failures):
    choices = [choice("/".join(place), price=price) for price, place in enumerate(places)]
    attempts = one_round(choices, lambda chosen: failures[chosen.offer.price % len(failures)])
    assert {each.choice.offer.place.provider for each in attempts} == {place[0] for place in places}
    assert len({each.choice.offer.price for each in attempts}) == len(attempts)
    for attempt in attempts:
        if attempt.outcome in ("refused", "bad host"):
            assert sum(map(attempt.is_like, attempts)) <= 4


def test_waiting_is_hopeless_only_where_no_place_may_change_its_answer():
    refused = one_round([choice(f"gcp/r{number}") for number in range(5)], lambda chosen: UNKNOWN)
    denied, wrong, sold_out = (
        replace(refused[0], choice=choice("aws/r"), outcome=kind.outcome)
        for kind in (DeniedError, BadRequestError, NoCapacityError)
    )
    assert failover_rules.is_hopeless([*refused, denied, wrong])
    assert not failover_rules.is_hopeless(refused[:2])
    assert not failover_rules.is_hopeless([*refused, sold_out])
