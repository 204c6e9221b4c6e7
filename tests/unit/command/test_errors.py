"""What is wrong gets one line with the cure, in the command's own words."""

import json

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import overview, reaping
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.cache import ClusterCache
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place

import skylaunch
from skylaunch.command import exit_status
from skylaunch.command.run import Run
from skylaunch.command.wording import for_the_command


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["lanch"], 2, "There is no verb 'lanch'. Did you mean launch?"),
        (["launch", "--gpu", "A100"], 2, "has no flag --gpu. Did you mean --gpus?"),
        (["launch", "--bogus"], 2, "has no flag --bogus. If it belongs"),
        (["api", "start"], 2, "SkyPilot's `api` is not supported. There is no server"),
        (["launch", "."], 2, ". is a folder. Give a task file"),
        (["jobs", "logs", "3"], 102, "`jobs launch` makes one."),
        (["logs", "nosuch"], 1, "Clusters there: none. Check the name, or launch it first.\n"),
        (["down", "nosuch"], 1, "Clusters there: none. Check the name.\n"),
        (["exec", "dev", "ls", "-l"], 2, "put the command in quotes"),
        (["launch", "--clone-disk-from", "a"], 2, "SkyPilot's --clone-disk-from is not supported. Make an image"),
        (["down", "--purge", "a"], 2, "SkyPilot's --purge is not supported."),
        (["launch", "--gpus"], 2, "requires an argument. See `skylaunch launch --help`."),
        (["launch", "--infra", "aws", "--cloud", "gcp"], 2, "Give --infra or --cloud, not both."),
        (["launch", "a.yaml", "b.yaml"], 2, "Give one file, or a command."),
        (["exec", "dev"], 2, "Give a cluster and a task or a command"),
        (["down", "-y"], 2, "Give the clusters' names or --all."),
        (["down", "-y", "-a", "dev"], 2, "not both"),
        (["down", "-y", ""], 2, "CLUSTERS is empty"),
        (["down", "-y", "dev", "--owner", ""], 2, "--owner is empty"),
        (["cancel", "dev", ""], 2, "JOBS is empty"),
        (["jobs", "cancel", "-y"], 2, "Give one of"),
        (["launch", "--num-nodes", "two"], 1, "--num-nodes must be a whole number of at least 1, but is 'two'."),
        (["launch", "--disk-size", "big"], 1, "--disk-size must be a size above 0, such as 256"),
        (["launch", "--ports", "99999"], 1, "--ports must be a port from 1 to 65535"),
        (["launch", "--infra", "asw"], 1, "--infra: there is no provider named 'asw'. Did you mean 'aws'?"),
        (["launch", "--env", "UNSET"], 1, "--env: UNSET is not set in your environment. Export it, or write UNSET="),
        (["launch", "--secret", "top-secret"], 1, "--secret: item 1 is neither NAME=VALUE nor NAME."),
        (["launch", "--inventory", "hosts"], 1, "There is no inventory hosts. Give"),
        (["launch", "missing.yaml"], 1, "missing.yaml"),
        (["launch", "--env-file", "missing.env"], 1, "--env-file missing.env"),
        (["status", "--config", "missing.yaml"], 1, "--config missing.yaml"),
        *(
            ([*verb.split(), "nosuch", *rest], 1, "tester has no cluster named 'nosuch'. Asked: local. Clusters there")
            for verb, *rest in (
                *(["exec", "ls"], ["logs"], ["queue"], ["cancel"], ["status"], ["ssh"], ["download"]),
                *(["start"], ["autostop"], ["stop -y"], ["down -y"], ["down"]),
            )
        ),
    ],
)
def test_one_line_and_a_status(command, words, status, said):
    ended = command(*words)
    assert (ended.status, ended.out, len(ended.lines)) == (status, "", 1), ended
    assert ended.err.startswith("Error: ")
    assert said in ended.err
    assert "sky_" not in ended.err
    assert "top-secret" not in ended.err


def test_down_of_what_has_ended_by_itself_or_of_no_match_is_no_error(command, home):
    ClusterCache(home, ClusterId("tester", "dev").key).remember(Place("local"), {})
    ended = command("down", "-y", "dev", "sweep-*")
    assert ended.status == 0
    assert "It was last seen on local" in ended.out
    assert "no cluster that matches 'sweep-*'" in ended.out
    assert [cluster.status for cluster in skylaunch.down("never")] == ["ABSENT"]


