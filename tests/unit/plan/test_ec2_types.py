"""EC2's real instance types, from moto's copy of DescribeInstanceTypes. Made-up prices favour the wrong ones."""

import gzip
import json
from importlib.metadata import distribution

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.matching import rank

from tests.support import price_lists
from tests.unit.plan.helpers import CAPABILITIES, load_all, task


@pytest.fixture(scope="module")
def facts():
    path = distribution("moto").locate_file("moto/ec2/resources/instance_types.json.gz")
    return json.loads(gzip.decompress(path.read_bytes()))


def is_wanted(fact):
    is_throttled = fact["BurstablePerformanceSupported"] or fact["InstanceType"].startswith("t1.")
    is_x86 = "x86_64" in fact["ProcessorInfo"]["SupportedArchitectures"]
    return is_x86 and not is_throttled and "-flex." not in fact["InstanceType"]


def row_of(fact):
    cpus, memory = fact["VCpuInfo"]["DefaultVCpus"], fact["MemoryInfo"]["SizeInMiB"] / 1024
    [gpu, *_] = fact.get("GpuInfo", {}).get("Gpus", [{}])
    price = (0.032 * cpus + 0.004 * memory + gpu.get("Count", 0)) * (1 if is_wanted(fact) else 0.5)
    return {
        **{"InstanceType": fact["InstanceType"], "vCPUs": cpus, "MemoryGiB": memory},
        **{"AcceleratorName": gpu.get("Name"), "AcceleratorCount": gpu.get("Count")},
        **{"Region": "us-east-1", "AvailabilityZone": "use1-az1", "Price": price, "SpotPrice": price / 3},
    }


@pytest.fixture(scope="module")
def ec2(facts, tmp_path_factory):
    """With no Arch column, so that the names must tell."""
    folder = tmp_path_factory.mktemp("ec2")
    price_lists.write_rows(folder, "aws", [row_of(fact) for fact in facts.values()])
    return load_all(folder)


def test_every_x86_type_with_whole_cpus_is_a_candidate_and_no_other(facts, ec2):
    offered = {choice.offer.instance_type for choice in rank(task(memory="0.1+"), ec2, CAPABILITIES)}
    assert offered == {name for name, fact in facts.items() if is_wanted(fact)}


@pytest.mark.parametrize("use_spot", [False, True])
@pytest.mark.parametrize(
    ("cpus", "size"),
    [("2+", (2, 8)), (2, (2, 8)), ("1+", (1, 4)), ("3+", (4, 16)), (16, (16, 64)), ("64+", (64, 256)), (None, (8, 32))],
)
def test_every_choice_to_the_end_of_failover_has_4_gib_for_each_whole_cpu(facts, ec2, cpus, size, use_spot):
    offers = [choice.offer for choice in rank(task(cpus=cpus, use_spot=use_spot), ec2, CAPABILITIES)]
    assert (offers[0].cpus, offers[0].memory) == size
    assert all(is_wanted(facts[one.instance_type]) and one.memory >= 4 * one.cpus for one in offers)


def test_a_size_that_only_burstable_types_have_names_one(ec2):
    with pytest.raises(InputError, match=r"A burstable type fits.* set instance_type: t3\.nano\."):
        rank(task(cpus=2, memory=0.5), ec2, CAPABILITIES)
