"""Fault 51: `reap` ends from outside the machines that can't end themselves."""

import importlib
import shlex
import shutil
import subprocess
import time

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import reaping, rules
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.fakes.common.cloud import API_KEY
from tests.support import price_lists
from tests.support.ansible import Controller
from tests.support.engine import Caller
from tests.support.needs import need_programs, need_root
from tests.support.paths import REPOSITORY
from tests.support.runtime_image import boot_with_runtime

# How each ends a forgotten cluster.
HELPLESS = {
    "cudo": "stop", "do": "delete", "fluidstack": "stop", "hyperbolic": "delete",
    "ibm": "stop", "lambda": "delete", "oci": "stop", "seeweb": "delete",
}  # fmt: skip


def fake(name, bed=None):
    classes = vars(importlib.import_module(f"tests.fakes.{name}.cloud")).values()
    return next(one for one in classes if isinstance(one, type) and getattr(one, "name", None) == name)(bed)


def caller(cloud, home, check_mode=False):
    environ = {**cloud.environment, "HOME": str(home), "SKYLAUNCH_HOME": str(home), "PATH": "/usr/bin:/bin"}
    return Caller({"config": {cloud.name: cloud.settings}, "infra": cloud.name}, environ, check_mode)


def running(cloud):
    return [machine.id for machine in cloud.machines.values() if machine.running]


def test_fault_51_the_readme_counts_the_providers_that_need_reap():
    able = {name: registry.about(name).capabilities for name in registry.names()}
    assert {name for name, can in able.items() if can.rented and not can.self_stop} == set(HELPLESS)
    assert "eight providers" in (REPOSITORY / "README.md").read_text()


@pytest.mark.parametrize("name", HELPLESS)
def test_fault_51_a_machine_that_a_killed_launch_left_is_ended_once_forgotten(name, bed, tmp_path, monkeypatch):
    with fake(name, bed) as cloud:
        key = caller(cloud, tmp_path).env.login_key.public
        ensure_present(cloud.provider(), cloud.spec(num_nodes=1, public_key=key))

        def has_visited():
            run = caller(cloud, tmp_path)
            assert run(reaping.reap) == []
            return not run.warnings

        wait_for(has_visited, "the machine to let reap in", 120)
        monkeypatch.setattr(rules, "WATCHDOG_SECONDS", 0)
        if name == "do":
            stranger = caller(cloud, tmp_path / "other key")
            assert stranger(reaping.reap) == []
            assert "sky_ssh_key" in stranger.warnings[0]
            assert caller(cloud, tmp_path, check_mode=True)(reaping.reap) and running(cloud)
        (row,) = caller(cloud, tmp_path)(reaping.reap)
        assert (row["action"], row["reason"]) == (HELPLESS[name], "nothing has looked after it for an hour")
        assert not running(cloud)
        assert bool(cloud.machines) == (HELPLESS[name] == "stop")


def test_fault_51_an_idle_cluster_stays_usable_until_reap_ends_it_and_a_busy_one_stays(bed, tmp_path):
    with fake("cudo", bed) as cloud:
        boot_with_runtime(bed, "dev")
        price_lists.write_rows(tmp_path, "cudo", cloud.price_rows())
        variables = {**bed.variables, "sky_config": {"cudo": cloud.settings}, "sky_catalog_dir": tmp_path}
        controller = Controller(tmp_path, cloud.environment, {**variables, "sky_cluster": "dev", "sky_infra": "cudo"})
        job = "until [ -e /tmp/finish ]; do sleep 0.2; done"
        gpus = cloud.offer().accelerator
        launch = controller.run("launch", sky_run=job, sky_idle_minutes=0, sky_detach=True, sky_gpus=gpus and str(gpus))
        assert "sky_timer_minutes=15" in launch.output
        time.sleep(1.5)
        run = caller(cloud, controller.home)
        assert run(reaping.reap) == [] == run.warnings

        (machine,) = cloud.machines.values()
        machine.node.run(["touch", "/tmp/finish"])
        wait_for(lambda: caller(cloud, controller.home, check_mode=True)(reaping.reap), "the idle rule", 60)
        assert controller.run("exec", sky_run="true").result["job"]["status"] == "SUCCEEDED"
        time.sleep(1)
        (row,) = controller.run("reap").result["reaped"]
        assert (row["action"], row["reason"], machine.running) == ("stop", "its idle rule is due", False)


@pytest.fixture
def own_crontab(tmp_path):
    """Debian's crontab, over a spool folder of the test's own."""
    need_root()
    need_programs("crontab", "unshare")
    spool, program = tmp_path / "spool", tmp_path / "bin" / "crontab"
    spool.mkdir()
    program.parent.mkdir()
    inner = f'mount --bind {spool} /var/spool/cron/crontabs && exec {shutil.which("crontab")} "$@"'
    program.write_text(f'#!/bin/sh\nexec unshare --mount sh -c {shlex.quote(inner)} sh "$@"\n')
    program.chmod(0o755)
    return program


def test_fault_51_one_command_puts_reap_on_a_timer_that_holds_no_secret(own_crontab, tmp_path):
    def table():
        return subprocess.check_output([own_crontab, "-l"], text=True).splitlines()

    def timer(minutes):
        return {"skylaunch.cluster.sky_reap": {"timer_minutes": minutes, "owner": "ada"}}

    def play(*tasks):
        return [{"hosts": "localhost", "gather_facts": False, "tasks": list(tasks)}]

    subprocess.run([own_crontab, "-"], input=b"@daily backup\n", check=True)
    with fake("lambda") as cloud:
        controller = Controller(tmp_path / "it's mine", cloud.environment, {"sky_config": {"lambda": cloud.settings}})
        controller.env["PATH"] = f"{own_crontab.parent}:{controller.env['PATH']}"
        assert "credentials in a file" in controller.run("reap", sky_timer_minutes=15, fails=True).output
        keys = controller.folder / "user/.lambda_cloud/lambda_keys"
        keys.parent.mkdir()
        keys.write_text(f"api_key = {API_KEY}\n")
        again = {**timer(15), "register": "again", "failed_when": "again is changed"}
        assert controller.run(play(timer(15), again)).changed_tasks
        theirs, ours = table()
        assert (theirs, ours.split()[:5]) == ("@daily backup", ["*/15", "*", "*", "*", "*"])
        assert not [path for path in controller.home.glob("reap-timer/*") if API_KEY in path.read_text()]

        expired = {"lifetime": Lifetime(int(time.time()) - 1), "num_nodes": 1}
        ensure_present(cloud.provider(), cloud.spec(**expired))
        (bystander,) = ensure_present(cloud.provider(), cloud.spec(owner="bo", **expired)).machines
        subprocess.run(["/bin/sh", "-c", ours.split(maxsplit=5)[5]], env={"PATH": "/usr/bin:/bin"}, check=True)
        assert running(cloud) == [bystander.id]

        controller.run(play(timer(-1)))
        assert table() == ["@daily backup"]
