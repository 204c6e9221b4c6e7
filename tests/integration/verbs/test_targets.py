"""A verb that stops or deletes touches only what was named."""

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import locate
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError

from tests.fakes.aws.cloud import FakeAws
from tests.integration.verbs.plays import begin, instances, local_names, play, task, with_only


def test_fault_31_an_empty_name_or_id_is_an_error_and_no_default_takes_its_place(controller):
    empty = {
        "name": instances(name="{{ old }}", state="absent"),
        "spaces": instances(cluster="  ", state="stopped"),
        "null": instances(name=None, state="absent"),
        "owner": instances(name="prod", owner="", state="absent"),
        "place": instances(name="prod", infra="", state="absent"),
        "variable": instances({"vars": {"sky_cluster": ""}}, state="absent"),
        "autostop": task("sky_autostop", name="", down=True),
        "run": task("sky_job", name="", run="true"),
        "reap": task("sky_reap", name=""),
        "job": task("sky_cancel", job=""),
        "job variable": task("sky_cancel", {"vars": {"sky_job": ""}}),
        "no ids": task("sky_cancel", job=[]),
        "managed job": task("sky_managed_cancel", job=" "),
        "pool": task("sky_pool", pool="", state="absent"),
    }
    printed = play(
        controller,
        {
            "make": instances({"loop": ["prod", "sky"]}, name="{{ item }}", infra="local"),
            **empty,
            "list": instances(name=["prod", "sky"], state="absent"),
            "pattern": instances({"loop": ["*", "prod,sky", "pro"]}, name="{{ item }}", state="absent"),
        },
        vars={"sky_cluster": "prod", "old": ""},
    )
    assert "the name is empty" in printed["name"]
    assert [name for name in empty if printed[name].outcome != "failed" or "is empty" not in printed[name]] == []
    assert (printed["list"].outcome, printed["pattern"].outcome) == ("failed", "ok")
    assert local_names(controller) == ["prod", "sky"]


def test_fault_31_sky_infra_narrows_down_and_stop_but_a_task_files_infra_does_not(clouds):
    def at(infra, **options):
        return instances({"vars": {"sky_infra": infra}}, **options)

    apart = {"environment": {"SKYLAUNCH_HOME": str(clouds.folder / "apart")}}
    controller = with_only(clouds, clouds.gcp)
    with_only(clouds, name="controller").run(
        [{"hosts": "localhost", "gather_facts": False, "tasks": [at("local", name="sky")]}]
    )
    (controller.home / "clusters").rename(clouds.folder / "forgotten")
    (controller.home / "local").rename(clouds.folder / "hidden")
    wrong = {
        "provider": at("local", state="absent"),
        "region": at("gcp/us-east1", state="absent"),
        "zone": at("gcp/*/us-central1-b", state="absent"),
        "stop": at("gcp/us-east1", state="stopped"),
        "cancel": task("sky_cancel", infra="local"),
        "autostop": task("sky_autostop", infra="local", down=True),
        "empty home": instances(apart, infra="gcp/us-east1", state="absent"),
    }
    printed = play(
        controller,
        {
            "make": at("gcp", cpus=2),
            **wrong,
            "twin": {
                "ansible.builtin.command": {"argv": ["mv", "-T", f"{clouds.folder}/hidden", f"{controller.home}/local"]}
            },
            "stop twin": at("local", state="stopped"),
            "delete twin": at("local", state="absent"),
        },
    )
    for name in wrong:
        assert printed[name].outcome == "failed", printed[name]
        assert "is on gcp/us-central1/us-central1-a" in printed[name]
    assert "Stopped the cluster 'sky' on local" in printed["stop twin"]
    assert "on gcp/us-central1/us-central1-a is left as it is" in printed["delete twin"]
    assert local_names(controller) == []
    assert [node.status for node in clouds.gcp.instances()] == ["RUNNING"]

    output = controller.run("down", sky_task={"resources": {"infra": "local"}}).output
    assert "Deleted the cluster 'sky' on gcp/us-central1/us-central1-a: 1 machine(s)." in output
    assert not clouds.gcp.left()


def test_fault_31_of_twins_in_two_regions_only_the_named_one_goes(clouds):
    def only_in(region):
        return instances(infra=f"aws/{region}", cpus=2, config={"aws": {"regions": [region]}})

    play(with_only(clouds, clouds.aws, name="west"), {"make": only_in("us-east-2")})
    printed = play(
        with_only(clouds, clouds.aws),
        {
            "make": only_in("us-east-1"),
            "which": instances({"environment": {"SKYLAUNCH_HOME": str(clouds.folder / "empty")}}, state="stopped"),
            "down": instances(infra="aws/us-east-2", state="absent"),
        },
    )
    assert "Say which with sky_infra" in printed["which"]
    assert (printed["make"].outcome, printed["down"].outcome) == ("changed", "changed")
    assert [instance.region for instance in clouds.aws.instances()] == ["us-east-1"]


