"""The modules as an Ansible user writes them, with no `sky_*` variable but the price list."""

import json
import subprocess

import yaml

from tests.integration.verbs.plays import instances, play, task
from tests.support import price_lists
from tests.support.ansible import BIN, Controller
from tests.support.clouds import both_clouds

TRAIN = {
    "infra": "aws/us-east-1",
    "instance_type": "g6.xlarge",
    "num_nodes": 2,
    "disk_size": 500,
    "ports": [8080],
    "labels": {"team": "vision"},
    "idle_minutes": 60,
}


def test_sky_instances_declares_clusters_in_a_loop_under_check_for_real_and_again(tmp_path):
    with both_clouds(tmp_path) as clouds:
        size = {
            "InstanceType": "g6.xlarge",
            "vCPUs": 4,
            "MemoryGiB": 16,
            "AcceleratorName": "L4",
            "AcceleratorCount": 1,
        }
        row = {**size, "Region": "us-east-1", "AvailabilityZone": "use1-az1", "Price": 0.8}
        price_lists.write_rows(clouds.variables["sky_catalog_dir"], "aws", [row])
        keys = {name: value for name, value in clouds.aws.environment.items() if "KEY" in name}
        profile = "".join(f"{name.lower()} = {value}\n" for name, value in keys.items())
        shell = {name: value for name, value in clouds.aws.environment.items() if name not in keys}
        (tmp_path / "credentials").write_text(f"[research]\n{profile}")
        shell["AWS_SHARED_CREDENTIALS_FILE"] = str(tmp_path / "credentials")
        controller = Controller(tmp_path / "controller", shell, clouds.variables)
        keywords = {"loop": ["train", "eval"], "environment": {"AWS_PROFILE": "research"}, "register": "made"}
        declared = instances(keywords, name="{{ item }}", **TRAIN)
        tasks = {
            "check": {**declared, "check_mode": True},
            "nothing yet": task("sky_cluster_info", {"environment": keywords["environment"]}),
            "real": declared,
            "end": {"ansible.builtin.assert": {"that": "made.results[0].cluster.watchdog_ends_at is string"}},
            "again": declared,
            "network": task("sky_network", {"environment": keywords["environment"]}, name="train", state="absent"),
            "both": instances({"environment": keywords["environment"]}, name="x", infra="aws", region="us-east-1"),
        }

        printed = play(controller, tasks, "--diff")

        outcomes = {name: printed[name].outcome for name in ("check", "real", "end", "again", "network", "both")}
        assert list(outcomes.values()) == ["changed", "changed", "ok", "ok", "failed", "failed"], printed
        assert "+ 2 machine(s) on aws/us-east-1" in printed["check"] and "No clusters" in printed["nothing yet"]
        assert "The watchdog stops these machines at" in printed["real"]
        assert "still has 2 machine(s)" in printed["network"] and "can't be used with `infra`" in printed["both"]
        made = clouds.aws.instances()
        assert len(made) == 4
        for instance in made:
            assert (instance.request["InstanceType"], instance.tags["team"]) == ("g6.xlarge", "vision")
            assert instance.request["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] == 500


def test_a_network_is_made_and_removed_alone_through_the_action_group(tmp_path):
    with both_clouds(tmp_path) as clouds:
        present, absent = task("sky_network", cpus=2), task("sky_network", state="absent")
        defaults = {"group/skylaunch.cluster.sky": {"name": "net", "infra": "aws/us-east-1"}}
        tasks = {"make": present, "made": present, "remove": absent, "removed": absent}
        printed = play(clouds.controller(), tasks, module_defaults=defaults)
        assert [printed[name].outcome for name in tasks] == ["changed", "ok", "changed", "ok"], printed
        assert not clouds.aws.left()


def test_a_cluster_grows_and_shrinks_and_its_jobs_see_that(tmp_path):
    controller = Controller(tmp_path, variables={"sky_cluster": "elastic", "sky_infra": "local"})
    counting = 'echo "one of $SKYPILOT_NUM_NODES"'

    def launched(count):
        run = controller.run("launch", sky_num_nodes=count, sky_run=counting)
        assert run.output.count(f"] one of {count}") == len(run.result["cluster"]["nodes"]) == count
        return [node["id"] for node in run.result["cluster"]["nodes"]]

    try:
        first, grown = launched(1), launched(3)
        assert grown[:1] == first
        shrink = instances(num_nodes=2)
        tasks = {
            "by default": instances(task={"run": "true"}),
            "busy": task("sky_job", run="sleep 600", detach=True),
            "refused": shrink,
            "cancel": task("sky_cancel"),
            "check": {**shrink, "check_mode": True},
            "shrink": shrink,
            "again": shrink,
            "job": task("sky_job", {"register": "job"}, run=counting),
            "output": {"ansible.builtin.assert": {"that": ["job.rc == 0", "job.stdout_lines | length == 2"]}},
            "failing": task("sky_job", {"register": "failing", "no_log": True}, run="echo private words; exit 3"),
            "status": {"ansible.builtin.assert": {"that": ["failing.rc == 3", "'private words' in failing.stdout"]}},
        }
        printed = play(controller, tasks)
        assert "the task asks for 1, the cluster has 3" in printed["by default"]
        assert "can't shrink to 2 node(s), as job 3 may use the others" in printed["refused"]
        expected = {"check": "changed", "shrink": "changed", "again": "ok", "output": "ok", "status": "ok"}
        assert {name: printed[name].outcome for name in expected} == expected, printed
        assert printed["job"].count("] one of 2") == 2 and "private words" not in printed["failing"]
        (cluster,) = controller.run("status").result["clusters"]
        assert (cluster["status"], [node["id"] for node in cluster["nodes"]]) == ("UP", grown[:2])
    finally:
        controller.run("down")


def test_an_import_finds_its_task_beside_the_playbook_and_obeys_tags(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "train.yaml").write_text("name: beside\nrun: echo hi\n")
    plays = [
        {"import_playbook": "skylaunch.cluster.launch", "vars": {"sky_task": path, "sky_infra": "local"}}
        for path in ("train.yaml", "{{ playbook_dir }}/train.yaml")
    ]
    (project / "site.yml").write_text(yaml.safe_dump(plays))
    controller = Controller(tmp_path / "elsewhere")

    planned = controller.run(project / "site.yml", "--tags", "sky_plan")
    assert planned.output.count("<- chosen") == 2 and "Bring up the machines" not in planned.output
    assert (planned.result["cluster"]["name"], planned.result["cluster"]["status"]) == ("beside", "ABSENT")
    skipping = controller.run(project / "site.yml", "--check", "--skip-tags", "sky_files")
    assert "Send the files" not in skipping.output and skipping.result["plan"]["chosen"]["infra"] == "local"
    assert "TASK" not in controller.run(project / "site.yml", "--tags", "packages").output


def test_with_a_json_callback_standard_output_is_json(tmp_path):
    (tmp_path / "callbacks").mkdir()
    (tmp_path / "callbacks/json.py").write_text(
        "from ansible.plugins.callback import CallbackBase\n"
        "class CallbackModule(CallbackBase):\n"
        "    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, 'stdout', 'json'\n"
        "    def v2_playbook_on_stats(self, stats):\n"
        "        self._display.display(__import__('json').dumps(stats.ok))\n"
    )
    chosen = {"ANSIBLE_CALLBACK_PLUGINS": str(tmp_path / "callbacks"), "ANSIBLE_STDOUT_CALLBACK": "json"}
    command = [BIN / "ansible-playbook", "skylaunch.cluster.launch", "--check"]
    done = subprocess.run(
        command, env=Controller(tmp_path, chosen).env, stdin=subprocess.DEVNULL, capture_output=True, check=True
    )
    assert json.loads(done.stdout)["localhost"] > 0
    assert b"<- chosen" in done.stderr
