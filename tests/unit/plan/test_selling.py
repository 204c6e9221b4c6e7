"""GCP's list as it is published: queued rates among the regular ones, and types that are not sold on demand."""

from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan import accelerator_list, selling, table
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.matching import rank
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import price_lists
from tests.unit.plan.helpers import CAPABILITIES, load_all, task

HOSTS = {"a3-highgpu-8g": 10, "a3-highgpu-1g": 1, "a3-ultragpu-8g": 12, "a4-highgpu-8g": 0}


def gcp(folder, **regions):
    """Each region has the regular and the spot price of one GPU."""
    rows = []
    for region, (regular, spot) in regions.items():
        place = {"Region": region, "AvailabilityZone": f"{region}-a"}
        for name, price in HOSTS.items():
            rows.append({**place, "InstanceType": name, "vCPUs": 26, "MemoryGiB": 234, "Price": price, "SpotPrice": 1})
        for name, count in (("H100", 8), ("H100", 1), ("H200", 8), ("B200", 8)):
            gpus = {"AcceleratorName": name, "AcceleratorCount": count}
            rows.append({**place, **gpus, "Price": regular * count, "SpotPrice": spot * count})
    price_lists.write_rows(folder, "gcp", rows)
    return load_all(folder)


@pytest.fixture
def mostly_queued(tmp_path):
    return gcp(tmp_path, a=(4, 3), b=(4, 3), c=(4, 2), d=(10, 3), e=(12, 3))


def costs(sources, cap=None, **resources):
    choices = rank(task(**{"accelerators": "H100:8", **resources}), sources, CAPABILITIES, max_hourly_cost=cap)
    return [(choice.offer.place.region, choice.hourly_cost) for choice in choices]


def test_a_queued_rate_neither_wins_nor_passes_a_cap(mostly_queued):
    assert costs(mostly_queued) == [("d", 90), ("e", 106), ("a", None), ("b", None), ("c", None)]
    assert costs(mostly_queued, cap=100) == [("d", 90)]
    for resources in ({"cap": 60}, {"max_hourly_cost": 60}, {"cap": 60, "instance_type": "a3-highgpu-8g"}):
        with pytest.raises(InputError, match=r"The cheapest, a3-highgpu-8g in gcp/d/d-a, costs \$90.00"):
            costs(mostly_queued, **resources)
    assert costs(mostly_queued, cap=20, use_spot=True) == [("c", 17)]
    [row] = accelerator_list.rows(mostly_queued, count=8, name="H100", region="a")
    assert (row["hourly_cost"], row["spot_hourly_cost"]) == (None, 25)


def test_in_a_region_with_a_queued_rate_the_plan_and_a_refusal_say_so(mostly_queued):
    why = (
        "The listed $32.00 an hour for H100:8 in a looks like the rate of GCP's queue (DWS): elsewhere it costs $80.00"
    )
    asked = task(accelerators="H100:8", infra="gcp/a")
    choices = rank(asked, mostly_queued, CAPABILITIES)
    assert f"unknown      <- chosen [1]\n[1] {why}" in table.plan_table(choices, CAPABILITIES)
    assert choices[0].as_result()["notes"][0].startswith(why)
    with pytest.raises(InputError, match="can't be kept") as caught:
        rank(asked, mostly_queued, CAPABILITIES, max_hourly_cost=60)
    assert why in str(caught.value)


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        pytest.param({"a": (4, 5), "b": (4.5, 3)}, [("b", 46), ("a", None)], id="under its spot price"),
        pytest.param({"a": (0, 3), "b": (10, 3)}, [("b", 90), ("a", None)], id="the host's price alone is no price"),
        pytest.param({"a": (10, 3), "b": (16, 3)}, [("a", 90), ("b", 138)], id="a dear region"),
        pytest.param({"a": (9, 3), "b": (10, 3), "c": (700, 3)}, [("a", 82), ("b", 90), ("c", 5610)], id="placeholder"),
    ],
)
def test_which_prices_are_believed(tmp_path, regions, expected):
    assert costs(gcp(tmp_path, **regions)) == expected


@settings(max_examples=25)
@given(st.lists(st.floats(1, 1.4), min_size=1, max_size=6), st.integers(0, 12), st.floats(0.4, 0.58))
def test_regular_prices_are_kept_and_queued_ones_are_not_in_any_mix(tmp_path_factory, premiums, queued, share):
    regular = {f"r{index}": (round(10 * premium), 2) for index, premium in enumerate([1, *premiums])}
    sources = gcp(tmp_path_factory.mktemp("mix"), **regular, **{f"q{n}": (10 * share, 2) for n in range(queued)})
    assert {region for region, cost in costs(sources) if cost} == set(regular)


@pytest.mark.parametrize(
    ("resources", "name"),
    [
        ({"accelerators": "H100:1"}, "a3-highgpu-1g"),
        ({"accelerators": "H200:8"}, "a3-ultragpu-8g"),
        ({"accelerators": "B200:8"}, "a4-highgpu-8g"),
        ({"accelerators": None, "instance_type": "a4-highgpu-8g"}, "a4-highgpu-8g"),
    ],
)
def test_some_types_are_sold_only_as_spot_or_from_the_queue(tmp_path, resources, name):
    sources = gcp(tmp_path, a=(10, 3))
    with pytest.raises(InputError, match=f"use_spot: .* GCP does not sell {name} on demand. Set use_spot: true, queue"):
        costs(sources, **resources)
    assert costs(sources, use_spot=True, **resources)[0][1] > 3
    assert costs({"gcp": replace(sources["gcp"], terms=selling.Terms(queued=True))}, **resources)[0][1] > 10
