"""What a task gets when it leaves the size or the type open."""

from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan import table
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.matching import rank

from tests.support import price_lists
from tests.unit.plan.helpers import CAPABILITIES, by_provider, load_all, offer, places, task

SIZES = by_provider(
    offer("aws/r", 0.01, instance_type="tiny", cpus=2, memory=1),
    offer("aws/r", 0.05, instance_type="lean", cpus=2, memory=4),
    offer("gcp/r", 0.10, instance_type="usual", cpus=2, memory=8),
    offer("aws/r", 0.07, instance_type="many-cpus", cpus=8, memory=8),
)


def types(choices):
    return [choice.offer.instance_type for choice in choices]


@pytest.mark.parametrize(
    ("resources", "expected", "is_noted"),
    [
        ({"cpus": "2+"}, ["usual"], False),
        ({"cpus": 2}, ["usual"], False),
        ({"cpus": 2, "memory": "1+"}, ["tiny", "lean", "usual"], False),
        ({"cpus": 2, "instance_type": "tiny"}, ["tiny"], False),
        ({"cpus": "2+", "infra": "aws"}, ["lean"], True),
        ({"cpus": "2+", "max_hourly_cost": 0.09}, ["lean"], True),
        ({"cpus": "2+", "max_hourly_cost": 0.02}, ["tiny"], True),
        ({"cpus": "8+"}, ["many-cpus"], True),
        ({}, ["usual"], True),
    ],
)
def test_each_cpu_gets_4_gib_and_less_is_taken_only_with_a_note(resources, expected, is_noted):
    choices = rank(task(**resources), SIZES, CAPABILITIES)
    assert types(choices) == expected
    assert {"notes" in choice.as_result() for choice in choices} == {is_noted}


def test_the_table_says_that_a_machine_is_smaller_than_the_default():
    lines = table.plan_table(rank(task(cpus=8), SIZES, CAPABILITIES), CAPABILITIES).splitlines()
    assert lines[1].endswith("<- chosen [1]")
    assert lines[2].startswith("[1] many-cpus has 8 GiB for 8 CPUs. The default is 4 GiB for each CPU, but no such")


def test_a_smaller_machine_is_taken_when_the_account_can_use_none_of_the_default_size():
    def only_aws(provider, offers, only_cheapest):
        return offers if provider == "aws" else []

    choices = rank(task(cpus=2), SIZES, CAPABILITIES, localize=only_aws)
    assert types(choices) == ["tiny", "lean"]
    assert all(choice.notes for choice in choices)


def test_machines_that_are_not_rented_are_not_held_to_the_default():
    free = [offer(place, 0, cpus=2, memory=2) for place in ("inventory/lab", "kubernetes/one", "local")]
    sources = {**SIZES, **by_provider(*free)}
    choices = rank(task(cpus="2+"), sources, CAPABILITIES) + rank(task(cpus=2, infra="local"), sources, CAPABILITIES)
    assert places(choices) == ["inventory/lab", "kubernetes/one", "gcp/r", "local"]
    assert not any(choice.notes for choice in choices)


def test_beside_a_gpu_only_the_cpus_that_were_asked_for_count():
    sources = by_provider(
        offer("vast/small", 1, "H100:1", cpus=8, memory=16), offer("vast/wide", 2, "H100:1", cpus=64, memory=64)
    )
    assert places(rank(task(accelerators="H100", cpus="8+"), sources, CAPABILITIES)) == ["vast/wide"]
    assert places(rank(task(accelerators="H100"), sources, CAPABILITIES)) == ["vast/small", "vast/wide"]


@pytest.mark.parametrize(("gpus", "cpus"), [("T4", 4), ("T4:2", 8), ("T4:4", 48), ("V100", 8), ("V100:4", 32)])
def test_an_attached_gpu_gets_its_usual_host_or_under_a_cap_a_smaller_one_with_a_note(lists, gpus, cpus):
    asked = task(accelerators=gpus, infra="gcp")
    choices = rank(asked, lists, CAPABILITIES)
    assert all(one.offer.cpus >= cpus and one.offer.memory >= 4 * cpus and not one.notes for one in choices)
    capped = rank(asked, lists, CAPABILITIES, max_hourly_cost=choices[0].hourly_cost - 0.001)
    assert all(f"The default is {cpus} CPUs and {4 * cpus} GiB" in one.notes[0] for one in capped)


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize(
    ("provider", "special", "kind", "ordinary"),
    [
        ("aws", "t3a.large", "burstable", "trn1.2xlarge"),
        ("aws", "m7i-flex.large", "burstable", "m7i.large"),
        ("azure", "Standard_B2ms", "burstable", "Standard_D2s_v5"),
        ("azure", "Standard_DC2as_v5", "confidential", "Standard_DS2_v2"),
        ("azure", "Standard_EC2as_v5", "confidential", "Standard_E2as_v5"),
        ("do", "s-2vcpu-8gb-amd", "shared-core", "so-2vcpu-16gb"),
        ("gcp", "e2-medium", "shared-core", "e2-standard-2"),
        ("gcp", "g1-small", "shared-core", "t2d-standard-2"),
        ("gcp", "n2d-192-112-v5lite-tpu", None, "n2d-standard-2"),
        ("ibm", "bx3dc-2x10", "confidential", "bx3d-2x10"),
        ("oci", "VM.Standard.E2.1.Micro", "shared-core", "VM.Standard.E2.1"),
    ],
)
def test_a_special_type_is_chosen_only_by_name(provider, special, kind, ordinary, is_live, tmp_path):
    size = {"vCPUs": 2, "MemoryGiB": 8, "Region": "r"}
    rows = [{"InstanceType": special, "Price": 0.01, **size}, {"InstanceType": ordinary, "Price": 0.1, **size}]
    price_lists.write_rows(tmp_path, provider, rows)
    live = offer(f"{provider}/r", 0.01, instance_type=special, cpus=2, memory=8)
    sources = by_provider(live, replace(live, instance_type=ordinary, price=0.1)) if is_live else load_all(tmp_path)
    for resources in ({}, {"cpus": "2+"}, {"memory": 8}):
        assert types(rank(task(**resources), sources, CAPABILITIES)) == [ordinary]
    assert types(rank(task(instance_type=special), sources, CAPABILITIES)) == [special]
    with pytest.raises(InputError, match=r"The cap is \$0.0500\.") as caught:
        rank(task(cpus=2), sources, CAPABILITIES, max_hourly_cost=0.05)
    hint = f"A {kind} type fits, but is chosen only by name: set instance_type: {special}."
    assert str(caught.value).endswith(hint if kind else "$0.0500.")
