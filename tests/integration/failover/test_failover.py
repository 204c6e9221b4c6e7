"""Choosing and failing over between the GCP and AWS fakes."""

import re

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import StillBillingError
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import (
    codec,
    ending,
    failover,
    locate,
    planning,
    provision,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import KEPT_CHOICES, Plan
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError

from tests.support import price_lists
from tests.support.ansible import Controller
from tests.support.clouds import both_clouds


def places(result, part):
    return [each["infra"] for each in result["plan"][part]]


def test_check_mode_prices_the_plan_without_credentials_or_network(tmp_path):
    controller = Controller(tmp_path)
    given = {"sky_providers": "aws,gcp", "sky_catalog_dir": price_lists.write(tmp_path / "prices"), "sky_max_hours": 5}
    run = controller.run("launch", "--check", sky_gpus="a100:8", sky_num_nodes=2, **given)
    chosen, considered = run.result["plan"]["chosen"], run.result["plan"]["considered"]
    assert chosen["accelerators"] == {"A100": 8}
    assert chosen["hourly_cost"] == min(each["hourly_cost"] for each in considered)
    assert {each["infra"].split("/")[0] for each in considered} == {"aws", "gcp"}
    assert re.search(rf"^{chosen['infra']} .*<- chosen$", run.output, re.MULTILINE)
    assert all(words in run.output for words in ("30 idle minutes", "stopped after 5 h", "cost at most"))
    assert "WARNING" not in run.output
    assert not controller.home.exists()
    offered = controller.run("gpus", sky_gpus="A100", **given).result["gpus"]
    assert {row["accelerator"] for row in offered} == {"A100", "A100-80GB"}


def test_fault_17_stock_outs_and_a_quota_error_end_with_the_job_on_aws(tmp_path, bed):
    with both_clouds(tmp_path, bed) as clouds:
        clouds.gcp.no_capacity("us-central1-a", "us-central1-b")
        clouds.gcp.no_quota("us-east1")
        controller = clouds.controller()
        run = controller.run("launch", sky_run="echo $SKYPILOT_CLUSTER_INFO", sky_cpus=2)
        attempts = [(each["infra"], each["outcome"]) for each in run.result["plan"]["attempts"]]
        assert attempts[:3] == [
            ("gcp/us-central1/us-central1-a", "no capacity"),
            ("gcp/us-central1/us-central1-b", "no capacity"),
            ("gcp/us-east1/us-east1-b", "quota"),
        ]
        assert [(place[:13], outcome) for place, outcome in attempts[3:]] == [("aws/us-east-1", "launched")]
        assert re.search(r"^gcp/us-east1/us-east1-b .* quota +region ", run.output, re.MULTILINE)
        assert '"cloud": "AWS"' in run.output
        assert not clouds.gcp.left()
        [cluster] = clouds.controller("empty").run("status").result["clusters"]
        assert cluster["hourly_cost"] == 0.2
        assert cluster["cost_so_far"] == pytest.approx(0.2 * cluster["age_seconds"] / 3600, abs=0.004)
        controller.run("down")
        assert not clouds.aws.left()


def test_fault_10_a_price_cap_holds_through_failover(clouds):
    clouds.gcp.no_capacity("us-central1", "us-east1")
    clouds.aws.no_capacity("us-east-1")
    run = clouds.caller(num_nodes=2, max_hourly_cost="0.5")
    with pytest.raises(failover.NowhereError, match="OUTCOME"):
        run.ensure_machines()
    tried = places(run.result, "attempts")
    assert len(set(tried)) == len(tried) == 5
    assert not [place for place in tried if "us-east-2" in place]
    assert not clouds.gcp.left() + clouds.aws.left()


def test_failover_goes_on_past_the_choices_that_a_plan_keeps(clouds):
    row = {"vCPUs": 2, "MemoryGiB": 8, "Region": "us-central1", "AvailabilityZone": "us-central1-a", "Price": 0.1}
    names = ["n2-standard-2", *(f"n2d-custom-2-{size}" for size in range(KEPT_CHOICES))]
    price_lists.write_rows(
        clouds.variables["sky_catalog_dir"], "gcp", [{**row, "InstanceType": name} for name in names]
    )
    clouds.gcp.no_capacity("us-central1-a")
    run = clouds.caller()
    plan = codec.decode(codec.encode(run(planning.plan)), Plan, "plan")
    assert len(plan.choices) == KEPT_CHOICES
    run(provision.ensure_machines, plan)
    assert [place[:13] for place in places(run.result, "attempts")] == ["gcp/us-centra", "aws/us-east-1"]


def test_fault_16_bad_credentials_for_one_provider_are_named_and_the_other_is_used(clouds):
    clouds.gcp.revoke_key()
    run = clouds.caller()
    run.ensure_machines()
    assert run.result["cluster"]["infra"].startswith("aws/")
    assert any("gcp" in warning for warning in run.warnings)


def test_fault_15_a_provider_that_does_not_answer_is_not_taken_to_say_absent(clouds):
    clouds.caller().ensure_machines()
    clouds.gcp.deny("*")
    with pytest.raises(SkyError, match="Can't tell whether"):
        clouds.caller("empty")(locate.find)
    with pytest.raises(SkyError):
        clouds.caller().ensure_machines()
    with pytest.raises(StillBillingError, match="May still be billing"):
        clouds.caller("empty")(ending.tear_down)
    assert not clouds.aws.instances()

    stranger = clouds.caller("empty")
    stranger.ensure_machines()
    assert any("twin" in warning for warning in stranger.warnings)
    clouds.gcp.heal()
    assert clouds.caller("another")(ending.tear_down).changed
    assert not clouds.gcp.left() + clouds.aws.left()
