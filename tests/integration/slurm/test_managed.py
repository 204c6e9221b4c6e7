"""A managed job on Slurm, whose jobs controller is this machine."""

import pytest

from tests.integration.slurm.support import left_on, until
from tests.support.ansible import Controller

NODES = 1
SCRIPT = """
echo "$SLURM_JOB_ID" >> /home/ada/starts
[ "$(wc -l < /home/ada/starts)" = 3 ] || sleep 3600
echo finished on the third try
"""


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_a_managed_job_survives_scancel_and_a_time_out(slurm, tmp_path):
    site = Controller(tmp_path, slurm.environment(), {**slurm.bed.variables, "sky_infra": "slurm/lab/main"})
    starts = slurm.login.path("/home/ada/starts")

    def allocation_of_start(number):
        return until(lambda: starts.exists() and starts.read_text().split()[number - 1 :], 400)[0]

    try:
        job = site.run("jobs_launch", sky_run=SCRIPT, sky_detach=True).result["job"]["id"]
        slurm.ask("scancel", allocation_of_start(1))
        second = allocation_of_start(2)
        slurm.ask("scontrol", "update", f"JobId={second}", "EndTime=now+2")
        until(lambda: "JobState=TIMEOUT" in slurm.ask("scontrol", "show", "job", second))
        ended = site.run("jobs_logs", sky_job=job)
        assert "finished on the third try" in ended.output
        assert (ended.result["job"]["status"], ended.result["job"]["recoveries"]) == ("SUCCEEDED", 2)
        until(lambda: not slurm.queue())
        assert not left_on(slurm)
    finally:
        print(*(path.read_text()[-3000:] for path in site.home.glob("local/*/node-0/managed/**/*.log")))
        site.run("down", sky_cluster="jobs-controller-local", sky_infra="local")
