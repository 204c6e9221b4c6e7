"""With real watchdogs, the playbook, the command and the release."""

import time

import pytest
import time_machine
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import (
    ending,
    planning,
    provision,
    watchdog,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import DEADLINE_FILE, WATCHDOG_DIR
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.aws.provider import Aws
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.common.boot import WATCHDOG_PROGRAM

from tests.contract.harness import Killed
from tests.integration.manual.test_pages import examples_of
from tests.integration.spending.world import HOUR, write_prices
from tests.release import releases
from tests.support.clouds import both_clouds
from tests.support.command import skylaunch
from tests.support.engine import Caller
from tests.support.needs import need_programs
from tests.support.runtime_image import boot_with_runtime
from tests.support.watching import eventually


@pytest.fixture
def clouds(tmp_path, bed):
    with both_clouds(tmp_path, bed) as both:
        write_prices(both.variables["sky_catalog_dir"])
        yield both


def test_the_watchdog_keeps_a_budget_with_no_controller_and_follows_a_start_and_a_resize(clouds, monkeypatch):
    def call(**given):
        return clouds.caller(cluster="capped", infra="aws/us-east-1", providers="aws", **given)

    def create_and_die(*given):
        create(*given)
        raise Killed

    # The controller's clock is an hour behind the machine's, so $3 are all but spent when it boots.
    create, began = Aws.create, time.time() - HOUR + 65
    with monkeypatch.context() as patch, time_machine.travel(began), pytest.raises(Killed):
        patch.setattr(Aws, "create", create_and_die)
        call(max_total_cost=3).ensure_machines()
    [head] = clouds.aws.instances()
    eventually(lambda: head.state == "stopped", "the watchdog to stop it")
    assert "its lifetime is over" in head.machine.path(f"{WATCHDOG_DIR}/watchdog.log").read_text()
    with pytest.raises(InputError, match="has spent"):
        call()(planning.plan_restart)

    def hours_left():
        return (int(head.machine.path(str(DEADLINE_FILE)).read_text()) - time.time()) / HOUR

    start = call(max_total_cost=15)
    start(watchdog.renew, start(provision.ensure_machines, start(planning.plan_restart)))
    assert (start.warnings, 3.8 < hours_left() < 4) == ([], True)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Aws, "create", create_and_die)
        call(num_nodes=2).ensure_machines()
    assert 1.8 < hours_left() < 2