def test_with_json_the_error_is_in_the_result_too(command, tmp_path):
    ended = command("logs", "nosuch", "--json", "--result-file", tmp_path / "result.json")
    assert ended.json["error"] == ended.err.removeprefix("Error: ").strip()
    assert json.loads((tmp_path / "result.json").read_text()) == ended.json


def test_without_a_terminal_a_launch_needs_yes(command, home):
    ended = command("launch", "-c", "dev", "--infra", "local", "true")
    assert ended.status == 1
    assert ended.err.endswith("Add -y to agree: Launch the new cluster 'dev' on local?\n")
    assert not list(home.glob("local/*"))


def test_what_stood_above_the_question_is_not_shown_again(command, monkeypatch):
    def reap(env, request, may_end):
        env.warn("A warning.")
        env.say("A plan." if env.check_mode else "A deed.")
        env.say("A remark.")
        return [{}]

    monkeypatch.setattr(reaping, "reap", reap)
    monkeypatch.setattr(Run, "confirm", lambda run, question, by_default: run.say(question))
    assert command("reap").lines == ["A plan.", "A remark.", "Go ahead?", "A deed.", "Warning: A warning."]


def test_a_bug_shows_no_source_unless_asked(command, monkeypatch):
    monkeypatch.setattr(overview, "status", lambda env, request: 1 / 0)
    assert command("status").lines == [
        "Error: Skylaunch has a bug: ZeroDivisionError: division by zero. Run it with SKYLAUNCH_DEBUG=1, and report it."
    ]
    monkeypatch.setenv("SKYLAUNCH_DEBUG", "1")
    assert "test_errors.py" in command("status").err


@pytest.mark.parametrize(
    ("engines", "commands"),
    [
        ("add -e sky_owner=bob to act on it.", "add --owner bob to act on it."),
        ("Add -e sky_down=true, or set sky_down=false.", "Add --down, or set --no-down."),
        ("sky_setup=always runs it. Say which with sky_infra.", "--setup=always runs it. Say which with --infra."),
        ("Make it with pool_apply. jobs_queue lists them.", "Make it with `jobs pool apply`. `jobs queue` lists them."),
        ("The check playbook says how.", "`skylaunch check` says how."),
        ("""as in -e '{"sky_envs": {"A": "VALUE"}}'.""", "as in --env A=VALUE."),
        *(
            (text, text)
            for text in (
                "no cluster named 'sky_down' in ~/sky_workdir/sky_infra, sky_task.yaml or jobs_queue.py",
                "ID  NAME\n1   sky_down",
                "sky_of_my_own",
            )
        ),
    ],
)
def test_variables_become_flags_and_the_users_text_stays(engines, commands):
    assert for_the_command(engines) == commands


def test_a_sweeps_exit_status():
    def of(*statuses):
        return exit_status.of_failed_jobs({"jobs": [{"status": status} for status in statuses]})

    assert [of("SUCCEEDED", "CANCELLED"), of("CANCELLED", "FAILED_SETUP"), of("FAILED_NO_RESOURCE")] == [103, 100, 100]


def test_the_python_api_refuses_as_the_command_does(home):
    with pytest.raises(skylaunch.InputError, match="no cluster named 'nosuch'") as refusal:
        skylaunch.exec("nosuch", run="true")
    assert refusal.value.result.cluster.status == "ABSENT"
    with pytest.raises(TypeError, match="Did you mean 'gpus'"):
        skylaunch.launch(gpu="A100")
    for widened in (skylaunch.down, lambda: skylaunch.down(""), lambda: skylaunch.cancel(None), skylaunch.jobs.cancel):
        with pytest.raises(skylaunch.InputError, match=r"^Give|is empty"):
            widened()
    plan = skylaunch.launch({"run": "true"}, infra="local", dryrun=True)
    assert (plan.job, plan.details["plan"]["chosen"]["infra"]) == (None, "local")
    assert skylaunch.status() == []


@pytest.mark.parametrize("verb", ["launch", "jobs launch"])
def test_the_plan_warns_of_an_idle_gpu_rule_without_gpus(command, verb):
    words = (*verb.split(), "--infra", "local", "--idle-gpu-minutes", "5", "--dryrun", "true")
    ended = command(*words)
    assert (ended.status, ended.err.count("which asks for no GPU")) == (0, 1)
    assert "asks for no GPU" not in command(*words, "--gpus", "H100:1").err


def test_a_warning_that_comes_twice_is_shown_once(command, monkeypatch):
    monkeypatch.setattr(reaping, "reap", lambda env, request, may_end: [env.warn("A warning.") for _turn in range(2)])
    assert command("reap", "-y").err == "Warning: A warning.\n"
