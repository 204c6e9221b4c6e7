import random
import re
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.matching import candidates, rank
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Capabilities, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator, Volume
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.reader import read_text
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import price_lists
from tests.unit.plan.helpers import CAPABILITIES, by_provider, load_all, offer, places, task

# Written out here, so that the search below shares nothing with the planner.
GCP_FIXED = {
    **{f"a2-highgpu-{count}g": ("A100", count) for count in (1, 2, 4, 8)},
    **{f"a2-ultragpu-{count}g": ("A100-80GB", count) for count in (1, 2, 4, 8)},
    **{"g2-standard-4": ("L4", 1), "g2-standard-8": ("L4", 1), "g2-standard-24": ("L4", 2)},
    **{"g2-standard-48": ("L4", 4), "a3-highgpu-8g": ("H100", 8)},
}
GCP_LARGEST = {("T4", 1): (48, 312), ("T4", 2): (48, 312), ("T4", 4): (96, 624)}
GCP_LARGEST |= {("V100", count): (12 * count, 78 * count) for count in (1, 2, 4, 8)}


def every_machine(provider, seed):
    """Each row that can be rented, with its accelerator, whether that is optional, and the rows that it bills for."""
    rows = [row for row in price_lists.rows(provider, seed) if row["Region"]]
    apart = [row for row in rows if not row["InstanceType"]]
    for row in rows:
        name = row["InstanceType"]
        if not name or name.startswith(("a3-edge", "t2a", "m7g")):
            continue
        if name not in GCP_FIXED:
            yield row, (row["AcceleratorName"], row["AcceleratorCount"]), False, [row]
        for extra in (one for one in apart if one["AvailabilityZone"] == row["AvailabilityZone"]):
            kind = (extra["AcceleratorName"], extra["AcceleratorCount"])
            cpus, memory = GCP_LARGEST.get(kind, (0, 0))
            attaches = name.startswith("n1-") and row["vCPUs"] <= cpus and row["MemoryGiB"] <= memory
            if attaches or GCP_FIXED.get(name) == kind:
                yield row, kind, attaches, [row, extra]


def satisfies(text, present, cpus):
    if text is None:
        return True
    number = float(text.rstrip("+x"))
    return {"+": present >= number, "x": present >= number * cpus}.get(text[-1], present == number)


def brute_force(machines, gpu, cpus, memory, spot, cap):
    for provider, (row, kind, optional, billed) in machines:
        prices = [part["SpotPrice" if spot else "Price"] for part in billed]
        if "" in prices or (kind != gpu if gpu else optional) or sum(prices) > cap:
            continue
        if satisfies(cpus, row["vCPUs"], 0) and satisfies(memory, row["MemoryGiB"], row["vCPUs"]):
            yield round(sum(prices), 8), provider, row["Region"], row["AvailabilityZone"], row["InstanceType"]


def with_default_memory(machines, gpu, cpus, memory, spot, cap):
    ratios = () if memory else (4, 2)
    defaults = [f"{ratio * int(cpus.rstrip('+'))}+" if gpu else f"{ratio}x" for ratio in ratios]
    searches = (sorted(brute_force(machines, gpu, cpus, size, spot, cap)) for size in (*defaults, memory))
    return next(filter(None, searches), [])


@pytest.mark.parametrize("seed", range(4))
def test_the_whole_ranking_of_a_single_task_equals_a_brute_force_search(seed, tmp_path):
    providers = ["aws", "azure", "gcp", "lambda", "oci", "runpod", "seeweb"]
    sources = load_all(price_lists.write(tmp_path, providers, seed))
    machines = [(provider, machine) for provider in providers for machine in every_machine(provider, seed)]
    draw, fitted = random.Random(seed), 0
    for _ in range(100):
        gpu = draw.choice([None, (draw.choice(["T4", "L4", "V100", "A100", "A100-80GB"]), draw.choice([1, 1, 4, 8]))])
        cpus, memory = draw.choice(["1+", "2+", "4", "8", "8+", "30+"]), draw.choice([None, None, "32", "60+", "6x"])
        spot, cap, nodes = draw.random() < 0.4, draw.choice([1e6, 1e6, 1.0, 8.0]), draw.choice([1, 2, 4])
        expected = with_default_memory(machines, gpu, cpus, memory, spot, cap / nodes)
        asked = task(nodes, accelerators=gpu and f"{gpu[0].lower()}:{gpu[1]}", cpus=cpus, memory=memory, use_spot=spot)
        if not expected:
            with pytest.raises(InputError, match="nothing fits"):
                rank(asked, sources, CAPABILITIES, max_hourly_cost=cap)
            continue
        offers = [choice.offer for choice in rank(asked, sources, CAPABILITIES, max_hourly_cost=cap)]
        found = [(o.price, o.place.provider, o.place.region, o.place.zone or "", o.instance_type) for o in offers]
        assert found == expected
        fitted += 1
    assert 40 < fitted < 100


