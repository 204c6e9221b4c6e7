import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import summary
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request

COMMAND = summary.as_command(Request({}, {}))
JOB = {"id": 3, "name": "train", "status": "SUCCEEDED", "log_file": "/logs/3.log"}


def launched(idle_minutes=30, down=False, needs_reap=False, **more):
    return {
        "name": "dev", "status": "UP", "infra": "aws/us-east-1", "instance_type": "g5.xlarge", "use_spot": True,
        "accelerators": {"A10G": 1}, "nodes": [{}, {}], "hourly_cost": 2.012, "seconds_left": None, "created": True,
        "autostop": {"idle_minutes": idle_minutes, "down": down}, "ssh": "ssh -F config head",
        "ending": {"lifetime_deletes": down, "needs_reap": needs_reap}, **more,
    }  # fmt: skip


def test_a_launch_ends_with_its_cost_its_end_and_the_commands():
    assert summary.lines({"cluster": launched(), "job": JOB}, COMMAND) == [
        "Cluster dev (new): 2x g5.xlarge A10G:1 spot on aws/us-east-1, $2.01 an hour.",
        "It stops after 30 idle minutes.",
        "Job 3 (train) succeeded. Its log: skylaunch logs dev 3",
        "Log in: skylaunch ssh dev",
        "Delete: skylaunch down dev",
    ]


def test_the_playbooks_commands_find_the_same_cluster():
    commands = summary.as_playbooks(Request({"owner": "team"}, {}), ["hosts.yml"])
    lines = summary.lines({"cluster": launched(name="my box", created=False, hourly_cost=None)}, commands)
    assert lines[0].startswith("Cluster my box (reused)") and lines[0].endswith("at an unknown price.")
    assert lines[2:] == [
        "Log in: ssh -F config head",
        """Delete: ansible-playbook skylaunch.cluster.down -e '{"sky_cluster": "my box"}' -e sky_owner=team"""
        " -i hosts.yml",
    ]


@pytest.mark.parametrize(
    ("cluster", "words"),
    [
        (launched(-1), "It runs until you end it."),
        (launched(0, down=True), "It is deleted when its jobs end."),
        (launched(-1, seconds_left=10790), "It stops in 3 h, even mid-job."),
        (launched(1, seconds_left=600), "It stops after 1 idle minute, and stops in 10 min at the latest."),
        (launched(1440, True, True), "It is deleted after 24 idle hours, but only while reap is on a timer."),
    ],
)
def test_when_it_ends(cluster, words):
    assert summary.lines({"cluster": cluster}, COMMAND)[1] == words


def test_of_an_exec_or_a_deleted_cluster_only_the_job_is_told():
    queued = {"id": 4, "name": "-", "status": "PENDING"}
    assert summary.lines({"cluster": {"name": "dev", "status": "UP"}, "job": queued}, COMMAND) == [
        "Job 4 is queued. Its log: skylaunch logs dev 4"
    ]
    assert summary.lines({"cluster": {"name": "dev", "status": "ABSENT"}, "job": JOB}, COMMAND) == [
        "Job 3 (train) succeeded. Its log: /logs/3.log"
    ]
