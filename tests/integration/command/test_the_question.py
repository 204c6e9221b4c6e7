"""A yes covers what was shown, and no more. The machines are records of the fakes."""

import json
import os
from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, launch, locate, reaping
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import job_verbs

from skylaunch.command.run import Run
from skylaunch.operations import running
from tests.support.clouds import both_clouds
from tests.support.command import in_process


@pytest.fixture
def world(tmp_path, monkeypatch, capfd):
    with both_clouds(tmp_path) as clouds:
        user, one_region = clouds.controller(), {"aws": {"regions": ["us-east-1"]}}
        user.home.mkdir()
        (user.home / "config.yaml").write_text(json.dumps(one_region))
        for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        for name, value in user.env.items():
            monkeypatch.setenv(name, str(value))
        questions = []

        def make(name, provider, **more):
            """From another machine, which looks nowhere else."""
            place = {"infra": provider, "providers": [provider], "config": one_region}
            clouds.caller(provider, cluster=name, **place, **more).ensure_machines()

        def command(*words, meanwhile=lambda: None):
            def agree(run, question, by_default=False):
                questions.append(question)
                meanwhile()

            monkeypatch.setattr(Run, "confirm", agree)
            return in_process(monkeypatch, capfd, *words)

        def stop(name, provider):
            clouds.caller(provider, cluster=name, infra=provider, providers=[provider])(ending.stop)

        yield SimpleNamespace(
            aws=clouds.aws, gcp=clouds.gcp, make=make, stop=stop, command=command, questions=questions
        )


def states(world):
    clusters = world.command("status", "--json").json["clusters"]
    return sorted((each["name"], each["infra"][:3], each["status"]) for each in clusters)


def test_what_appears_during_the_question_is_left_and_twins_are_shown_with_their_places(world):
    world.make("dev", "gcp")
    world.make("old", "gcp")
    world.make("old", "gcp", owner="ada")

    def launch_more():
        world.make("dev", "aws")
        world.make("new", "gcp")

    ended = world.command("down", "--all", meanwhile=launch_more)
    assert (ended.status, world.questions) == (1, ["Delete 'dev' and 'old'?"])
    assert "'dev' has turned up on aws/us-east-1" in ended.err
    assert [each[:2] for each in states(world)] == [("dev", "aws"), ("dev", "gcp"), ("new", "gcp"), ("old", "gcp")]

    assert world.command("down", "d*").status == 0
    assert world.questions[-1] == "Delete 'dev' on aws/us-east-1 and 'dev' on gcp/us-central1?"
    assert [each[0] for each in states(world)] == ["new", "old"]


def test_a_wrong_name_or_a_silent_provider_keeps_no_other_cluster_from_its_end(world):
    world.make("a", "gcp")
    world.make("b", "gcp")
    ended = world.command("stop", "a", "typo", "--providers", "gcp", meanwhile=lambda: world.make("typo", "gcp"))
    assert (ended.status, world.questions) == (1, ["Stop 'a'?"])
    assert [each[2] == "STOPPED" for each in states(world)] == [True, False, False]

    ended = world.command("autostop", "a*", "--providers", "gcp")
    assert (ended.status, ended.out) == (0, "a: It is stopped, and is left as it is.\n")
    assert world.questions[-1] == "Have 'a' ended by the new rule?"

    world.aws.deny("ec2:DescribeInstances")
    ended = world.command("down", "--all")
    assert (ended.status, world.questions[-1]) == (1, "Delete 'a', 'b' and 'typo'?")
    assert "Error: There may be more clusters that match" in ended.err
    assert not world.gcp.instances()


def test_reap_leaves_what_falls_due_during_the_question(world, monkeypatch):
    world.make("due", "gcp")
    world.make("later", "gcp")
    due = ["due"]

    def ruling(provider, machines, now, stopped_age):
        return ("delete", "it is overdue") if machines[0].record.id.name in due else None

    monkeypatch.setattr(reaping, "ruling", ruling)
    ended = world.command("reap", "--infra", "gcp", meanwhile=lambda: due.append("later"))
    assert (ended.status, ended.err) == (
        0,
        "Warning: 'later' on gcp was not in the question, so it is left. Run reap again.\n",
    )
    assert world.command("reap", "-y", "-c", "other", "--infra", "gcp").status == 0
    assert len(world.gcp.instances()) == 1
    assert world.command("reap", "-y", "-c", "later", "--infra", "gcp").status == 0
    assert not world.gcp.instances()


def test_start_of_several_reports_each(world, monkeypatch):
    world.make("a", "gcp")
    world.make("b", "gcp")
    monkeypatch.setattr(running, "start", lambda run, one: locate.find(run.env(one), one))
    result = world.command("start", "a", "b", "--json").json
    assert ([each["name"] for each in result["clusters"]], "cluster" in result) == (["a", "b"], False)


def test_jobs_cancel_takes_only_the_jobs_that_it_has_shown(world, monkeypatch):
    live, cancelled = [3, 4], []

    def cancel(env, request):
        ids = request.get("job") or list(live)
        cancelled.extend(() if env.check_mode else ids)
        return ids

    monkeypatch.setattr(job_verbs, "cancel", cancel)
    assert world.command("jobs", "cancel", "--all", meanwhile=lambda: live.append(5)).status == 0
    assert (world.questions, cancelled) == (["Cancel the managed jobs 3 and 4?"], [3, 4])


def test_jobs_cancel_asks_before_it_starts_the_controller(world, monkeypatch):
    world.make("jobs-controller", "gcp")
    world.stop("jobs-controller", "gcp")
    asked_by_then = []

    def bring_up(*given):
        asked_by_then.append(list(world.questions))
        raise SkyError("It did not start.")

    monkeypatch.setattr(launch, "bring_up", bring_up)
    cancel = ("jobs", "cancel", "--all")
    assert (world.command(*cancel, "--dryrun").status, asked_by_then) == (0, [])
    assert "It did not start." in world.command(*cancel).err
    [[question]] = asked_by_then
    assert question.endswith("is not up. Start it, to see its jobs?")
