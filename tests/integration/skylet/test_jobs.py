import hashlib
import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import processes, skylet_service
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.client import NoSuchJobError

from tests.integration.skylet.cluster import command_line, content, until
from tests.support.needs import need_root

AWAIT_GO = 'echo ready; until [ -e "$GO" ]; do sleep 0.1; done'


def variables(job, name):
    log = (Path(job["log_dir"]) / name).read_text()
    return dict(entry.split("=", 1) for entry in log.split("\0") if entry)


def test_each_rank_sees_the_documented_variables_and_nothing_of_the_runtime(cluster):
    job = cluster.run("env -0", setup="env -0", accelerator="a100", accelerator_count=2, envs={"TEXT": "{{ x }} $y\n"})
    assert (job["status"], job["exit_codes"], job["resources"]) == ("SUCCEEDED", [0, 0], "2x[a100:2]")
    for rank, node in enumerate(cluster.nodes):
        run, setup = (variables(job, f"{kind}-{rank}.log") for kind in ("rank", "setup"))
        expected = {
            "SKYPILOT_NUM_NODES": "2",
            "SKYPILOT_NODE_RANK": str(rank),
            "SKYPILOT_NODE_IPS": "127.0.0.1\n127.0.0.2",
            "SKYPILOT_NUM_GPUS_PER_NODE": "2",
            "SKYPILOT_SETUP_NUM_GPUS_PER_NODE": "2",
            "SKYPILOT_TASK_ID": job["task_id"],
            "SKYPILOT_INTERNAL_JOB_ID": str(job["id"]),
            "TEXT": "{{ x }} $y\n",
            "PWD": str(node.private_home / "sky_workdir"),
        }
        assert expected.items() <= run.items() and expected.items() <= setup.items()
        assert sorted(run["CUDA_VISIBLE_DEVICES"].split(",")) == ["0", "1"]
        info = {"cluster_name": "bench", "cloud": "local", "region": "here", "zone": None}
        assert json.loads(run["SKYPILOT_CLUSTER_INFO"]) == info
        assert (setup["SKYPILOT_SETUP_NODE_RANK"], setup["SKYPILOT_SETUP_NODE_IPS"]) == (
            str(rank),
            run["SKYPILOT_NODE_IPS"],
        )
        assert not [name for name in run if name.startswith(("RAY_", "GRPC_", "MALLOC_", "PYTHONPATH", "RUNNER"))]


def test_a_job_starts_with_no_signal_blocked_or_ignored(cluster):
    job = cluster.run("grep -E '^Sig(Blk|Ign)' /proc/self/status")
    assert [int(line.split()[-1], 16) & 0x7FFFFFFF for line in job["log"].splitlines()] == [0] * 4


def test_a_failing_rank_ends_the_others_and_is_named(cluster):
    job = cluster.run("if [ $SKYPILOT_NODE_RANK = 1 ]; then seq 100; printf boom; exit 7; fi; sleep 7001")
    assert (job["status"], job["reason"], job["failed_rank"], job["exit_codes"]) == ("FAILED", "command", 1, [143, 7])
    assert job["last_lines"].endswith("100\nboom") and job["last_lines"].startswith("82\n")
    assert job["log"].endswith("[rank 1] boom\n")
    assert not cluster.sleepers(7001)


def test_fault_21_setup_runs_until_it_has_once_succeeded_on_that_node(cluster, tmp_path):
    setup = f'echo preparing; [ $SKYPILOT_SETUP_NODE_RANK = 0 ] || {{ {AWAIT_GO}; exit $(cat "$GO"); }}'
    spec = {"setup": setup, "setup_digest": "v21", "envs": {"GO": str(tmp_path / "go")}, "num_nodes": 1}
    cut_off = cluster.submit("echo ran", **spec)
    behind = cluster.submit("true")
    cluster.await_output(cut_off, "ready")
    until((cluster.head.stages / "setup").exists)
    assert cluster.client.job(cut_off)["status"] == "SETTING_UP"
    until(lambda: cluster.client.job(behind)["waiting_for"] == f"the setup of job {cut_off}")
    cluster.client.cancel([cut_off])
    assert b"ran" not in cluster.log(cut_off)

    (tmp_path / "go").write_text("3")
    failed = cluster.run("echo ran", **spec)
    assert (failed["status"], failed["exit_codes"], failed["failed_rank"]) == ("FAILED_SETUP", [0, 3], 1)
    assert failed["log"] == "[setup 1] preparing\n[setup 1] ready\n"

    (tmp_path / "go").write_text("0")
    assert cluster.run("echo ran", **spec)["log"] == "[setup 1] preparing\n[setup 1] ready\n[rank 0] ran\n"
    assert cluster.run("echo ran", **spec)["log"] == "[rank 0] ran\n"


