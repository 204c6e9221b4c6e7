"""One owner with a jobs controller on this machine, and another on a host."""

import pytest

from tests.support.ansible import Controller
from tests.support.command import skylaunch
from tests.support.runtime_image import boot_with_runtime
from tests.support.watching import kill, processes_of


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_a_failed_sweep_is_told_once_and_the_queue_lists_both_controllers(bed, tmp_path):
    worker = bed.boot("gpu1")
    boot_with_runtime(bed, "jobs-controller")
    inventory = bed.inventory(tmp_path / "hosts.yml", {"gpus": [worker], "front": [bed.boot("small")]})
    site = Controller(tmp_path, {"ANSIBLE_STDOUT_CALLBACK": "skylaunch.cluster.quiet"}, bed.variables, inventory)
    there = {"sky_controller": "inventory/front"}
    try:
        sweep = {"sky_job_name": "here", "sky_num_jobs": 2, "sky_run": "echo oops; exit 4"}
        shown = site.run("jobs_launch", sky_infra="local", fails=True, **sweep).output
        assert [line for line in shown.splitlines() if "oops" in line] == [f"[job {n}] [rank 0] oops" for n in (1, 2)]
        assert [shown.count(f"Managed job {number} ended as FAILED") for number in (1, 2)] == [1, 1]
        assert skylaunch(site, "jobs", "logs", "here", status=100).err.count("oops") == 0
        assert "no job runs" not in (status := skylaunch(site, "status").out) and "10 idle minutes" in status

        job = {"sky_job_name": "there", "sky_run": "sleep 600", "sky_detach": True}
        site.run("jobs_launch", sky_infra="inventory/gpus", **job, **there)
        listed = site.run("jobs_queue")
        assert [(each["name"], each["id"], each["controller"]) for each in listed.result["jobs"]] == [
            ("there", 1, "inventory"), ("here", 2, "local"), ("here", 1, "local"),
        ]  # fmt: skip
        assert "two jobs controllers" in site.run("jobs_cancel", sky_job=1, fails=True).result["error"]
        assert site.run("jobs_cancel", sky_job="there", **there).result["job"]["status"] == "CANCELLED"
        ended = site.run("down", sky_matching="jobs-controller,jobs-controller-local").result["clusters"]
        assert [each["status"] for each in ended] == ["ABSENT"] * 2
    finally:
        kill(processes_of(site.home / "local"))
