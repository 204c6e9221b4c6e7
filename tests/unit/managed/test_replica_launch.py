"""Where a replica goes, what it may cost, and what is refused before one is rented."""

import random
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Plan
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import rollout, serve_checks, serve_launch
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.clusters import ReplicaWish
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.serve_model import (
    Replica,
    ServiceOrder,
    Version,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.choice import Choice
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving.scaling import Mix
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.service_model import Scaling

PRICES = {"a": 1.0, "b": 1.1, "c": 1.4, "d": 4.0, "e": None}
CHOICES = [Choice(Offer(Place("aws", "east", zone), price=price), Resources()) for zone, price in PRICES.items()]


def zones(**wish):
    return "".join(each.offer.place.zone for each in serve_launch.arranged(CHOICES, ReplicaWish(80, **wish)))


def test_spot_launches_side_by_side_choose_different_zones_but_no_far_dearer_one():
    assert [zones(use_spot=True, ahead=ahead)[0] for ahead in range(5)] == list("abcab")
    assert zones(use_spot=True, taken=["aws/east/a", "aws/east/a", "aws/east/b"]) == "cbade"
    assert zones(taken=["aws/east/a"]) == "abcde"


def test_no_choice_is_above_the_replicas_share_of_the_cap_or_without_a_price():
    assert (zones(price_cap=1.1, needs_price=True), zones(needs_price=True)) == ("ab", "abcd")
    with pytest.raises(serve_launch.OverCapError) as refusal:
        zones(price_cap=0.5, needs_price=True)
    assert refusal.value.cheapest == 1.0


def test_a_stand_in_for_a_spot_replica_is_on_demand_and_has_the_services_port():
    request = Request({"task": {"resources": {"use_spot": True, "ports": ["9000-9005"]}, "run": "x"}}, {})
    for port, ports in ((8000, ("9000-9005", "8000")), (9001, ("9000-9005",))):
        [resources] = serve_launch.as_replica(request, ReplicaWish(port)).task.resources
        assert (resources.use_spot, resources.ports) == (False, ports)


@pytest.mark.parametrize(
    ("place", "balancer", "ports"),
    [
        (Place("aws", "east"), "local", ()),
        (Place("kubernetes", "ours"), "kubernetes/ours", ()),
        (Place("kubernetes", "theirs"), "kubernetes/ours", ("80",)),
        (Place("runpod", "US"), "local", ("80",)),
    ],
)
def test_a_replicas_port_is_opened_to_all_only_where_there_is_no_other_way(place, balancer, ports):
    plan = Plan(None, (Choice(Offer(place), Resources(ports=("80",))),))
    [choice] = serve_launch.with_ports_closed(plan, ReplicaWish(80, balancer_place=balancer)).choices
    assert choice.resources.ports == ports


def test_shares_of_the_cap_never_add_up_to_more_and_no_plan_drains_below_the_need():
    chance = random.Random(21)
    for _trial in range(2000):
        prices, room = [chance.uniform(0, 3) for _each in range(chance.randrange(6))], chance.uniform(-1, 9)
        shares = rollout.within_cap(prices, room)
        assert sum(shares) <= max(room, 0) + 1e-6
        assert all(share >= price for share, price in zip(shares, prices, strict=False))
        assert len(shares) == len(prices) or sum(prices[: len(shares) + 1]) > room

        replicas = []
        for number in range(chance.randrange(9)):
            replica = Replica(number, "", chance.choice(["old", "new"]), chance.choice(["starting", "ready", "ready"]))
            replica.is_spot, replica.is_admitted = chance.random() < 0.5, True
            replica.is_answering = replica.state == "ready" and chance.random() < 0.8
            replicas.append(replica)
        wanted = Mix(chance.randrange(4), chance.randrange(4))
        needed = chance.randrange(wanted.spot + wanted.on_demand + 1)
        moves = rollout.plan(replicas, "new", wanted, needed, chance.choice(["rolling", "blue_green"]))
        assert sorted(each.number for each in [*moves.keep, *moves.old, *moves.drain]) == list(range(len(replicas)))
        assert len(moves.keep) + len(moves.missing) == wanted.spot + wanted.on_demand
        serving = sum(each.serves for each in replicas)
        assert sum(each.serves for each in [*moves.keep, *moves.old]) >= min(serving, needed)


def order_of(price=1.0, **fields):
    version = Version(1, "f", "d", 80, asdict(Scaling(3, 5)), hourly_cost=price)
    front = {"token_digest": None, "source_ranges": [], "bind": "0.0.0.0", **fields.pop("front", {})}
    return ServiceOrder("web", [version], front, **fields)


@pytest.mark.parametrize(
    ("order", "words"),
    [
        (order_of(max_hourly_cost=2.9), r"3 replica\(s\) cost at least \$3.00"),
        (order_of(None, max_hourly_cost=9), "sky_max_hourly_cost can't be kept"),
        (order_of(None, max_total_cost=9), "sky_max_total_cost can't be kept"),
        (order_of(max_total_cost=5), r"has cost \$5.00 already"),
    ],
)
def test_a_cap_or_a_budget_that_cannot_hold_is_refused(order, words):
    with pytest.raises(InputError, match=words):
        serve_checks.check_costs(order, spent=5)
    serve_checks.check_costs(replace(order, max_hourly_cost=None, max_total_cost=None), spent=5)


@pytest.mark.parametrize(
    ("fields", "warned"),
    [
        ({}, ["open to all"]),
        ({"front": {"source_ranges": ["0.0.0.0/0"]}}, ["open to all"]),
        ({"front": {"source_ranges": ["203.0.113.0/24"]}, "providers": ["aws"]}, []),
        ({"front": {"source_ranges": ["10.0.0.0/8"]}, "balancer_place": "local"}, ["leaves out 127.0.0.1"]),
        ({"front": {"source_ranges": ["127.0.0.0/8"]}, "balancer_place": "local"}, []),
        ({"front": {"bind": "127.0.0.1"}, "providers": ["local"]}, ["Set sky_service_token.", "to the network"]),
        ({"front": {"bind": "127.0.0.1", "token_digest": "d"}, "providers": ["local"]}, ["to the network"]),
        ({"front": {"bind": "127.0.0.1"}, "providers": ["inventory"]}, ["of this machine", "On inventory"]),
        ({"front": {"token_digest": "d"}, "providers": ["runpod"]}, ["unencrypted", "On runpod"]),
        ({"front": {"token_digest": "d"}, "tls_digest": "d", "providers": ["gcp"]}, []),
    ],
)
def test_each_way_past_the_guards_is_warned_of(fields, warned):
    heard = []
    serve_checks.warn_of_access(SimpleNamespace(warn=heard.append), order_of(**dict(fields)))
    assert [words in line for words, line in zip(warned, heard, strict=True)] == [True] * len(warned)


@pytest.mark.parametrize(
    "given",
    [{"source_ranges": "10.0.0.0/33"}, {"replica": "-1"}, {"update_mode": "canary"}, {"service_token": ["s3cr3t"]}],
)
def test_a_bad_variable_is_named_and_a_token_is_not_quoted(given):
    with pytest.raises(InputError, match=f"sky_{next(iter(given))}") as refusal:
        Request(given, {})
    assert "s3cr3t" not in str(refusal.value)
