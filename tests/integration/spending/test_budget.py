"""`sky_max_total_cost`. GCP's fake keeps a deadline itself, so its machines end with no controller."""

import shutil
from unittest import mock

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import BadRequestError
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import budget, locate, planning
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import handing_over, pool_verbs
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.gcp.provider import GcpProvider

from tests.contract.harness import Killed
from tests.integration.spending.world import BEGINNING, HOUR, ManagedJob
from tests.support import price_lists
from tests.support.watching import eventually

pytestmark = pytest.mark.contract


def killed_after(method):
    real = getattr(GcpProvider, method)

    def call_and_die(*arguments):
        real(*arguments)
        raise Killed

    return mock.patch.object(GcpProvider, method, call_and_die)


def states(world):
    return {each.status for each in world.gcp.instances()}


def ends(cluster):
    """The hour by which the machines have shut down."""
    [deadline] = {machine.expires_at for machine in cluster.machines}
    return deadline and round((deadline + 60 - BEGINNING) / HOUR, 3)


def assert_runs_until(world, hour):
    world.at(hour - 0.05)
    eventually(lambda: states(world) == {"RUNNING"}, "the machines to run")
    assert world.caller(cluster="capped")(locate.find).status == "UP"
    world.at(hour)
    eventually(lambda: states(world) == {"TERMINATED"}, "the machines to stop", 30)


def test_it_holds_though_the_controller_is_killed_right_after_the_create_call(world):
    with killed_after("create"), pytest.raises(Killed):
        world.launch("capped", num_nodes=2, max_total_cost=20)
    assert_runs_until(world, 5)  # $20 at 2 x $2


def test_it_holds_across_a_stop_and_a_start_by_a_controller_that_knows_nothing_and_is_killed(world):
    world.launch("capped", num_nodes=2, max_total_cost=20)
    world.at(2).stop("capped")
    shutil.rmtree(world.clouds.folder / "home")
    with killed_after("start"), pytest.raises(Killed):
        world.at(10).start("capped")
    assert_runs_until(world, 13)  # $12 were left
    with pytest.raises(InputError, match=r"has spent \$20.00 of \$20.00.*Give a higher one"):
        world.at(20).start("capped")
    assert states(world) == {"TERMINATED"}
    assert ends(world.start("capped", max_total_cost=28)) == 22


def test_it_follows_resizing_and_the_old_machines_learn_of_a_sooner_end_before_new_ones_exist(world):
    assert ends(world.launch("capped", "aws", max_total_cost=36)) == 12
    assert ends(world.at(3).launch("capped", "aws", num_nodes=3)) == 6  # $27 at $9
    assert world.told == [(BEGINNING + 6 * HOUR - 60, 1)]
    assert ends(world.at(4).launch("capped", "aws", num_nodes=2)) == 7  # $18 at $6
    world.at(5).stop("capped")
    assert ends(world.at(9).start("capped")) == 11  # $12 at $6
    writes = world.aws.writes()
    for given in ({}, {"max_total_cost": 36}):
        again = world.at(10).launch("capped", "aws", **given)
        assert (again.changed, ends(again), world.aws.writes()) == (False, 11, writes)
    with pytest.raises(InputError, match="buys less than 5 minutes"):
        world.at(10.9).launch("capped", "aws", num_nodes=4)
    assert world.aws.writes() == writes
    assert world.at(11).costs().result["cost_totals"]["cost"] == 36


def test_the_sooner_of_the_budget_and_the_lifetime_holds_and_each_can_be_changed_alone(world):
    assert ends(world.launch("capped", "aws", max_total_cost=30, max_hours=4)) == 4.017
    assert ends(world.at(1).launch("capped", "aws", max_hours=-1)) == 10
    assert ends(world.launch("capped", "aws", max_hours=8)) == 8.017
    writes, foreseen = world.aws.writes(), world.caller(cluster="capped", max_total_cost=6, check_mode=True)
    assert foreseen.ensure_machines().changed
    assert (foreseen.differences, world.aws.writes()) == (["- budget: $30.00", "+ budget: $6.00"], writes)
    assert ends(world.launch("capped", "aws", max_total_cost=6)) == 2
    assert ends(freed := world.launch("capped", "aws", max_total_cost=-1)) == 8.017
    assert budget.standing_budget(freed.machines) is None
    assert ends(world.at(2).launch("capped", "aws", max_total_cost=9)) == 3  # a first one counts from the start


def test_where_the_provider_cannot_put_the_end_off_a_smaller_cluster_ends_early_and_a_raise_is_refused(world):
    world.launch("capped", num_nodes=2, max_total_cost=20)
    assert ends(world.at(1).launch("capped", num_nodes=1)) == 5
    with pytest.raises(BadRequestError, match="higher sky_max_total_cost"):
        world.launch("capped", max_total_cost=50)
    world.at(2).stop("capped")
    assert ends(world.at(3).start("capped")) == 10  # $4 + $2 were spent


