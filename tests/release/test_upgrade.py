"""A release leaves clusters, jobs and pools behind. Today's code takes them over, and returns all that it returned."""

from pathlib import Path

import pytest

from tests.fakes.aws.cloud import FakeAws
from tests.release.releases import before_upgrade
from tests.support.ansible import Controller
from tests.support.watching import eventually

pytestmark = pytest.mark.timeout(1500)
TASK = {"setup": "echo prepared > ~/from-setup", "run": 'echo "$WHO sees $(cat ~/from-setup)"'}


def keys_of(value, path="sky_result"):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, f"{path}[]")}
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in (f"{path}.{name}", *keys_of(item, f"{path}.{name}"))}
    return set()


def assert_no_key_is_lost(then, now):
    assert keys_of(then.result)
    assert sorted(keys_of(then.result) - keys_of(now.result)) == []


def statuses(run):
    return {job["id"]: job["status"] for job in run.result["jobs"]}


def until(gate):
    return f'echo waiting; while [ ! -e "{gate}" ]; do sleep 0.1; done; echo released'


def names(run):
    return sorted(cluster["name"] for cluster in run.result["clusters"])


def assert_runs_the_release(node_folder, release):
    """Or else these tests would compare today's code with itself."""
    source, shipped = release / "plugins" / "module_utils", node_folder / "bundles" / "current" / "skylaunch"
    files = {path.relative_to(source): path.read_bytes() for path in source.rglob("*.py")}
    assert {path.relative_to(shipped): path.read_bytes() for path in shipped.rglob("*.py")} == files


def test_a_local_cluster_with_ended_and_running_jobs(release, controller):
    controller.variables = {"sky_cluster": "kept", "sky_infra": "local"}
    old, gate = before_upgrade(controller, release), controller.folder / "gate"
    launched = old.run("launch", sky_task=TASK, sky_num_nodes=2, sky_envs={"WHO": "old"}, sky_idle_minutes=90)
    assert_runs_the_release(next(controller.home.glob("local/*/node-0")), release)
    failed = old.run("exec", sky_run="echo broken; exit 3", fails=True)
    detached = old.run("exec", sky_run=until(gate), sky_detach=True)
    listings = {name: old.run(name) for name in ("status", "queue", "check")}

    today = {name: controller.run(name) for name in listings}
    for name, then in listings.items():
        assert_no_key_is_lost(then, today[name])
    [cluster] = today["status"].result["clusters"]
    assert (cluster["name"], cluster["status"], len(cluster["nodes"])) == ("kept", "UP", 2)
    assert statuses(today["queue"]) == {1: "SUCCEEDED", 2: "FAILED", 3: "RUNNING"}
    assert "[rank 1] old sees prepared" in controller.run("logs", sky_job=1).output
    assert "broken" in controller.run("logs", sky_job=2, fails=True).output
    assert_no_key_is_lost(failed, controller.run("exec", sky_run="exit 3", fails=True))
    assert_no_key_is_lost(detached, controller.run("exec", sky_run="sleep 600", sky_detach=True))
    assert controller.run("cancel", sky_job=5).result["cancelled"] == [5]

    again = controller.run("launch", sky_task=TASK, sky_num_nodes=2, sky_envs={"WHO": "new"})
    assert "[rank 1] new sees prepared" in again.output
    assert again.result["cluster"]["nodes"] == launched.result["cluster"]["nodes"]
    gate.touch()
    survivor = controller.run("logs", sky_job=3)
    assert survivor.result["job"]["status"] == "SUCCEEDED"
    assert all(f"[rank {rank}] {word}" in survivor.output for rank in (0, 1) for word in ("waiting", "released"))

    assert controller.run("down").result["cluster"]["status"] == "ABSENT"
    assert not list(controller.home.glob("local/*"))
    assert "old sees prepared" in Path(launched.result["job"]["log_file"]).read_text()

    fresh = controller.run("launch", sky_task=TASK, sky_num_nodes=2, sky_envs={"WHO": "new"})
    assert_no_key_is_lost(launched, fresh)
    controller.run("down")