def test_a_launch_does_not_take_an_older_twin_in_another_region_for_the_winner_of_a_race(clouds, monkeypatch):
    for region in ("us-east-1", "us-east-2"):
        clouds.caller(region, infra=f"aws/{region}", config={"aws": {"regions": [region]}}).ensure_machines()
    monkeypatch.setattr(locate, "_RACE_SECONDS", 0, raising=False)
    with pytest.raises(InputError, match="Say which with sky_infra"):
        clouds.caller("empty").ensure_machines()
    assert len(clouds.aws.instances()) == 2


def test_fault_32_a_tasks_environment_outranks_the_shells_keys_and_the_remembered_profile(clouds):
    with FakeAws() as other:
        controller = with_only(clouds, clouds.aws)
        del controller.env["AWS_ENDPOINT_URL"]
        keys = "aws_access_key_id = {AWS_ACCESS_KEY_ID}\naws_secret_access_key = x\nendpoint_url = {AWS_ENDPOINT_URL}\n"
        profiles = {"default": clouds.aws, "profile own": clouds.aws, "profile other": other}
        controller.env["AWS_CONFIG_FILE"] = str(config := clouds.folder / "aws-config")
        config.write_text("".join(f"[{name}]\n{keys.format(**fake.environment)}" for name, fake in profiles.items()))
        play(controller, {"make": instances(name="train", cpus=2, config={"aws": {"profile": "own"}})})

        controller.env["AWS_ACCESS_KEY_ID"] = "AKIAONLYTHESHELLS000"  # which the other account refuses
        clouds.aws.calls.clear()
        elsewhere = {
            "environment": {"SKYLAUNCH_HOME": "{{ item }}"},
            "loop": [f"{clouds.folder}/a", f"{clouds.folder}/b"],
        }
        printed = play(
            controller,
            {
                "down": instances(name="train", state="absent"),
                "check": task("sky_provider_info", providers="aws"),
                "homes": instances(elsewhere, name="here", infra="local"),
            },
            environment={"AWS_PROFILE": "other"},
        )
        assert printed["down"].outcome == "ok", printed["down"]
        assert (len(clouds.aws.instances()), clouds.aws.calls) == (1, [])
        assert f"aws: enabled, as arn:aws:iam::{other.id}" in printed["check"]
        assert [len(list((clouds.folder / home).glob("local/*/0.json"))) for home in "ab"] == [1, 1]
        # Only the remembered profile can still reach it.
        controller.run("down", sky_cluster="train")
        assert not clouds.aws.left()


def test_fault_33_clusters_in_one_play_never_mix(controller):
    sized = {"loop": [["alpha", 1], ["beta", 2]]}
    printed = play(
        controller,
        {
            "begin": begin("launch"),
            "loop": instances(sized, name="{{ item.0 }}", num_nodes="{{ item.1 }}"),
            "other size": instances(name="beta", task={"run": "true"}),
            "plan": task("sky_plan", name="gamma"),
            "between": task("sky_plan", name="delta", num_nodes=1),
            "planned": instances(name="gamma"),
            "stop": instances(name="alpha", state="stopped"),
            "delete": instances(name="beta", state="absent"),
            "again": instances(name="beta", num_nodes=3),
            "status": task("sky_cluster_info"),
        },
        vars={"sky_infra": "local", "sky_run": "true"},
    )
    assert "exists, with other resources" in printed["other size"]
    assert "the task asks for 1, the cluster has 2" in printed["other size"]
    assert local_names(controller) == ["alpha", "beta", "gamma"]
    for row in ("alpha tester STOPPED local 1x", "beta tester UP local 3x", "gamma tester INIT local 1x"):
        assert row in printed["status"]


def test_fault_34_a_default_name_does_not_hand_one_projects_cluster_to_another(controller):
    for project in ("one", "two"):
        (controller.folder / project).mkdir()
        (controller.folder / project / "task.yaml").write_text("run: 'true'\nresources: {infra: local}\n")
    printed = play(
        controller,
        {
            "make": instances(task="one/task.yaml"),
            "same": task("sky_plan", task="two/../one/task.yaml", down=True),
            "named": task("sky_plan", task="two/task.yaml", name="task", down=True),
            "other": task("sky_plan", task="two/task.yaml"),
            "forget": {"ansible.builtin.file": {"path": f"{controller.home}/clusters", "state": "absent"}},
            "exec": task("sky_job", task="two/task.yaml", down=True),
            "stop": instances(task="two/task.yaml", state="stopped"),
            "down": instances(task="two/task.yaml", state="absent"),
        },
    )
    for name in ("same", "named"):
        assert (printed[name].outcome, "WARNING" in printed[name]) == ("ok", False)
    assert printed["other"].outcome == "ok"
    assert f"launched from another folder ({controller.folder}/one)" in printed["other"]
    for name in ("exec", "stop", "down"):
        assert (printed[name].outcome, "from another folder" in printed[name]) == ("failed", True), name
    refusal = controller.run("launch", sky_task="two/task.yaml", sky_down=True, fails=True).result["error"]
    assert "sky_down would delete it, so nothing was changed" in refusal
    assert local_names(controller) == ["task"]
