"""Each call is one Ansible task, with no playbook and no variable around it."""

import os

import pytest


@pytest.fixture
def call(ansible_adhoc):
    def one_task(host, module, fails=False, **options):
        hosts = ansible_adhoc(inventory=os.environ["ANSIBLE_INVENTORY"], host_pattern=host)
        (result,) = getattr(hosts[host], f"skylaunch.cluster.{module}")(**options).values()
        assert bool(result.get("failed")) == fails, result
        return result

    return one_task


@pytest.fixture
def converge(call):
    def twice(host, module, **options):
        first, second = call(host, module, **options), call(host, module, **options)
        assert (first["changed"], second["changed"]) == (True, False), (first, second)
        return second

    return twice


def test_sky_instances_makes_stops_and_deletes_machines(call, converge):
    cluster = {"name": "train", "infra": "aws/us-east-1"}
    made = converge("localhost", "sky_instances", **cluster, instance_type="m5.large", num_nodes=2, ports=[8080])
    assert (made["cluster"]["instance_type"], len(made["cluster"]["nodes"])) == ("m5.large", 2)
    assert converge("localhost", "sky_instances", **cluster, state="stopped")["cluster"]["status"] == "STOPPED"
    assert [each["name"] for each in call("localhost", "sky_cluster_info", infra="aws")["clusters"]] == ["train"]
    converge("localhost", "sky_instances", **cluster, state="absent")
    assert call("localhost", "sky_cluster_info", infra="aws")["clusters"] == []


def test_sky_instances_refuses_an_option_of_the_wrong_type(call):
    assert "num_nodes" in call("localhost", "sky_instances", fails=True, name="train", num_nodes="many")["msg"]


def test_gcp_mig_grows_and_shrinks(converge):
    group = {"name": "queued", "zone": "us-central1-a", "machine_type": "a2-highgpu-1g", "run_duration": 600}
    assert len(converge("localhost", "gcp_mig", **group, size=1)["machines"]) == 1
    assert converge("localhost", "gcp_mig", **group, size=0)["machines"] == []
    assert converge("localhost", "gcp_mig", **group, state="absent")["template"] is None


def test_ray_start_and_skylet_start_and_go(converge):
    assert converge("host1", "ray_start", lean=True)["role"] == "head"
    assert converge("host1", "skylet", settings={"cluster_name": "lab"})["address"]
    converge("host1", "skylet", state="absent")
    converge("host1", "ray_start", state="absent")