def test_the_result_has_the_documented_shape():
    [choice] = rank(task(2, accelerators="a100"), by_provider(offer("gcp/r/z", 3.675, "A100:1")), CAPABILITIES)
    assert choice.as_result() == {
        **{"infra": "gcp/r/z", "instance_type": "m", "accelerators": {"A100": 1}, "use_spot": False},
        **{"hourly_cost": 7.35, "cpus": 8, "memory": 32, "num_nodes": 2},
    }


def test_a_task_with_no_size_gets_a_modest_machine_even_at_the_end_of_failover(lists):
    offers = [choice.offer for choice in rank(task(), lists, CAPABILITIES)]
    assert (offers[0].cpus, offers[0].memory) == (8, 32)
    assert all(not one.accelerator and 8 <= one.cpus <= 16 for one in offers)
    small = by_provider(offer("aws/r", 0.01, cpus=1, memory=1), offer("aws/r", 0.1, cpus=2, memory=8))
    small["aws"].append(offer("aws/r", 30, "A100:8", cpus=96, memory=1152))
    assert [choice.offer.cpus for choice in rank(task(), small, CAPABILITIES)] == [2]


def test_gcp_hosts(lists):
    def best(**resources):
        return rank(task(infra="gcp/*/us-central1-a", **resources), lists, CAPABILITIES)[0].offer

    rows = [row for row in price_lists.rows("gcp") if row["AvailabilityZone"] == "us-central1-a"]
    price = {row["InstanceType"] or (row["AcceleratorName"], row["AcceleratorCount"]): row["Price"] for row in rows}
    tpu = best(accelerators="tpu-v6e-8", cpus="8+")
    assert (tpu.instance_type, tpu.price) == ("TPU-VM", price["tpu-v6e-8", 1])
    named = best(instance_type="a2-highgpu-2g")
    assert named.accelerator == Accelerator("A100", 2)
    assert named.price == pytest.approx(price["a2-highgpu-2g"] + price["A100", 2])
    assert best(accelerators="T4").cpus == 4
    assert best(accelerators="T4", cpus=2).cpus == 2
    assert best(instance_type="n1-standard-8").accelerator is None
    assert best(instance_type="a3-edgegpu-8g").price is None
    assert best(instance_type="t2a-standard-8").price == price["t2a-standard-8"]


def test_a_set_is_ranked_by_price_and_a_list_keeps_its_order():
    sources = by_provider(offer("aws/a", 3, "A100:1"), offer("aws/b", 1, "L4:1"), offer("gcp/c", 2, "A100:1"))
    assert places(rank(task(accelerators=["A100", "H100", "L4"]), sources, CAPABILITIES)) == ["gcp/c", "aws/a", "aws/b"]
    overlapping = task(any_of=[{"accelerators": "A100"}, {"accelerators": "L4"}, {"cpus": 8}])
    assert places(rank(overlapping, sources, CAPABILITIES)) == ["aws/b", "gcp/c", "aws/a"]


def test_ties_do_not_depend_on_the_order_of_the_offers():
    offers = [offer(place, 1) for place in ("aws/a/1", "aws/a/2", "aws/b/1", "gcp/a/1")]
    for seed in range(5):
        shuffled = by_provider(*random.Random(seed).sample(offers, 4))
        assert [choice.offer for choice in rank(task(), shuffled, CAPABILITIES)] == offers


