"""Pipes that close, disks that fill, impatient fingers, and names that look like our own words."""

import json
import os
import signal
import subprocess
import sys

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import overview
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.interruption import SERVED, Farewell
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request

import skylaunch
from skylaunch import head_start
from skylaunch.command import exit_status
from skylaunch.command.wording import for_the_command
from tests.support.command import PROGRAM, Terminal

FULL = "Error: Can't write to standard output: No space left on device. Send it elsewhere.\n"
SCENE = """
import sys, time
from skylaunch.command.run import Run

run = Run(False, (), False, False, False)

def work():
    {}

sys.exit(run.to_its_end(work))
"""


def scene(*lines):
    return [sys.executable, "-c", SCENE.format("\n    ".join(lines))]


@pytest.mark.parametrize("words", ["--help", "status --json"])
def test_output_to_a_full_disk_is_one_error(home, words):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*PROGRAM, *words.split()], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr.removeprefix("No clusters. Asked: local.\n")) == (1, FULL)


def test_a_line_that_nobody_reads_cuts_no_work_short_but_a_job_is_followed_no_further(home):
    argv = scene(
        "run.say('Deleted one.'); run.reporter.warn('Slow.'); open('finished', 'w').close()",
        "run.reporter.output(b'line'); open('followed', 'w').close()",
    )
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as unread:
        assert subprocess.run(argv, stdout=unread, stderr=unread, check=False).returncode == 141
    assert (os.path.exists("finished"), os.path.exists("followed")) == (True, False)


def test_closed_streams_are_no_failure(home):
    assert subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *PROGRAM, "status"], check=False).returncode == 0


def test_an_enter_before_the_question_is_no_yes(home, tmp_path):
    waits = "while not __import__('os').path.exists('planned'): time.sleep(0.05)"
    with Terminal(scene("run.say('Planning')", waits, "run.confirm('Rent?', True)"), tmp_path, os.environ) as terminal:
        terminal.expect("Planning\r\n")
        terminal.type("\n")
        terminal.expect("Planning\r\n\r\n")
        (tmp_path / "planned").touch()
        terminal.expect("Rent? [Y/n] ")
        terminal.type("n\n")
        assert terminal.wait() == 1


def test_ctrl_c_in_a_deletion_is_heard_though_it_ends_the_reader_of_the_pipe(home, tmp_path):
    argv = scene("with run.ending('Reaping'): run.say('begun'); time.sleep(600)")
    piped = ["bash", "-c", 'trap : INT; "$@" 2>&1 | (read line; echo $line; exec sleep 600); exit $PIPESTATUS', "bash"]
    with Terminal([*piped, *argv], tmp_path, os.environ) as terminal:
        terminal.expect("begun")
        terminal.type("\x03")
        terminal.expect("Interrupted. What was being ended is not confirmed gone, and may go on billing.", 120)
        assert terminal.wait() == 128 + signal.SIGINT


def test_ctrl_c_leaves_a_half_built_cluster_as_init_in_the_result(home):
    argv = scene(
        "import signal; from skylaunch.command.run import HALF_BUILT, Part",
        "run.as_json, request = True, run.request(cluster='dev')",
        "run.reported.append(Part('cluster', {'key': request.cluster.key, 'status': 'UP'}))",
        "run.leaves_going(request, HALF_BUILT); signal.raise_signal(signal.SIGTERM)",
    )
    result = json.loads(subprocess.run(argv, capture_output=True, check=False).stdout)
    assert (result["cluster"]["status"], result["error"]) == ("INIT", "Interrupted.")


def test_ctrl_c_names_the_command_that_ends_a_service(home):
    request = Request({"service": "web", "controller": "aws"}, os.environ)
    assert Farewell.for_command(request, SERVED).in_words().endswith("skylaunch serve down --controller-infra aws web")
    assert Farewell.of(request, SERVED, ()).in_words().endswith("serve_down -e sky_controller=aws -e sky_service=web")


def test_a_wrong_command_line_is_json_too_and_shows_no_password(command):
    ended = command("logs", "--json", "dev", "1", "https://ada:hunter2@example.com/x")
    assert (ended.status, ended.err) == (2, f"Error: {ended.json['error']}\n")
    assert "ada:********@example.com" in ended.err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["launch", "-y", "-c", "dev", "bash", "-c", "ls"], "-c is given twice"),
        (["metrics", ""], "CLUSTER is empty"),
        (["cost-report", ""], "NAME is empty"),
    ],
)
def test_a_slip_picks_no_other_cluster(command, words, said):
    ended = command(*words)
    assert (ended.status, said in ended.err) == (2, True), ended


@pytest.mark.parametrize("everything", [None, "", "false"])
@pytest.mark.parametrize("operation", ["down", "stop", "autostop"])
def test_only_true_means_all_to_the_python_api(home, operation, everything):
    with pytest.raises(skylaunch.InputError, match="Give the clusters' names or all=True"):
        getattr(skylaunch, operation)(all=everything)


def test_a_home_that_is_no_folder_gets_its_cure(command, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SKYLAUNCH_HOME", str(tmp_path / "file"))
    assert command("launch", "-y", "--infra", "local").err.endswith("with room, or set SKYLAUNCH_HOME.\n")
    with pytest.raises(skylaunch.SkyError, match="or set SKYLAUNCH_HOME"):
        skylaunch.launch(infra="local")
    monkeypatch.setenv("SKYLAUNCH_HOME", "~no-such-user/home")
    assert command("status").err.startswith("Error: Can't find the folder ~no-such-user/home. Set SKYLAUNCH_HOME")


def test_a_damaged_head_start_is_passed_over(command, home):
    agent = {"for_jobs": True, "socket": None, "variables": None, "command": []}
    (file := home / "clusters" / "key" / head_start.FILE).parent.mkdir(parents=True)
    file.write_text(json.dumps({"format": head_start.FORMAT, "name": "dev", "task": None, "agents": [agent]}))
    head_start.begin(["exec", "dev", "true"])
    assert head_start.take([], None) is None


@pytest.mark.parametrize(
    "text",
    [
        "Job 1 (sky_task) succeeded. Its log: skylaunch logs cost_report 1\nDelete: skylaunch down sky_cluster",
        "Asked: local. Clusters there: cost_report, sky_job (of ada).",
        "It has no job named 'a'. The latest names are: sky_run, jobs_queue.",
        "Job 1 ended as FAILED.\nIts last lines:\nsky_infra with -i\njobs_queue\nThe whole log is in /a",
    ],
)
def test_the_users_names_and_output_are_not_reworded(text):
    assert for_the_command(f"Set sky_infra. {text}\nRun jobs_queue.") == f"Set --infra. {text}\nRun `jobs queue`."


def test_nor_is_the_cluster_in_hand(command, monkeypatch):
    monkeypatch.setattr(overview, "status", lambda env, request: env.say("Cluster cost_report: sky_infra") or [{}])
    assert command("status", "cost_report").out == "Cluster cost_report: --infra\n"


def test_no_job_of_that_name_has_the_status_of_no_job_of_that_id():
    assert exit_status.of_error("The cluster 'dev' has no job named 'train'. queue lists the ids.") == 102
