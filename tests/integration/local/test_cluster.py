"""One two-node cluster, driven through the playbooks."""

import json
import os
import re
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.watching import eventually, files_holding, kill, kill_node, processes_of

TASK = """\
name: pair
num_nodes: 2
workdir: project
envs:
  BRACES: "{{ not_a_template }}"
  VERSION: 3.10
setup: echo set up >> ~/setups
run: |
  ARR=(a b c)
  python report.py "${#ARR[@]}" '{{ 6 * 7 }}'
"""
REPORT = """\
import json, os, sys
seen = {"argv": sys.argv[1:], "setups": open(os.path.expanduser("~/setups")).read(), "cwd": os.getcwd()}
print("seen", json.dumps({**seen, **os.environ}))
"""


def reports(run):
    found = dict(re.findall(r"^\[rank (\d)\] seen (.*)$", run.output, re.MULTILINE))
    return [json.loads(found[rank]) for rank in sorted(found)]


@pytest.fixture(scope="module")
def pair(module_controller):
    controller = module_controller
    (controller.folder / "project").mkdir()
    (controller.folder / "project" / "report.py").write_text(REPORT)
    (controller.folder / "task.yaml").write_text(TASK)
    controller.variables = {"sky_cluster": "pair"}
    controller.launch = lambda *flags, **more: controller.run(
        "launch", *flags, **{"sky_task": "task.yaml", "sky_infra": "local", **more}
    )
    controller.first = controller.launch()
    yield controller
    gone = controller.run("down")
    assert gone.result["cluster"]["status"] == "ABSENT"
    assert not list(controller.home.glob("local/*")) + list(controller.home.glob("clusters/*"))
    assert Path(controller.first.result["job"]["log_file"]).exists()
    assert not controller.run("down").changed_tasks


def node_folder(controller, slot):
    [folder] = controller.home.glob(f"local/sky-pair-*/node-{slot}")
    return folder


def test_each_rank_sees_the_documented_variables_and_text_stays_text(pair):
    ips = [node["internal_ip"] for node in pair.first.result["cluster"]["nodes"]]
    assert len(reports(pair.first)) == 2
    for rank, seen in enumerate(reports(pair.first)):
        assert seen["SKYPILOT_NODE_RANK"] == str(rank)
        assert (seen["SKYPILOT_NUM_NODES"], seen["SKYPILOT_NUM_GPUS_PER_NODE"]) == ("2", "0")
        assert seen["SKYPILOT_NODE_IPS"].split("\n") == ips
        assert seen["SKYPILOT_INTERNAL_JOB_ID"] == "1"
        assert json.loads(seen["SKYPILOT_CLUSTER_INFO"])["cluster_name"] == "pair"
        assert (seen["BRACES"], seen["VERSION"], seen["argv"]) == ("{{ not_a_template }}", "3.10", ["3", "{{ 6 * 7 }}"])
        assert seen["cwd"] == f"{seen['HOME']}/sky_workdir"
        assert not [name for name in seen if name.startswith(("RAY_", "VIRTUAL_ENV", "ANSIBLE_"))]
    assert "WARNING" not in pair.first.output
    assert pair.first.result["job"]["exit_codes"] == [0, 0]
    assert pair.first.result["cluster"]["skylet"].startswith("unix:/")


def test_a_second_launch_changes_only_the_job_and_skips_setup(pair):
    again = pair.launch()
    assert again.changed_tasks == ["skylaunch.cluster.job : Run the job"]
    assert [seen["setups"] for seen in reports(again)] == ["set up\n"] * 2


def test_a_failed_rank_fails_the_play_with_its_code_and_last_lines(pair):
    script = 'if [ "$SKYPILOT_NODE_RANK" = 1 ]; then sleep 1; echo out of cheese; exit 7; fi'
    failed = pair.run("exec", sky_run=script, fails=True)
    assert (failed.result["job"]["status"], failed.result["job"]["exit_codes"]) == ("FAILED", [0, 7])
    assert re.search(r"(?i)rank 1.*\b7\b[\s\S]*out of cheese", failed.result["error"])
    again = pair.run("logs", fails=True)
    assert "[rank 1] out of cheese" in again.output


def test_fault_12_other_resources_are_refused_and_nothing_is_deleted(pair):
    refused = pair.launch(sky_task={"run": "true"}, sky_down=True, fails=True)  # a size that is stated would resize it
    assert "the task asks for 1, the cluster has 2" in refused.result["error"]
    [cluster] = pair.run("status").result["clusters"]
    assert (cluster["status"], len(cluster["nodes"]), cluster["owner"]) == ("UP", 2, "tester")


def test_fault_13_another_owners_cluster_is_reported_and_not_touched(pair):
    assert "sky_owner=tester" in pair.run("queue", sky_owner="bo", fails=True).result["error"]
    missed = pair.run("down", sky_owner="bo")
    assert not missed.changed_tasks
    assert processes_of(node_folder(pair, 0))