def test_a_managed_job_and_a_pool(release, controller):
    controller.variables = {"sky_infra": "local"}
    old, gate, setups = before_upgrade(controller, release), controller.folder / "gate", controller.folder / "setups"
    pool = {"pool": {"workers": 1}, "setup": f'echo once >> "{setups}"'}
    made = old.run("pool_apply", sky_task=pool, sky_pool="warm")
    pooled = old.run("jobs_launch", sky_run="echo in the old pool", sky_pool="warm")
    old.run("jobs_launch", sky_task={"name": "long", "run": until(gate)}, sky_detach=True)
    [head] = controller.home.glob("local/sky-jobs-control-*/node-0")
    assert_runs_the_release(head, release)
    log = head / "managed" / "logs" / "2.log"
    eventually(lambda: log.exists() and "] waiting" in log.read_text(), "the managed job to run")
    listed = old.run("jobs_queue")

    today = controller.run("jobs_queue")
    assert_no_key_is_lost(listed, today)
    assert statuses(today) == {1: "SUCCEEDED", 2: "RUNNING"}
    assert "in the old pool" in controller.run("jobs_logs", sky_job=1).output
    reapplied = controller.run("pool_apply", sky_task=pool, sky_pool="warm")
    assert keys_of(made.result["pool"]) <= keys_of(reapplied.result["pool"])
    assert reapplied.result["pool"]["workers"] == made.result["pool"]["workers"]
    newer = controller.run("jobs_launch", sky_run="echo in the same pool", sky_pool="warm")
    assert "in the same pool" in newer.output and setups.read_text() == "once\n"
    assert_no_key_is_lost(pooled, newer)
    assert "on a new cluster" in controller.run("jobs_launch", sky_run="echo on a new cluster").output

    gate.touch()
    survivor = controller.run("jobs_logs", sky_job=2)
    assert (survivor.result["job"]["status"], survivor.result["job"]["recoveries"]) == ("SUCCEEDED", 0)
    assert "] waiting" in survivor.output and "] released" in survivor.output
    controller.run("pool_down", sky_pool="warm")
    assert names(controller.run("status")) == ["jobs-controller-local"]
    controller.run("down", sky_cluster="jobs-controller-local")
    assert not list(controller.home.glob("local/*"))

    assert_no_key_is_lost(made, controller.run("pool_apply", sky_task=pool, sky_pool="warm"))
    controller.run("pool_down", sky_pool="warm")
    controller.run("down", sky_cluster="jobs-controller-local")


def test_a_rented_cluster_and_a_claimed_host(release, bed, tmp_path):
    (tmp_path / "no-prices").mkdir()
    host = bed.boot("own")
    inventory = bed.inventory(tmp_path / "hosts.yml", {"mine": [host]})
    variables = {**bed.variables, "sky_catalog_dir": tmp_path / "no-prices"}
    tasks = {
        "rented": {**TASK, "resources": {"infra": "aws/us-east-1", "instance_type": "m5.large", "ports": [8000]}},
        "claimed": {**TASK, "resources": {"infra": "inventory/mine"}},
    }
    with FakeAws(bed) as aws:
        same_home = Controller(tmp_path / "first", aws.environment, variables, inventory)
        empty_home = Controller(tmp_path / "second", aws.environment, variables, inventory)
        old = before_upgrade(same_home, release)
        launched = {
            name: old.run("launch", sky_cluster=name, sky_task=task, sky_envs={"WHO": "old"})
            for name, task in tasks.items()
        }
        assert_runs_the_release(next(host.path("/home/ubuntu/.skylaunch-node").glob("sky-*")), release)

        assert names(empty_home.run("status")) == ["claimed", "rented"]
        for name, task in tasks.items():
            assert "old sees prepared" in empty_home.run("logs", sky_cluster=name).output
            again = same_home.run("launch", sky_cluster=name, sky_task=task, sky_envs={"WHO": "new"})
            assert "new sees prepared" in again.output and again.result["job"]["id"] == 2
            assert again.result["cluster"]["nodes"] == launched[name].result["cluster"]["nodes"]
            assert keys_of(launched[name].result["cluster"]) <= keys_of(again.result["cluster"])

        # The machine boots again with the release's own boot script.
        assert same_home.run("stop", sky_cluster="rented").result["cluster"]["status"] == "STOPPED"
        same_home.run("start", sky_cluster="rented")
        assert "prepared" in same_home.run("exec", sky_cluster="rented", sky_run="cat ~/from-setup").output

        for name in tasks:
            assert empty_home.run("down", sky_cluster=name).result["cluster"]["status"] == "ABSENT"
        assert not aws.left()
        assert not list(host.path("/home/ubuntu").glob(".skylaunch-node/*"))
