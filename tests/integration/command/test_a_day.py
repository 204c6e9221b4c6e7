"""One `local` cluster, from the question to its end. The tests share it, and run in order."""

import re
import signal
import sys

import pytest

from tests.support.command import at_a_terminal, skylaunch
from tests.support.paths import REPOSITORY
from tests.support.watching import files_holding

TASK = """
resources: {infra: local}
workdir: project
setup: echo setting up
run: cat greeting
"""
SECRET = "s3cr3t-of-the-day"


@pytest.fixture(scope="module")
def user(module_controller):
    (module_controller.folder / "project").mkdir()
    (module_controller.folder / "project" / "greeting").write_text("hello\n")
    (module_controller.folder / "task.yaml").write_text(TASK)
    yield module_controller
    skylaunch(module_controller, "down", "-y", "--all")


@pytest.mark.parametrize(("typed", "status"), [("n\n", 1), ("\x03", -signal.SIGINT)])
def test_the_question_comes_after_the_plan_and_no_creates_nothing(user, typed, status):
    with at_a_terminal(user, "launch", "-c", "dev", "task.yaml") as terminal:
        terminal.expect("Launch the new cluster 'dev' on local? [Y/n] ")
        terminal.type(typed)
        assert terminal.wait() == status
    assert any("local" in line for line in terminal.shown[:2])
    assert terminal.shown[-1] in ("Nothing was changed.", "Interrupted.")
    assert not list(user.home.glob("local/*"))


def test_a_first_launch_shows_each_stage(user):
    with at_a_terminal(user, "launch", "-c", "dev", "task.yaml") as terminal:
        terminal.expect("[Y/n] ")
        terminal.type("\n")
        assert terminal.wait() == 0, terminal.shown
    print(*terminal.shown, sep="\n")
    stages = [found[1] for line in terminal.shown if (found := re.fullmatch(r"✓ (.*) \([\d. min]+ s\)", line))]
    assert (stages[0], stages[-1], len(stages)) == ("Getting the machines", "Starting Ray and the job daemon", 5)
    assert stages[1] == "Reaching the nodes"
    assert re.search(r"[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]\S* Starting Ray and the job daemon \(\d+ s\)", terminal.data.decode())
    assert not re.search("[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]", "".join(terminal.shown))
    assert terminal.shown[-6] == "[rank 0] hello"
    assert terminal.shown[-5].startswith("Cluster dev (new): ")
    assert terminal.shown[-2:] == ["Log in: skylaunch ssh dev", "Delete: skylaunch down dev"]


def test_a_warm_launch_prints_at_most_eight_lines_and_asks_nothing(user):
    ended = skylaunch(user, "launch", "-c", "dev", "task.yaml")
    print(ended.err)
    assert ended.out == "[rank 0] hello\n"
    assert len(ended.err.splitlines()) <= 8
    assert "Cluster dev (reused)" in ended.err
    assert "Job 2 succeeded. Its log: skylaunch logs dev 2" in ended.err
    assert "sky_" not in ended.err


def test_a_failure_is_shown_once_and_ends_with_skypilots_status(user):
    ended = skylaunch(user, "launch", "-c", "dev", "-n", "bad", "echo went $((6 * 7)) wrong; exit 3", status=100)
    print(ended.err)
    assert sum("went 42 wrong" in line for line in ended.lines) == 1
    assert sum(line.startswith("Error: Job 3 ended as FAILED.") for line in ended.lines) == 1
    assert not re.search(r"[{}]|\.py\b", ended.err)
    assert skylaunch(user, "logs", "dev", "bad", "--status", status=100).out == "Job 3: FAILED\n"
    assert len(skylaunch(user, "logs", "dev", "99", status=102).lines) == 1


def test_json_stands_alone_and_no_secret_shows(user):
    flags = ("--env", "A=1", "--env", "MINE", "--secret", "TOKEN", "--json")
    ended = skylaunch(user, "exec", "dev", *flags, "echo $A $MINE $TOKEN", env={"MINE": "a b", "TOKEN": SECRET})
    assert (ended.json["job"]["status"], ended.json["cluster"]["name"]) == ("SUCCEEDED", "dev")
    assert re.search(r"^\[rank 0\] 1 a b \*+$", ended.err, re.MULTILINE), ended.err
    assert files_holding(SECRET, user.home / "logs") == []
    assert skylaunch(user, "status", "--endpoint", "8000", "dev").out.endswith(":8000\n")