def test_jobs_share_gpus_by_rays_count_and_start_in_order(cluster, tmp_path):
    def submit(name, count):
        gpus = {"accelerator": "A100", "accelerator_count": count}
        return cluster.submit(f"echo gpu=$CUDA_VISIBLE_DEVICES; {AWAIT_GO}", envs={"GO": str(tmp_path / name)}, **gpus)

    def device(job_id):
        cluster.await_output(job_id, "ready", count=2)
        return cluster.log(job_id, follow=False, rank=1).split()[0]

    whole, half, other_half, blocked, small = (submit(*job) for job in zip("abcde", (1, 0.5, 0.5, 1, 0), strict=True))
    assert device(half) == device(other_half) != device(whole)
    until(lambda: cluster.client.job(blocked)["waiting_for"] == "running jobs to free 2x[A100:1]")
    assert (device(small), cluster.client.job(blocked)["status"]) == (b"gpu=", "PENDING")
    (tmp_path / "a").touch()
    assert (device(blocked), device(small)) == (device(whole), b"gpu=")


def test_jobs_that_have_passed_one_that_waits_for_gpus_do_not_keep_it_from_them(cluster):
    def submit(count=0, num_nodes=None):
        return cluster.submit("sleep 7003", accelerator="A100", accelerator_count=count, num_nodes=num_nodes)

    def has(job_id, status):
        return cluster.client.job(job_id)["status"] == status

    first, second, waiting = submit(2, 1), submit(2, 1), submit(2)
    *filling, spare = (submit(num_nodes=1) for _each in range(15))  # each node has room for eight jobs
    until(lambda: all(has(job_id, "RUNNING") for job_id in filling))
    cluster.client.cancel([first])
    until(lambda: has(spare, "RUNNING"))  # in the place that the first has left
    cluster.client.cancel([second])
    until(lambda: has(waiting, "RUNNING"))


def test_a_small_job_goes_to_the_node_that_has_room(cluster):
    spec = {"accelerator": "A100", "accelerator_count": 2, "num_nodes": 1}
    first = cluster.submit("sleep 7002", **spec)
    second = cluster.run("echo $SKYPILOT_NODE_RANK $SKYPILOT_NODE_IPS", **spec)
    assert (cluster.client.job(first)["nodes"], second["nodes"], second["log"]) == ([0], [1], "[rank 0] 0 127.0.0.2\n")


def test_what_can_never_run_is_refused_and_blocks_nothing(cluster):
    job = cluster.run("true", accelerator="H100", accelerator_count=1)
    assert (job["status"], job["reason"]) == ("FAILED_DRIVER", "unschedulable") and "H100:1" in job["message"]
    with pytest.raises(InputError, match="needs 3 nodes"):
        cluster.submit("true", num_nodes=3)
    with pytest.raises(InputError, match="no rank 2"):
        cluster.log(job["id"], rank=2)
    for call in cluster.client.job, cluster.log, lambda job_id: cluster.client.cancel([job_id]):
        with pytest.raises(NoSuchJobError, match="no job 9999"):
            call(9999)


def test_many_jobs_run_once_each_in_order(cluster, tmp_path):
    run = f"echo $SKYPILOT_INTERNAL_JOB_ID >> {tmp_path}/tally"
    ids = [cluster.submit(run, num_nodes=1) for number in range(30)]
    jobs = [cluster.client.wait(job_id) for job_id in ids]
    assert {job["status"] for job in jobs} == {"SUCCEEDED"}
    assert sorted(map(int, (tmp_path / "tally").read_text().split())) == ids
    assert sorted(jobs, key=lambda job: job["started_at"]) == jobs


def test_any_bytes_reach_the_head_whole(cluster):
    job_id = cluster.submit("head -c 5000000 /dev/urandom | tee noise")
    merged = cluster.log(job_id)
    for rank, node in enumerate(cluster.nodes):
        noise = (node.private_home / "sky_workdir/noise").read_bytes()
        assert hashlib.sha256(cluster.log(job_id, rank=rank)).digest() == hashlib.sha256(noise).digest()
    assert {line[:9] for line in merged.split(b"\n")[:-1]} == {b"[rank 0] ", b"[rank 1] "}
    assert cluster.log(job_id, offset=len(merged) - 1000) == merged[-1000:]
    assert cluster.log(job_id, tail=3).split(b"\n") == merged.split(b"\n")[-4:]


def test_fault_25_cancel_leaves_no_process_on_any_node(cluster):
    run = """
        (setsid env -i sleep 7003 &)
        (setsid bash -c 'trap "" TERM; echo ready; exec env -i sleep 7003' &)
        [ $SKYPILOT_NODE_RANK = 1 ] && exit
        trap 'echo goodbye; exit 0' TERM; echo ready; sleep 7003 & wait
    """
    job_id = cluster.submit(run)
    cluster.await_output(job_id, "ready", count=3)
    until(lambda: len(cluster.sleepers(7003)) == 5)
    doomed = [processes.identity(pid) for pid in cluster.sleepers(7003)]
    assert cluster.client.cancel() == [job_id]
    assert not any(map(processes.is_alive, doomed))
    assert cluster.client.job(job_id)["status"] == "CANCELLED" and b"[rank 0] goodbye\n" in cluster.log(job_id)
    assert cluster.client.cancel([job_id]) == []


