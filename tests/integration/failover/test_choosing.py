"""The planner's defaults and marks, through the engine and against the fakes."""

from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import overview, planning
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

from tests.support import price_lists

ZONE = {"Region": "us-central1", "AvailabilityZone": "us-central1-a"}


def describe_gcp_as(monkeypatch, **facts):
    about = registry.about
    monkeypatch.setattr(registry, "about", lambda name: replace(about(name), **(facts if name == "gcp" else {})))


def planned(clouds, **given):
    caller = clouds.caller(check_mode=True, **given)
    caller(planning.plan)
    return caller


def providers_in(caller):
    return {row["infra"].split("/")[0] for row in caller.result["plan"]["considered"]}


def test_a_cluster_on_a_small_burstable_machine_is_still_accepted_for_its_cpus(clouds):
    nano = {"InstanceType": "t3a.nano", "vCPUs": 2, "MemoryGiB": 0.5, "Price": 0.005}
    rows = [{**nano, "Region": "us-east-1", "AvailabilityZone": "use1-az1"}]
    price_lists.write_rows(clouds.variables["sky_catalog_dir"], "aws", rows)
    made = clouds.caller(task={"resources": {"infra": "aws", "instance_type": "t3a.nano"}}).ensure_machines()
    again = clouds.caller(cpus="2+")
    assert [machine.id for machine in again.ensure_machines().machines] == [made.machines[0].id]
    assert again.result["plan"]["chosen"]["memory"] == 0.5
    assert "notes" not in again.result["plan"]["chosen"]


def test_an_experimental_provider_is_marked_in_the_table_and_the_result(clouds, monkeypatch):
    describe_gcp_as(monkeypatch, experimental=True)
    caller = planned(clouds)
    marks = {(row["infra"][:3], row.get("experimental")) for row in caller.result["plan"]["considered"]}
    assert marks == {("gcp", True), ("aws", None)}
    printed = "\n".join(caller.heard)
    assert printed.count("(experimental)") == 1 and "<- chosen (experimental)" in printed
    assert "Experimental: our code for gcp was checked only" in printed
    clouds.caller().ensure_machines()
    assert planned(clouds).result["plan"]["chosen"]["experimental"] is True


def test_a_provider_that_must_be_named_is_left_out_with_its_reason(clouds, monkeypatch):
    describe_gcp_as(monkeypatch, why_only_when_named="It has closed.")
    unnamed = planned(clouds)
    assert providers_in(unnamed) == {"aws"}
    reason = "It is planned only when named, as in -e sky_infra=gcp. It has closed."
    assert unnamed.result["plan"]["left_out"] == {"gcp": reason}
    assert f"gcp is left out: {reason}" in unnamed.heard
    assert not any("It has closed." in line for line in planned(clouds, infra="aws").heard)
    for naming in ({"infra": "gcp"}, {"providers": ["aws", "gcp"]}):
        named = planned(clouds, **naming)
        assert named.result["plan"]["chosen"]["infra"].startswith("gcp/")
        assert "GCP is planned only because you named it. It has closed." in named.warnings


def test_a_cluster_on_a_provider_that_must_be_named_is_found_without_naming_it(clouds, monkeypatch):
    describe_gcp_as(monkeypatch, why_only_when_named="It has closed.")
    made = clouds.caller(infra="gcp").ensure_machines()
    assert clouds.caller(home="elsewhere")(planning.plan).cluster.machines[0].id == made.machines[0].id


def h100s(clouds):
    hosts = [{"InstanceType": f"a3-highgpu-{n}g", "vCPUs": 26 * n, "MemoryGiB": 234 * n, "Price": n} for n in (1, 8)]
    gpus = [{"AcceleratorName": "H100", "AcceleratorCount": n, "Price": 4 * n, "SpotPrice": 5 * n} for n in (1, 8)]
    price_lists.write_rows(clouds.variables["sky_catalog_dir"], "gcp", [{**row, **ZONE} for row in hosts + gpus])
    return {"infra": "gcp", "cpus": "2+"}


def test_whoever_queues_gets_the_queued_rate_and_the_types_that_need_the_queue(clouds):
    asked, queue = h100s(clouds), {"gcp": {"managed_instance_group": {"run_duration": 3600}}}
    assert planned(clouds, **asked, gpus="H100:8").result["plan"]["chosen"]["hourly_cost"] is None
    for gpus, cost in (("H100:8", 40), ("H100:1", 5)):
        assert planned(clouds, **asked, gpus=gpus, config=queue).result["plan"]["chosen"]["hourly_cost"] == cost


def test_a_type_that_is_not_sold_on_demand_is_planned_only_into_a_reservation(clouds):
    asked = {**h100s(clouds), "gpus": "H100:1", "config": {"gcp": {"prioritize_reservations": True}}}
    with pytest.raises(InputError, match="GCP does not sell a3-highgpu-1g on demand"):
        planned(clouds, **asked)
    held = {"count": "1", "instanceProperties": {"machineType": "a3-highgpu-1g"}}
    clouds.gcp.add("zones/us-central1-a/reservations/mine", status="READY", specificReservation=held)
    [only] = planned(clouds, **asked).result["plan"]["considered"]
    assert (only["instance_type"], only["hourly_cost"]) == ("a3-highgpu-1g", 0)
    assert "notes" not in only


def test_a_missing_price_list_is_not_taken_for_one_without_gpus(clouds):
    def said():
        (caller := clouds.caller(infra="aws"))(overview.gpus)
        return caller.heard[-1]

    assert said() == "No accelerator matches."
    (clouds.variables["sky_catalog_dir"] / "aws/vms.csv").unlink()
    assert "The offers of aws could not be read" in said()