def test_own_hosts_come_first_may_be_larger_and_local_must_be_named():
    sources = by_provider(
        offer("aws/r", 1, "MYGPU:1", cpus=4),
        offer("inventory/big", 0, "MyGpu:8", cpus=64, available_nodes=2),
        offer("inventory/full", 0, "MyGpu:8", cpus=64, available_nodes=1),
        offer("inventory/small", 0, "MyGpu:8", cpus=2),
        offer("local", 0, "MyGpu:1"),
    )
    assert places(rank(task(2, accelerators="mygpu", cpus=4), sources, CAPABILITIES)) == ["inventory/big", "aws/r"]
    assert places(rank(task(infra="local"), sources, CAPABILITIES)) == ["local"]


@pytest.mark.parametrize(
    ("asked", "key"),
    [
        (task(use_spot=True), "resources.use_spot"),
        (task(2), "num_nodes"),
        (task(ports=80), "resources.ports"),
        (task(image_id="ami-1"), "resources.image_id"),
        (task(image_id="docker:ubuntu"), "resources.image_id"),
        (task(autostop=10), "resources.autostop"),
        (replace(task(), volumes=(Volume("/data", "data"),)), "volumes"),
    ],
)
def test_a_provider_is_never_picked_for_what_it_cannot_do(asked, key):
    able = {"aws": CAPABILITIES["aws"], "vast": Capabilities(multi_node=False, docker=False)}
    spot = asked.resources[0].use_spot
    sources = by_provider(offer("aws/r", 2, use_spot=spot), offer("vast/r", 1, use_spot=spot))
    assert candidates(asked, able) == ["aws"]
    assert places(rank(asked, sources, able)) == ["aws/r"]
    for only_vast in ({"vast": sources["vast"]}, {}):
        with pytest.raises(InputError, match=f"{key}: .* vast can't .* or use aws"):
            rank(asked, only_vast, able, left_out={"aws": "no credentials"})


def test_fault_10_no_choice_of_the_failover_list_is_above_a_cap():
    sources = by_provider(*(offer(f"aws/{price}", price) for price in (0.1, 0.2, 0.3, None)))
    assert places(rank(task(3), sources, CAPABILITIES)) == ["aws/0.1", "aws/0.2", "aws/0.3", "aws/None"]
    assert places(rank(task(3), sources, CAPABILITIES, max_hourly_cost=0.6)) == ["aws/0.1", "aws/0.2"]
    assert places(rank(task(3, max_hourly_cost=0.1), sources, CAPABILITIES, max_hourly_cost=9)) == ["aws/0.1"]


def test_localizing_happens_once_before_zones_and_caps_are_judged():
    sources = by_provider(offer("aws/us-east-1/use1-az1", 9, "A100:1"), offer("aws/us-east-1/use1-az2", 1, "L4:1"))
    calls = []

    def localize(provider, offers, only_cheapest):
        calls.append(provider)
        names = {"use1-az1": "us-east-1b", "use1-az2": "us-east-1a"}
        named = [replace(one, place=Place(provider, "us-east-1", names[one.place.zone])) for one in offers]
        return named + [replace(one, price=0.0, details={"reservation": "r"}) for one in named if one.price > 5]

    def found(zone=None, **options):
        choices = rank(task(accelerators=["L4", "A100"], zone=zone, cloud="aws"), sources, CAPABILITIES, **options)
        return [(choice.offer.place.zone, choice.hourly_cost) for choice in choices]

    assert found(localize=localize, max_hourly_cost=2) == [("us-east-1a", 1), ("us-east-1b", 0)]
    assert calls == ["aws"]
    assert found("us-east-1b", localize=localize) == [("us-east-1b", 0), ("us-east-1b", 9)]
    assert found("use1-az2", localize=localize) == [("us-east-1a", 1)]
    assert found("us-east-1b") == [("use1-az2", 1), ("use1-az1", 9)]


def test_a_mapping_of_images_limits_the_regions(lists):
    choices = rank(task(infra="aws", image_id={"us-west-2": "ami-1"}), lists, CAPABILITIES)
    assert {choice.offer.place.region for choice in choices} == {"us-west-2"}


