"""The history of costs, on the fakes and an injected clock."""

import csv
import html
import os
import re
import shutil
from dataclasses import replace
from unittest import mock

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import (
    ending,
    files,
    history,
    reaping,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Cluster, Nodes
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Purpose
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.sending import delivery
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger.store import Ledger
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import cost_verb

from tests.integration.spending.world import BEGINNING, ManagedJob
from tests.support.engine import Caller
from tests.support.watching import eventually

pytestmark = pytest.mark.contract


def rows_of(call, *keys):
    return [tuple(row[key] for key in keys) for row in reversed(call.result["costs"])]


def test_a_days_work_adds_up_to_the_figure_worked_out_by_hand(world, tmp_path):
    task = {"resources": {"labels": {"team": "vision"}}}
    world.at(0).launch("train", num_nodes=2, task=task)
    world.at(3).stop("train")  # 2 nodes x 3 h x $2 = $12
    world.at(5).start("train")
    world.at(6).launch("train", num_nodes=3)
    world.at(8).launch("train", num_nodes=1)
    world.at(10).down("train")  # (2 x 1 + 3 x 2 + 1 x 2) h x $2 = $20

    world.at(11).launch("nap", max_hours=2, owner="ada")
    world.at(13)  # it stops itself, and GCP says when: 2 h x $2 = $4
    eventually(lambda: world.gcp.instances()[0].status == "TERMINATED", "the lifetime to stop it")

    world.at(14).launch("lost", "aws")
    world.at(15).caller(infra="aws")(reaping.reap)
    world.at(16).aws.preempt(world.aws.instances()[0].id)
    eventually(lambda: not world.aws.instances(), "it to be gone")
    world.at(19).caller(infra="aws")(reaping.reap)  # nobody saw when: 1 h to 5 h x $3 = $9, give or take $6

    job = ManagedJob(world.at(20), {"resources": {"infra": "gcp", "use_spot": True}})
    assert job.launch().outcome == "up"
    poll = job.watch()
    assert world.at(23) and poll() is None
    [victim] = [each for each in world.gcp.instances() if each.spot]
    world.gcp.preempt(victim.name)
    assert eventually(poll, "the preemption to be seen")
    job.down()  # 3 h x $0.50 = $1.50
    assert world.at(23.5) and job.launch().outcome == "up"
    assert world.at(25.5) and job.down() is None  # 2 h x $0.50 = $1, of which a quarter falls on the first day
    job.hand_history_to(world.caller())

    world.at(26).launch("live", "aws")
    report = world.at(30).costs(report_file=[tmp_path / "costs.csv"])  # 4 h x $3 = $12
    assert report.warnings == []
    assert rows_of(report, "name", "started_at", "ended_at", "hours", "nodes", "cost", "estimated") == [
        ("train", "2030-01-01T00:00:00Z", "2030-01-01T03:00:00Z", 3, 2, 12, False),
        ("train", "2030-01-01T05:00:00Z", "2030-01-01T10:00:00Z", 5, 3, 20, False),
        ("nap", "2030-01-01T11:00:00Z", "2030-01-01T13:00:00Z", 2, 1, 4, False),
        ("lost", "2030-01-01T14:00:00Z", "2030-01-01T17:00:00Z", 3, 1, 9, True),
        ("tune", "2030-01-01T20:00:00Z", "2030-01-01T23:00:00Z", 3, 1, 1.5, False),
        ("tune", "2030-01-01T23:30:00Z", "2030-01-02T01:30:00Z", 2, 1, 1, False),
        ("live", "2030-01-02T02:00:00Z", None, 4, 1, 12, False),
    ]
    assert rows_of(report, "ended_after", "ended_before", "min_cost", "max_cost")[3] == (
        *("2030-01-01T15:00:00Z", "2030-01-01T19:00:00Z"),
        *(3, 15),
    )
    totals = report.result["cost_totals"]
    assert (totals["cost"], totals["min_cost"], totals["max_cost"]) == (59.5, 53.5, 65.5)
    assert totals["days"] == [{"date": "2030-01-01", "cost": 46.75}, {"date": "2030-01-02", "cost": 12.75}]
    assert "about $59.50 ($53.50 to $65.50)" in "\n".join(report.heard)
    with (tmp_path / "costs.csv").open(newline="") as file:
        assert sum(float(row["cost"]) for row in csv.DictReader(file)) == 59.5

    def by(grouping, **given):
        groups = world.costs(group_by=grouping, **given).result["cost_totals"]["groups"]
        return {group["name"]: group["cost"] for group in groups}

    assert {group["name"]: group["cost"] for group in totals["groups"]} == {"tester": 55.5, "ada": 4}
    assert by("provider") == {"gcp": 38.5, "aws": 21}
    assert by("label:team") == {"vision": 32, "(none)": 27.5}
    assert by("kind", infra="gcp/us-central1", owner="tester") == {"cluster": 32, "job": 2.5}
    assert by("name", since="2030-01-01T07:00", until="2030-01-01", cluster="train") == {"train": 10}
    assert (
        world.costs(cluster="train", owner="ada").heard[-1]
        == "Only the name 'train' with the owner 'ada' was looked for."
    )


def test_a_pools_worker_stays_the_pools_while_a_job_borrows_it(world):
    pool = ManagedJob(world, {"run": "true"}, ("pool", "warm"), infra="gcp")
    assert pool.launch().outcome == "up"
    assert ManagedJob(world.at(1), {"run": "true"}, infra="gcp", pool="warm").watch()() is None
    world.at(2)
    pool.hand_history_to(world.caller())
    assert rows_of(world.costs(), "name", "kind", "cost") == [("warm", "pool", 4)]


def test_a_controller_with_an_empty_home_lists_what_runs_and_records_its_end(world):
    world.at(0).launch("kept")
    world.at(2).stop("kept")
    world.at(6).start("kept")
    shutil.rmtree(world.clouds.folder / "home")
    assert rows_of(world.at(7).costs(check_mode=True), "min_cost", "max_cost", "status") == [
        (0, 12, "ended"),  # GCP tells only of the latest start
        (2, 2, "running"),
    ]
    assert not (world.clouds.folder / "home").exists()
    world.at(8).down("kept")
    assert rows_of(world.at(9).costs(), "hours", "estimated")[1:] == [(2, False)]


def test_a_provider_that_does_not_answer_is_not_believed_to_have_ended_anything(world):
    world.at(0).launch("busy", "aws")
    world.aws.deny("ec2:DescribeInstances")
    report = world.at(4).costs()
    assert rows_of(report, "status", "ended_at", "min_cost", "max_cost") == [("unconfirmed", None, 0, 12)]
    assert "aws" in report.result["unreachable"]
    world.aws.heal()
    assert rows_of(world.at(5).costs(), "status", "cost", "estimated") == [("running", 15, False)]


def test_a_total_that_is_narrowed_or_doubtful_says_so_on_the_page_too(world, tmp_path):
    def told(**given):
        report = world.costs(report_file=[tmp_path / "costs.html"], **given)
        caveats = re.findall(r'class="caveat">(.*)</p>', html.unescape((tmp_path / "costs.html").read_text()))
        assert set(caveats) <= set(report.heard) and bool(report.warnings) == bool(report.result["cost_totals"]["gaps"])
        return caveats

    world.at(0).launch("busy", "aws")
    assert world.at(1) and told() == []
    assert told(owner="tester") == ["Only the owner 'tester' was looked for."]
    doubt = "The total may be wrong, as this could not be asked or read: {}."
    assert world.at(2) and told(providers="gcp") == [doubt.format("aws")]
    world.aws.deny("ec2:DescribeInstances")
    Ledger(world.clouds.folder / "home").append([b"torn"])
    assert told() == [doubt.format("a part of the ledger, aws, the jobs controller")]


def test_a_jobs_controller_that_went_with_its_history_is_a_gap_in_reports_of_that_time(world):
    call = world.caller(cluster="jobs-controller")
    history.expect_news(call.env)
    [due] = (world.clouds.folder / "home").glob("ledger/fetched/*.due")
    os.utime(due, (BEGINNING, BEGINNING))
    report = world.at(5).costs()
    assert report.result["cost_totals"]["gaps"] == ["the jobs controller"]
    assert "The jobs controller is gone" in report.warnings[0]
    assert world.at(31 * 24).costs().warnings == []


@pytest.mark.parametrize(("infra", "is_equipped"), [("gcp", True), ("local", False)])
def test_a_jobs_controller_elsewhere_takes_the_step_that_installs_rclone(infra, is_equipped, tmp_path):
    call = Caller({"infra": infra, "ledger": "s3://team/ledger"}, {"SKYLAUNCH_HOME": str(tmp_path)})
    request = replace(call.request, purpose=Purpose("controller", "jobs-controller"))
    with mock.patch.object(delivery, "deliver") as deliver:
        files.undo_patches(call.env, request, Nodes(Cluster(request.cluster)))
    assert deliver.called == is_equipped


def test_a_warm_launch_adds_no_line_and_runs_no_program(world, monkeypatch):
    world.launch("warm")
    ledger = Ledger(world.clouds.folder / "home")
    before = ledger.file.read_bytes()
    monkeypatch.setattr("subprocess.run", lambda *asked, **more: pytest.fail(f"it ran {asked}"))
    again = world.at(1).caller(cluster="warm", ledger="s3://team/ledger")
    assert not again.ensure_machines().changed
    assert (ledger.file.read_bytes(), again.warnings) == (before, [])


@pytest.mark.parametrize("ledger", [None, "ftp://nowhere"])
def test_a_ledger_that_cannot_be_written_never_stops_a_down(world, ledger):
    world.launch("doomed")
    folder = world.clouds.folder / "home" / "ledger"
    shutil.rmtree(folder)
    folder.write_text("not a folder")
    call = world.at(1).caller(cluster="doomed", ledger=ledger)
    assert call(ending.tear_down).changed
    assert not world.gcp.instances()
    assert any("ledger" in warning for warning in call.warnings)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"since": "last week"}, "sky_since.*a date such as"),
        ({"since": "01/02/2030"}, "sky_since.*a date such as"),
        ({"since": "2029"}, "sky_since.*a date such as"),
        ({"since": "1d", "until": "2d"}, "is not before the end"),
        ({"group_by": "team"}, "label:NAME"),
        ({"report_file": "costs.pdf"}, r"End its name in \.html or \.csv"),
        ({"ledger": "/mnt/ledger"}, "sky_ledger: this is no bucket"),
    ],
)
def test_bad_input_gets_one_clear_error(given, words, tmp_path):
    with pytest.raises(InputError, match=words):
        Caller(given, {"SKYLAUNCH_HOME": str(tmp_path)})(cost_verb.report)