def test_what_a_successful_job_left_in_the_background_goes_on(cluster, tmp_path):
    server = f"({AWAIT_GO}; seq 100000; touch $GO.$SKYPILOT_NODE_RANK) &"
    assert cluster.run(server, envs={"GO": str(tmp_path / "go")})["status"] == "SUCCEEDED"
    (tmp_path / "go").touch()
    until(lambda: (tmp_path / "go.0").exists() and (tmp_path / "go.1").exists())
    until(lambda: not cluster.running("skylaunch-job\0"), "the runners to leave")


def test_no_process_of_a_quiet_cluster_hoards_threads(cluster):
    assert cluster.run("true")["exit_codes"] == [0, 0]
    statuses = b"".join(content(f"/proc/{pid}/status") for pid in cluster.running(""))
    assert max(map(int, re.findall(rb"Threads:\s+(\d+)", statuses))) < 200


def test_a_job_ignores_no_signal(cluster):
    masks = re.findall(r"SigIgn:\s+(\w+)", cluster.run("grep SigIgn /proc/self/status")["log"])
    assert [int(mask, 16) % 2**31 for mask in masks] == [0, 0]  # 32 and 33 are the C library's own


def test_a_killed_runner_fails_its_job_and_leaves_nothing(cluster):
    job_id = cluster.submit("echo ready $PPID; setsid sleep 7004 & sleep 7004")
    cluster.await_output(job_id, "ready", count=2)
    doomed = until(lambda: len(pids := cluster.sleepers(7004)) == 4 and list(map(processes.identity, pids)))
    os.kill(int(cluster.log(job_id, follow=False, rank=1).split()[1]), signal.SIGKILL)
    job = cluster.client.wait(job_id)
    assert (job["status"], job["reason"], job["exit_codes"]) == ("FAILED", "node_lost", [143, -1])
    assert not any(map(processes.is_alive, doomed))


def test_finish_and_archive_commands(cluster, tmp_path):
    finish = ["sh", "-c", 'echo "flushed $0"; exit $CODE', "{root}"]
    archive = ["sh", "-c", 'cp -r "$0" "$TARGET.part" && mv "$TARGET.part" "$TARGET"']
    archiving = {"archive_command": archive, "archive_env": {"TARGET": str(tmp_path / "bucket")}}
    job = cluster.run('test -z "$TARGET"', finish_command=finish, envs={"CODE": "0"}, **archiving)
    assert job["status"] == "SUCCEEDED" and f"[rank 1] flushed {cluster.nodes[1].root}\n" in job["log"]
    until((tmp_path / "bucket").exists)
    assert (tmp_path / "bucket/run.log").read_text() == job["log"]

    unsaved = cluster.run("true", finish_command=finish, envs={"CODE": "5"}, num_nodes=1)
    assert (unsaved["status"], unsaved["reason"], unsaved["exit_codes"]) == ("FAILED", "finish", [5])
    failed = cluster.run("exit 2", finish_command=finish, envs={"CODE": "0"}, num_nodes=1)
    assert failed["exit_codes"] == [2] and "flushed" in failed["log"]


def test_fault_28_a_secret_is_in_no_command_line_file_or_row(cluster, tmp_path):
    secret, token = os.urandom(12).hex(), os.urandom(12).hex()
    show = 'printf "a ${S:0:5}"; sleep 0.2; echo "${S:5} b $HF_TOKEN ${#S}"'
    envs = {"HF_TOKEN": token, "GO": str(tmp_path / "go")}
    job_id = cluster.submit(f"{show}; {AWAIT_GO}; exit 1", setup=show, secrets={"S": secret}, envs=envs)
    cluster.await_output(job_id, "ready", count=2)
    until(lambda: not any((cluster.head.skylet / "specs").iterdir()))

    def leaks():
        files = [path for node in cluster.nodes for path in node.root.rglob("*") if path.is_file()]
        places = {path: content(path) for path in files if not path.is_symlink()}
        places |= {pid: command_line(pid) for pid in processes.parents()}
        places["rows"] = json.dumps(cluster.client.jobs()).encode()
        assert any("ray" in path.parts and path.suffix == ".log" for path in files)
        return [place for place, data in places.items() if secret.encode() in data or token.encode() in data]

    assert leaks() == []
    (tmp_path / "go").touch()
    assert cluster.log(job_id).count(b"] a ******** b ******** 24\n") == 4
    assert leaks() == []


def test_fault_29_another_user_can_neither_call_the_skylet_nor_read_a_log(cluster):
    need_root()
    log = Path(cluster.run("echo private")["log_dir"]) / "run.log"
    path = skylet_service.address(cluster.head).removeprefix("unix:")
    with socket.socket(socket.AF_UNIX) as own:
        own.connect(path)

    def may(*test):
        return subprocess.run(["test", *test], user=65534, group=65534, extra_groups=[], check=False).returncode == 0

    assert may("-x", Path(path).parents[1]) and not may("-w", path) and not may("-r", log)
    # Whatever the folders above allow:
    private = [Path(path), Path(path).parent, log, log.parent, cluster.head.skylet, cluster.head.skylet / "jobs.db"]
    assert [item for item in private if item.stat().st_mode & 0o077] == []
    assert "LISTEN" not in {port.status for port in psutil.Process(cluster.skylet_pid()).net_connections("inet")}