def test_with_no_price_list_a_named_machine_has_an_unknown_cost():
    asked, nothing = task(infra="gcp/*/us-central1-a", instance_type="a2-highgpu-1g"), {"gcp": None, "aws": None}
    [choice] = rank(asked, nothing, CAPABILITIES)
    assert places([choice]) == ["gcp/us-central1/us-central1-a"]
    assert (choice.hourly_cost, choice.offer.accelerator) == (None, Accelerator("A100", 1))
    with pytest.raises(InputError, match=r"sky_max_hourly_cost: .*price is unknown"):
        rank(asked, nothing, CAPABILITIES, max_hourly_cost=100)
    with pytest.raises(InputError, match="no price list for aws and gcp: set sky_catalog_dir"):
        rank(task(), nothing, CAPABILITIES)


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        (
            "accelerators: A100:3",
            "train.yaml, line 3: resources.accelerators: nothing fits 2x A100:3. "
            "aws, gcp and lambda offer A100 in counts of 1, 2, 4 and 8.",
        ),
        ("accelerators: H10", "Did you mean H100"),
        ("{accelerators: A10G, infra: gcp}", "There is no A10G on gcp. It is on offer on aws."),
        (
            "cpus: 7",
            "resources.cpus: nothing fits 2x cpus 7. No machine has exactly 7 CPUs. Write cpus: 7+ to allow 8.",
        ),
        ("{accelerators: A10G, memory: 64+}", "The most on offer is 16 GiB."),
        ("instance_type: m6i.xlarg", "Did you mean m6i.xlarge"),
        ("{instance_type: n2-standard-8, accelerators: T4, infra: gcp}", "can't have T4:1. n1-highmem-16"),
        ("infra: aws/us-east1", "It is not on offer in us-east1. Did you mean us-east-1"),
        ("infra: gcp/us-central1/us-central1-z", "It is in us-central1-a, us-central1-b and us-central1-c."),
        ("{accelerators: A10, use_spot: true}", "It is sold only on demand. Set use_spot: false."),
        ("{accelerators: H100:8, max_hourly_cost: 1}", "an hour for one node. The cap is $1.00."),
        ("infra: azure", "azure is not in use: run az login"),
        ("accelerators: H200", "azure is not in use: run az login"),
    ],
)
def test_when_nothing_fits_the_message_has_the_cause_and_the_cure(lists, resources, message):
    asked = read_text(f"num_nodes: 2\nresources:\n  {resources}\n", "train.yaml").tasks[0]
    with pytest.raises(InputError, match=re.escape(message)):
        rank(asked, lists, CAPABILITIES, left_out={"azure": "run az login"})


def test_with_no_provider_the_message_says_how_to_name_local():
    with pytest.raises(InputError, match=r"No provider is enabled.*-e sky_infra=local"):
        rank(task(), by_provider(offer("local", 0)), CAPABILITIES)


def test_too_few_free_hosts_are_counted():
    with pytest.raises(InputError, match=r"num_nodes: .*inventory/lab has room for 2"):
        rank(task(3), by_provider(offer("inventory/lab", 0, available_nodes=2)), CAPABILITIES)


ANY_REQUEST = {
    "infra": ["gcp", "aws/us-east-1", "aws/us-east-1/us-east-1a", "gcp/*/nowhere", "oci", "oci/r", "inventory", "k8s"],
    "instance_type": ["n1-standard-8", "a2-highgpu-1g", "m7g.large", "TPU-VM", "none"],
    "accelerators": ["T4", "A100:8", "A10:0.5", "tpu-v2-8", "MYGPU"],
    "cpus": ["3", "8", "999+"],
    "memory": ["1", "30+", "99x"],
    "use_spot": [True],
    "max_hourly_cost": [0.001, 5],
}


@settings(max_examples=300)
@given(st.fixed_dictionaries({}, optional={key: st.sampled_from(values) for key, values in ANY_REQUEST.items()}))
def test_any_request_gets_choices_in_order_of_price_or_a_located_message(lists, resources):
    hosts = [offer("inventory/lab", 0, "MYGPU:2", None, cpus=None, memory=None, available_nodes=1)]
    try:
        choices = rank(task(**resources), {**lists, "oci": None, "kubernetes": None, "inventory": hosts}, CAPABILITIES)
    except InputError as error:
        assert re.match(r"train\.yaml: [a-z_.]+: nothing fits 1x .+\. \S.*\.$", str(error))
        assert "price list for kubernetes" not in str(error)
    else:
        prices = [choice.hourly_cost for choice in choices if choice.hourly_cost is not None]
        assert choices and prices == sorted(prices)