def test_a_jobs_bar_redraws_in_place_and_ctrl_c_leaves_the_job(user):
    bar = r"printf '10%%\r'; printf '50%%\r'; until [ -e ~/go ]; do sleep 0.1; done; printf '100%%\ndone\n'; sleep 600"
    with at_a_terminal(user, "exec", "dev", "-n", "bar", bar) as terminal:
        terminal.expect("50%")
        assert terminal.shown == ["[rank 0] 50%"]
        skylaunch(user, "exec", "dev", "touch ~/go")
        terminal.expect("done")
        terminal.type("\x03")
        assert terminal.wait() == -signal.SIGINT
    print(*terminal.shown, sep="\n")
    first, second, farewell, cure = terminal.shown
    assert (first, second, cure) == ("[rank 0] 100%", "[rank 0] done", "  skylaunch down dev")
    assert farewell.startswith("Interrupted. The cluster 'dev' on local goes on running. A job that was queued goes on")
    [job] = skylaunch(user, "queue", "-s", "--json").json["jobs"]
    assert (job["cluster"], job["name"], job["status"]) == ("dev", "bar", "RUNNING")
    assert skylaunch(user, "cancel", "dev", "bar").out == f"Cancelled job {job['id']} of the cluster 'dev'.\n"
    assert "done" in skylaunch(user, "logs", "dev", "bar", status=103).out


API = """
import pathlib, skylaunch

ran = skylaunch.exec("dev", run="echo $A | tee made", envs={"A": 7}, job_name="api")
assert (ran.job.status, ran.job.exit_codes, ran.job.log_file.read_text()) == ("SUCCEEDED", (0,), "[rank 0] 7\\n")
assert [path.read_text() for path in skylaunch.download("dev", "made", dest=pathlib.Path("got"))] == ["7\\n"]
try:
    skylaunch.launch({"run": "exit 4"}, "dev", infra="local")
except skylaunch.JobFailedError as error:
    print(error.result.job.exit_codes)
assert skylaunch.logs("dev", "api", quiet=True).id == skylaunch.queue("dev")[1].id == ran.job.id
skylaunch.autostop("dev", idle_minutes=60)
assert [(each.name, each.status) for each in skylaunch.stop("d*")] == [("dev", "STOPPED")]
"""


def test_the_python_api(user):
    assert skylaunch(user, "-c", API, program=[sys.executable]).lines == ["[rank 0] 7", "(4,)"]


def test_down_shows_what_it_would_delete_and_asks(user):
    assert "Add -y" in skylaunch(user, "down", "dev", status=1).err
    for typed, status in (("\n", 1), ("y\n", 0)):
        assert list(user.home.glob("local/*"))
        with at_a_terminal(user, "down", "d*") as terminal:
            terminal.expect("Delete 'dev'? [y/N] ")
            assert terminal.shown[0] == "Would delete the cluster 'dev' on local: 1 machine(s)."
            terminal.type(typed)
            assert terminal.wait() == status
    assert terminal.shown[-1] == "Deleted the cluster 'dev' on local: 1 machine(s)."
    assert not list(user.home.glob("local/*"))


@pytest.mark.long
def test_a_managed_sweep_and_a_pool(controller):
    sweep = ("jobs", "launch", "--infra", "local", "--num-jobs", "2", "echo at $SKYPILOT_JOB_RANK; exit 1")
    try:
        with at_a_terminal(controller, *sweep) as terminal:
            terminal.expect("Launch 2 managed jobs? [Y/n] ")
            terminal.type("y\n")
            assert terminal.wait(500) == 100
        print(*terminal.shown, sep="\n")
        for job in (1, 2):
            assert f"[job {job}] [rank 0] at {job - 1}" in terminal.shown
            assert sum(f"Managed job {job} ended as FAILED" in line for line in terminal.shown) == 1
        assert len(skylaunch(controller, "jobs", "queue", "--json").json["jobs"]) == 2
        assert "at 0" in skylaunch(controller, "jobs", "logs", "1", status=100).out
        assert "Nothing was cancelled" in skylaunch(controller, "jobs", "cancel", "1").out
        (controller.folder / "pool.yaml").write_text("{pool: {workers: 1}, resources: {infra: local}}")
        applied = skylaunch(controller, "jobs", "pool", "apply", "-y", "-p", "warm", "pool.yaml")
        assert "Pool warm: 1 of 1 workers are ready." in applied.out
        assert "warm" in skylaunch(controller, "jobs", "pool", "status").out
        assert "Took the pool 'warm' down" in skylaunch(controller, "jobs", "pool", "down", "-y", "warm").out
    finally:
        skylaunch(controller, "down", "-y", "jobs-controller-local")


@pytest.mark.long
def test_the_example_of_the_python_apis_page(controller):
    [code] = re.findall(r"^```python\n(.*?)^```", (REPOSITORY / "docs/python-api.md").read_text(), re.M | re.S)
    ended = skylaunch(controller, "-c", code, program=[sys.executable])
    assert ended.lines == ["[rank 0] rate 0.1", "local SUCCEEDED", "0.93", ""]
