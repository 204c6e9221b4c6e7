"""A ranking that is cut short begins as the whole one does."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan import cheap_end
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.matching import rank
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import price_or_last

from tests.support import price_lists
from tests.unit.plan.helpers import CAPABILITIES, load_all, offer, task

PROVIDERS = ("aws", "gcp", "azure")
SIZES = [{}, {}, {"cpus": "2+"}, {"cpus": "16+"}, {"memory": "4x"}, {"accelerators": "T4"}, {"accelerators": "A100:8"}]
PLACES = ["gcp", "aws/us-west-2", "gcp/*/us-west1-a", "aws/us-east-2/use2-az1", "aws/us-east-1/us-east-1b", "gcp/*/x"]


def untidy_lists(folder, draw):
    """With many ties, prices of 0, doubled rows, and rows in any order."""
    for provider in PROVIDERS:
        rows = price_lists.rows(provider, draw.random())
        rows += draw.sample(rows, 10)
        rows = [{**row, "Price": round(row["Price"] * draw.choice([1] * 20 + [0, 2]), 2)} for row in rows]
        if draw.random() < 0.5:
            draw.shuffle(rows)
        path = price_lists.write_rows(folder, provider, rows, price_lists.COLUMNS[provider])
        path.write_bytes(path.read_bytes().replace(b"\n", draw.choice([b"\n", b"\n", b"\r"])))
    return load_all(folder)


def any_alternative(draw):
    infra = {"infra": draw.choice(PLACES)} if draw.random() < 0.4 else {}
    return {**draw.choice(SIZES), **infra, "use_spot": draw.random() < 0.3}


def account(draw, asked):
    """Names its zones, and can use some regions only."""
    regions = [region for provider in PROVIDERS for region in price_lists.PLACES[provider]]
    enabled = draw.sample(regions, draw.choice([3, 6, len(regions)]))

    def named(place):
        letter = place.provider == "aws" and "bca"[int(place.zone[-1]) - 1]
        return replace(place, zone=place.region + letter) if letter else place

    def localize(provider, offers, only_cheapest):
        asked.append(provider)
        return [replace(one, place=named(one.place)) for one in offers if one.place.region in enabled]

    return localize


@pytest.mark.parametrize("seed", range(4))
def test_by_price_gives_every_offer_in_the_order_of_the_ranking(seed, tmp_path):
    draw = random.Random(seed)
    for prices in untidy_lists(tmp_path, draw).values():
        for size in SIZES:
            [wanted] = task(**size, use_spot=draw.random() < 0.3).resources
            assert list(prices.by_price(wanted)) == sorted(prices.offers(wanted), key=price_or_last)


@pytest.mark.parametrize("seed", range(4))
def test_each_providers_first_choices_are_those_of_the_whole_ranking(seed, tmp_path):
    draw, seen = random.Random(seed), Counter()
    sources = untidy_lists(tmp_path, draw)
    for _ in range(120):
        kind, asked, count = draw.choice([None, None, "any_of", "ordered"]), [], draw.choice([1, 2, 7])
        wanted = task(**({kind: [any_alternative(draw) for _ in range(2)]} if kind else any_alternative(draw)))
        options = {"max_hourly_cost": draw.choice([None, None, 0.01, 0.2, 1]), "localize": account(draw, asked)}
        try:
            whole = rank(wanted, sources, CAPABILITIES, **options)
        except InputError as error:
            with pytest.raises(InputError) as caught:
                rank(wanted, sources, CAPABILITIES, **options, needed=dict.fromkeys(PROVIDERS, count))
            assert str(caught.value) == str(error)
            continue
        asked.clear()
        short = rank(wanted, sources, CAPABILITIES, **options, needed=dict.fromkeys(PROVIDERS, count))
        assert short[:count] == whole[:count]
        for provider in PROVIDERS:
            ours, all_of_them = ([one for one in got if one.offer.place.provider == provider] for got in (short, whole))
            assert ours[:count] == all_of_them[:count]
        seen.update(cut=len(short) < len(whole), asked_again=len(asked) > len(set(asked)))
    assert seen["cut"] > 20
    assert 0 < seen["asked_again"] < seen["cut"]


def test_dearer_offers_that_another_alternative_brought_do_not_make_a_cheap_end_enough():
    [wanted], taken = task().resources, [offer("aws/off", 1), offer("aws/on", 2)]
    assert cheap_end.is_enough(taken, taken, wanted, 2)
    assert not cheap_end.is_enough([taken[1], offer("aws/on", 9)], taken, wanted, 2)


def test_zone_names_do_not_count_for_a_task_that_names_a_zone_id():
    [wanted] = task(infra="aws/us-east-1/use1-az1").resources
    offers = [*(offer("aws/us-east-1/us-east-1a", price) for price in range(20)), offer("aws/us-east-1/use1-az1", 30)]
    assert cheap_end.take(offers, wanted, 1, lambda one: True)[-1].price == 30