def test_the_plan_shows_the_hours_and_leaves_out_what_has_no_price(world):
    call = world.caller(cluster="capped", num_nodes=2, max_total_cost="$20", check_mode=True)
    call(planning.plan)
    assert "Budget: $20.00 buys 4.98 h at $4.00 an hour. Then the cluster is stopped" in "\n".join(call.heard)
    assert call.result["budget"] == {"limit": 20, "spent": 0, "hours_left": 4.98}
    with pytest.raises(InputError, match="buys less than 5 minutes"):
        world.launch("capped", max_total_cost=0.1)

    row = {
        "InstanceType": "m5.large",
        "vCPUs": 2,
        "MemoryGiB": 8,
        "Region": "us-east-1",
        "AvailabilityZone": "use1-az1",
    }
    price_lists.write_rows(world.clouds.variables["sky_catalog_dir"], "aws", [{**row, "SpotPrice": 1, "Price": 0.0}])
    task = {"resources": {"infra": "aws/us-east-1", "instance_type": "m5.large"}}
    for operation in (planning.plan, handing_over.plan):
        with pytest.raises(InputError, match="is unknown, so no budget can be kept"):
            world.caller(task=task, cpus=None, max_total_cost=5)(operation)
    assert not world.count()
    world.caller(cluster="unpriced", task=task, cpus=None).ensure_machines()
    with pytest.raises(InputError, match="is unknown, so no budget can be kept"):
        world.caller(cluster="unpriced", cpus=None, max_total_cost=5).ensure_machines()
    totals = world.at(2).costs().result["cost_totals"]
    assert (totals["cost"], totals["unpriced_node_hours"], totals["complete"]) == (None, 2, False)


def test_exec_warns_of_a_limit_that_the_cluster_does_not_have(world):
    def unarmed(**given):
        call = world.caller(cluster="capped", run="true", **given)
        call(planning.plan_job)
        return [warning.split()[0] for warning in call.warnings]

    world.launch("capped", max_total_cost=20)
    assert unarmed() == unarmed(max_total_cost=20, max_hours=-1) == []
    assert unarmed(max_total_cost=5) == ["sky_max_total_cost"]
    world.down("capped")
    world.launch("capped")
    assert unarmed(max_total_cost=5, max_hours=1) == ["sky_max_total_cost", "sky_max_hours"]


def deadline_of(world, name):
    return ends(world.caller(cluster=name)(locate.find))


def test_a_managed_job_has_one_budget_for_all_its_recoveries(world):
    job = ManagedJob(world, {"resources": {"infra": "gcp", "use_spot": True}}, max_total_cost=5)
    assert "Budget: $5.00 buys 9.98 h at $0.50 an hour." in "\n".join(job.user.heard)
    assert (job.launch().outcome, deadline_of(world, "tune-0")) == ("up", 10)
    assert world.at(1) and job.launch().outcome == "up"  # by a daemon that was restarted
    assert deadline_of(world, "tune-0") == 10
    poll = job.watch()
    assert world.at(4) and poll() is None
    world.gcp.preempt(world.gcp.instances()[0].name)
    assert eventually(poll, "the preemption to be seen")
    job.down()
    assert world.at(6) and job.launch().outcome == "up"
    assert deadline_of(world, "tune-0") == 12  # $3 were left

    world.at(40)  # the jobs controller was dead meanwhile
    eventually(lambda: not world.gcp.instances(), "the cluster to delete itself")
    job.down()
    last = job.launch()
    assert (last.outcome, "the budget of $5.00 is spent" in last.message, world.count()) == ("refused", True, 0)


def test_a_managed_job_that_is_watched_to_its_deadline_is_told_that_the_budget_is_spent(world):
    job = ManagedJob(world, {"run": "true"}, infra="gcp", max_total_cost=4)
    assert job.launch().outcome == "up"
    poll = job.watch()
    assert world.at(1.98) and poll() is None
    world.at(1.99)
    assert eventually(poll, "its end to be seen")
    job.down()
    last = job.launch()
    assert (last.outcome, "the budget of $4.00 is spent" in last.message, world.count()) == ("refused", True, 0)


@pytest.mark.parametrize(
    ("given", "limit"),
    [
        ({"max_total_cost": 1}, "budget"),
        ({"max_total_cost": 9, "max_hours": 2}, "lifetime"),
        ({"max_total_cost": 9, "max_hours": 5}, None),
    ],
)
def test_the_end_of_a_managed_jobs_budget_or_lifetime_is_told_from_a_preemption(world, given, limit):
    job = ManagedJob(world, {"run": "true"}, infra="gcp", use_spot=True, **given)
    assert job.launch().outcome == "up"
    ended = job.follow_until(2)
    assert (ended.limit, "the budget of $1.00 is spent" in ended.reason) == (limit, limit == "budget")


def test_a_managed_job_may_have_an_empty_task(world):
    assert ManagedJob(world, {}, infra="gcp", run="true").launch().outcome == "up"


def test_the_tasks_of_a_group_share_the_budget_by_their_prices(world):
    tasks = [{"name": "big", "num_nodes": 3}, {"name": "small"}]
    job = ManagedJob(world, [{"name": "tune", "execution": "parallel"}, *tasks], infra="gcp", max_total_cost=16)
    assert [job.launch(position).outcome for position in (0, 1)] == ["up", "up"]
    assert [deadline_of(world, name) for name in ("tune-0", "tune-1")] == [2, 2]


def test_a_pool_refuses_a_budget(world):
    with pytest.raises(InputError, match="a pool's workers serve many jobs"):
        world.caller(pool="warm", workers=1, max_total_cost=5)(pool_verbs.apply)