def test_fault_25_output_is_live_and_cancel_leaves_no_process(pair):
    following = pair.start("exec", sky_run="setsid sleep 987601 & echo begun; sleep 987601")
    eventually(lambda: pair.output_so_far(following).count("] begun\n") == 2, "both ranks' first line")
    assert pair.run("queue").result["jobs"][0]["status"] == "RUNNING"
    assert pair.run("cancel").result["job"]["status"] == "CANCELLED"
    assert pair.finish(following, fails=True).result["job"]["status"] == "CANCELLED"
    assert not [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "987601"]]
    assert not pair.run("cancel").changed_tasks


def test_fault_22_the_log_resumes_whole_after_its_stream_drops(pair):
    gate = pair.folder / "gate"
    script = f'seq 1 300; while [ ! -e "{gate}" ]; do sleep 0.1; done; seq 301 600'
    following = pair.start("exec", sky_run=script, sky_num_nodes=1)
    eventually(lambda: "[rank 0] 300\n" in pair.output_so_far(following), "the first half")
    head = processes_of(node_folder(pair, 0))
    kill(each for each in head if {"agent.main", "skylaunch.skylet.daemon"} & set(each.cmdline()))
    gate.touch()
    done = pair.finish(following)
    expected = [str(number) for number in range(1, 601)]
    assert re.findall(r"^\[rank 0\] (\d+)$", done.output, re.MULTILINE) == expected
    assert re.findall(r"\] (\d+)$", Path(done.result["job"]["log_file"]).read_text(), re.MULTILINE) == expected


def test_fault_28_no_secret_shows_anywhere(pair):
    secret, token = "s3cret-from-the-environment", "t0ken-under-envs"
    pair.env["MY_SECRET"] = secret
    (pair.folder / "leaky.yaml").write_text(
        f"num_nodes: 2\nenvs: {{HF_TOKEN: {token}}}\nsecrets: {{MY_SECRET: null}}\n"
        'run: echo "$MY_SECRET $HF_TOKEN ${#MY_SECRET}"; '
        'cat /proc/[0-9]*/cmdline 2>&- | grep -cF -f <(echo "$MY_SECRET"); exit 3\n'
    )
    try:
        run = pair.launch("-vvvv", sky_task="leaky.yaml", fails=True)
    finally:
        del pair.env["MY_SECRET"]
    assert re.search(rf"^\[rank \d\] \S+ \S+ {len(secret)}$", run.output, re.MULTILINE)
    assert re.search(r"^\[rank \d\] 0$", run.output, re.MULTILINE)
    assert files_holding(secret, pair.folder) == []
    assert files_holding(token, pair.folder) == [pair.folder / "leaky.yaml"]


def test_fault_21_a_setup_that_was_cut_off_runs_again(pair):
    gate = pair.folder / "setup-gate"
    task = {"num_nodes": 2, "setup": f'echo setting up; [ -e "{gate}" ] || sleep 600', "run": "true"}
    cut = pair.start("launch", sky_task=task)
    eventually(lambda: pair.output_so_far(cut).count("] setting up\n") == 2, "setup to begin")
    os.killpg(cut.pid, signal.SIGKILL)
    cut.wait()
    pair.run("cancel")
    gate.touch()
    assert pair.run("launch", sky_task=task).output.count("] setting up\n") == 2


def test_fault_23_a_dead_worker_fails_the_job_and_launch_repairs_it(pair):
    following = pair.start("exec", sky_run="echo begun; sleep 600")
    eventually(lambda: pair.output_so_far(following).count("] begun\n") == 2, "both ranks")
    kill_node(node_folder(pair, 1))
    assert pair.finish(following, fails=True).result["job"]["reason"] == "node_lost"
    assert len(reports(pair.launch())) == 2


def test_fault_09_the_idle_rule_waits_for_the_job_then_stops_and_start_brings_the_files_back(pair):
    gate = pair.folder / "idle-gate"
    pair.run("exec", sky_run=f'while [ ! -e "{gate}" ]; do sleep 0.1; done; echo kept > mark', sky_detach=True)
    assert pair.run("autostop", sky_idle_minutes="0").changed_tasks
    assert not pair.run("autostop", sky_idle_minutes="0").changed_tasks
    assert pair.run("queue").result["jobs"][0]["status"] == "RUNNING"
    gate.touch()
    eventually(lambda: not processes_of(pair.home / "local"), "the cluster to stop itself")
    assert pair.run("status").result["cluster"]["status"] == "STOPPED"
    assert "Run start first" in pair.run("exec", sky_run="true", fails=True).result["error"]
    assert not pair.run("stop").changed_tasks

    assert pair.run("start", sky_idle_minutes=-1).result["cluster"]["status"] == "UP"
    assert pair.run("exec", sky_run="cat mark").output.count("] kept\n") == 2
    pair.run("download", sky_paths="mark", sky_dest="results")
    assert [path.read_text() for path in (pair.folder / "results").rglob("mark")] == ["kept\n"] * 2
