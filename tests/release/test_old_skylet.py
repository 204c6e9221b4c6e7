"""`exec` upgrades nothing, so the skylet of a release gets jobs with fields that it does not know."""

import json

import pytest

from tests.fakes.gpu_tools import NvidiaSmi
from tests.release.releases import before_upgrade


@pytest.mark.long
def test_it_runs_a_job_with_the_idle_gpu_rule_and_a_launch_upgrades_it_to_obey(release, controller):
    controller.variables = {"sky_cluster": "kept", "sky_infra": "local", "sky_gpus": "H100:1"}
    controller.env["PATH"] = f"{NvidiaSmi(controller.folder / 'tools').folder}:{controller.env['PATH']}"
    before_upgrade(controller, release).run("launch", sky_run="true")
    [serving] = controller.home.glob("local/*/node-0/skylet/serving.json")
    released_skylet = json.loads(serving.read_text())["process"]

    ran = controller.run("exec", sky_run="echo $((6 * 7))", sky_idle_gpu_minutes="3s")
    assert ran.result["job"]["status"] == "SUCCEEDED" and "[rank 0] 42" in ran.output
    assert "the cluster's job daemon is older" in " ".join(ran.output.split())
    [node] = controller.run("metrics").result["metrics"]
    assert ([gpu["percent"] for gpu in node["gpus"]], node["history"]) == ([0], [])
    assert json.loads(serving.read_text())["process"] == released_skylet

    idle = controller.run("launch", sky_run="sleep infinity", sky_idle_gpu_minutes="3s", fails=True)
    assert idle.result["job"]["reason"] == "idle_gpus"
    controller.run("down")
