"""From sightings to costs."""

import csv
import io
import random

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Budget, Record
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger import text
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger.sightings import Seen, Sighting, Site, Subject

from tests.unit.ledger.made_up import HOUR, moment, report_of, whole_life

SITE = Site("sky-train", "gcp", "east")
SUBJECT = Subject("train", "ada", "gcp/east", moment(0), 1.0)


def seen(hour, state="billing", started=None, stopped=None, ends_by=None, **more):
    times = (None if each is None else moment(each) for each in (started, stopped, ends_by))
    return Sighting(moment(hour), SITE, SUBJECT, (Seen("m", state, moment(0), *times),), **more)


def bounds(*sightings, now=100):
    return [(row["min_cost"], row["max_cost"]) for row in reversed(report_of(sightings, now).rows)]


@pytest.mark.parametrize("tells_times", [True, False])
@pytest.mark.parametrize("seed", range(100))
def test_the_true_cost_lies_within_the_bounds_in_any_order_and_with_any_repeats(seed, tells_times):
    """Each run is seen at least once. Some ends and starts are a controller's own, and others are found later."""
    dice = random.Random(seed)
    hour, truth, sightings = 0, 0, []
    for _run in range(dice.randint(1, 6)):
        start, end = hour, hour + dice.randint(2, 9)
        started = start if tells_times else None
        if dice.random() < 0.5:
            sightings.append(seen(start, started=started, asked_at=moment(start)))
        sightings += [seen(dice.uniform(start, end), started=started) for _look in range(dice.randint(1, 3))]
        hour, truth = end + dice.randint(1, 5), truth + end - start
        if dice.random() < 0.5:
            sightings.append(seen(end, started=started, ended=("m",)))
        elif not tells_times or dice.random() < 0.5:
            sightings.append(seen(dice.uniform(end, hour), "off", started, end if tells_times else None))
    sightings.append(Sighting(moment(hour), SITE))
    total = report_of(sightings).total
    assert total.min_cost - 1e-6 <= truth <= total.max_cost + 1e-6
    assert total.estimated or total.cost == pytest.approx(truth, abs=0.1)
    assert report_of(dice.sample(sightings * 2, 2 * len(sightings))).rows == report_of(sightings).rows


def test_a_machine_that_a_listing_missed_has_not_ended():
    assert bounds(seen(0), Sighting(moment(1), SITE), seen(2), seen(5, ended=("m",))) == [(5, 5)]


def test_a_colleagues_clock_that_is_ahead_does_not_bring_a_deleted_machine_back():
    assert bounds(seen(0), seen(5, ended=("m",)), seen(5.01)) == [(5, 5)]


def test_a_head_that_announced_its_end_and_failed_to_end_bills_on():
    assert bounds(seen(0, started=0), seen(1, started=0, ended=("m",)), seen(9, started=0), now=9) == [(9, 9)]


def test_a_deadline_bounds_an_end_that_nobody_saw():
    assert bounds(seen(1, ends_by=4)) == bounds(seen(1, ends_by=4), Sighting(moment(50), SITE)) == [(1, 4)]
    assert report_of([seen(1, ends_by=4)]).rows[0]["status"] == "ended"


def test_a_short_run_of_several_machines_is_one_row():
    [row] = report_of(whole_life("brief", 1, 1, nodes=3)).rows
    assert (row["nodes"], row["cost"]) == (3, 0)


def test_an_unknown_price_is_never_counted_as_nothing():
    made = report_of(whole_life("priced", 0, 2) + whole_life("odd", 0, 5, price=None, nodes=2, owner="bo"))
    totals = made.totals()
    assert (totals["cost"], totals["unpriced_node_hours"], totals["complete"]) == (4, 10, False)
    assert [(group["name"], group["cost"]) for group in totals["groups"]] == [("ada", 4), ("bo", None)]
    assert "$4.00, plus 10.0 h with no price" in text.tables(made)
    assert {row["name"]: row["cost"] for row in csv.DictReader(io.StringIO(text.as_csv(made.rows)))}["odd"] == ""


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t=1", "\uff1d1", "a;=1+1", 'a";"=1', "a\n=1", "a,=1"]
)
def test_no_name_becomes_a_formula_whatever_the_separator(name):
    written = text.as_csv(report_of(whole_life(name, 0, 1, owner=name, labels={"team": name})).rows)
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator) for cell in row]
        assert [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@", "\uff1d"))] == []
    assert next(csv.DictReader(io.StringIO(written, newline="")))["name"].replace("'", "") == name


def test_a_name_cannot_steer_the_terminal():
    assert "\x1b" not in text.tables(report_of(whole_life("\x1b[2J", 0, 1, owner="\x1b[H")))


@pytest.mark.parametrize("folder", [None, "abc"])
def test_a_record_keeps_its_budget(folder):
    record = Record(ClusterId("ada", "train"), folder=folder, budget=Budget(9.5, 1.25, 1000, True, 1000 + HOUR, 3))
    assert Record.from_labels(record.labels()) == record