def test_the_playbook_and_the_command_list_a_machine_that_the_release_launched(tmp_path):
    release = releases.unpack(releases.RELEASES[0], tmp_path / "release")
    with both_clouds(tmp_path) as clouds:
        user = clouds.controller()
        user.variables = {**user.variables, "sky_providers": "gcp"}
        name = "{{ 7*7 }}<b>"
        user.variables["sky_cpus"] = 2
        task = {"skylaunch.cluster.sky_instances": {"name": "{% raw %}" + name + "{% endraw %}"}}
        releases.before_upgrade(user, release).run([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}])
        assert not (user.home / "ledger").exists()

        run = user.run("costs", sky_report_file="costs.html,costs.csv", sky_group_by="provider")
        [row] = run.result["costs"]
        assert (row["name"], row["owner"], row["status"], row["price"]) == (name, "tester", "running", 0.1)
        assert row["cost"] == pytest.approx(0.1 * row["hours"], abs=0.0001)
        assert "not a bill" in run.output
        assert run.changed_tasks == ["skylaunch.cluster.overview : Report the costs"]
        assert "{{ 7*7 }}&lt;b&gt;" in (user.folder / "costs.html").read_text()
        assert name in (user.folder / "costs.csv").read_text()
        example = user.run([{"hosts": "localhost", "gather_facts": False, "tasks": examples_of("sky_cost_info")}])
        assert ("PROVIDER" in example.output, example.changed_tasks) == (True, [])

        Caller({"cluster": name, "owner": "tester", "providers": "gcp"}, user.env)(ending.tear_down)
        [ended] = skylaunch(user, "cost-report", "--days", 1, "--providers", "gcp", "--json").json["costs"]
        assert (ended["started_at"], ended["status"], ended["estimated"]) == (row["started_at"], "ended", False)


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_the_playbooks_and_the_command_keep_a_budget_and_the_head_tells_the_ledger_of_its_end(clouds, bed):
    need_programs("rclone")
    boot_with_runtime(bed, "capped")
    clouds.aws.client("s3").create_bucket(Bucket="team")
    user = clouds.controller(SKYLAUNCH_LEDGER="s3://team/ledger")
    user.variables = {**user.variables, "sky_providers": "aws"}

    def hours_left(keeper=DEADLINE_FILE):
        [head] = clouds.aws.instances()
        deadline = head.tags["skylaunch-expires"]
        assert deadline in head.machine.path(str(keeper)).read_text()
        return pytest.approx((int(deadline) - time.time()) / HOUR, abs=0.5)

    task = {"resources": {"infra": "aws", "cpus": 2}, "run": "echo done"}
    given = {"sky_cluster": "capped", "sky_task": task, "sky_log_bucket": "s3://team/logs"}
    launched = user.run("launch", **given, sky_max_total_cost=12)
    assert "These machines cost at most $11.94: 3.98 h at $3.00." in launched.output
    assert (launched.result["budget"]["limit"], hours_left(WATCHDOG_PROGRAM)) == (12, 4)
    skylaunch(user, "autostop", "capped", "--max-total-cost", 30, "-y")
    assert hours_left() == 10
    assert not user.run("autostop", sky_cluster="capped", sky_max_total_cost=30).changed_tasks
    skylaunch(user, "stop", "capped", "-y")
    user.run("start", sky_cluster="capped", sky_max_total_cost=18)
    assert hours_left() == 6

    user.run("autostop", sky_cluster="capped", sky_idle_minutes=0, sky_down=True)
    eventually(lambda: not clouds.aws.instances(), "the head to delete its cluster", 500)
    assert any(call.action == "s3:PutObject" and call.by_machine and "ledger" in str(call) for call in clouds.aws.calls)
    colleague = clouds.controller("colleague", SKYLAUNCH_LEDGER="s3://team/ledger")
    rows = skylaunch(colleague, "cost-report", "--providers", "aws", "--json").json["costs"]
    assert [(row["name"], row["status"], row["estimated"]) for row in rows] == [("capped", "ended", False)] * 2


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_a_jobs_controller_on_a_cloud_keeps_the_budget_and_hands_its_history_on(clouds):
    need_programs("rclone")
    clouds.aws.client("s3").create_bucket(Bucket="team")
    laptop = clouds.controller("laptop", SKYLAUNCH_LEDGER="s3://team/ledger")
    laptop.variables = {**laptop.variables, "sky_providers": "aws"}
    task = {"name": "tune", "resources": {"infra": "aws", "use_spot": True}, "run": "echo done"}
    done = laptop.run("jobs_launch", sky_task=task, sky_max_total_cost=3)
    assert "Budget: $3.00 buys 3.9" in done.output
    [spot] = [each for each in clouds.aws.every_instance() if each.spot]
    assert 3.5 * HOUR < int(spot.tags["skylaunch-expires"]) - time.time() < 4 * HOUR
    assert "ledger" not in done.output.lower(), done.output

    for home, more in (("fetches", {}), ("shares", {"SKYLAUNCH_LEDGER": "s3://team/ledger"})):
        words = ("cost-report", "--providers", "aws", "--json")
        rows = skylaunch(clouds.controller(home, **more), *words).json["costs"]
        assert [(row["name"], row["status"], row["estimated"]) for row in rows] == [
            ("tune", "ended", False),
            ("jobs-controller", "running", False),
        ]
    assert any(call.action == "s3:PutObject" and call.by_machine for call in clouds.aws.calls)
    laptop.run("down", sky_cluster="jobs-controller")
