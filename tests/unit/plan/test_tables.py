from ansible_collections.skylaunch.cluster.plugins.module_utils.plan import accelerator_list, table
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.matching import rank
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place, Stock

from tests.unit.plan.helpers import CAPABILITIES, by_provider, offer, task

SOURCES = by_provider(
    *(offer("kubernetes/" + context, 0, "L4:1", None) for context in ("one", "two")),
    offer("gcp/r/a", 1, "L4:1"),
    offer("gcp/s/b", 2, "L4:1"),
    offer("gcp/s/b", 0.03, "L4:1", use_spot=True),
    offer("aws/r/a", 3, "T4:1"),
)
CHOICES = rank(task(2, accelerators=["L4", "T4"], disk_tier="ultra"), SOURCES, CAPABILITIES)


def test_the_plan_has_a_row_for_each_provider_accelerator_and_context():
    assert table.plan_table(CHOICES, CAPABILITIES).splitlines() == [
        "PLACE           INSTANCE  NODES  CPUS  MEMORY (GiB)  ACCELERATORS  HOURLY COST",
        "kubernetes/one  -         2      8     32            L4:1          $0.00        <- chosen",
        "kubernetes/two  -         2      8     32            L4:1          $0.00",
        "gcp/r/a         m         2      8     32            L4:1          $2.00",
        "aws/r/a         m         2      8     32            T4:1          $6.00",
    ]
    shortened = [result["infra"] for result in table.considered(CHOICES, limit=1)]
    assert shortened == ["kubernetes/one", "gcp/r/a", "aws/r/a"]


def test_the_notes_give_the_most_it_can_cost_and_what_is_left_out():
    most, left_out, disk = table.plan_notes(CHOICES[-1], CAPABILITIES, max_hours=4)
    assert "at most $24.00" in most and "disks, addresses and egress" in left_out and "ultra" in disk
    assert "$144.00 a day, with no limit" in table.plan_notes(CHOICES[-1], CAPABILITIES)[0]
    assert table.plan_notes(CHOICES[0], CAPABILITIES) == []


def test_gpus_shows_prices_and_stock():
    one, two = Place("kubernetes", "one"), Place("kubernetes", "two")
    stock = [Stock(one, "L4", total=4, free=3, node="n1"), Stock(one, "L4", (1, 2, 4), 4, 3), Stock(two, "L4")]
    assert accelerator_list.table(accelerator_list.rows(SOURCES, stock)).splitlines() == [
        "ACCELERATOR  COUNT  PLACE  INSTANCE  CPUS  MEMORY (GiB)  HOURLY  SPOT     SPOT PLACE",
        "L4           1      gcp/r  m         8     32            $1.00   $0.0300  gcp/s",
        "T4           1      aws/r  m         8     32            $3.00   -        -",
        "",
        "ACCELERATOR  PLACE           COUNTS FOR ONE NODE  TOTAL    FREE",
        "L4           kubernetes/one  1, 2, 4              4        3",
        "L4           kubernetes/two  -                    unknown  unknown",
        "",
        "PLACE           NODE  ACCELERATOR  TOTAL  FREE",
        "kubernetes/one  n1    L4           4      3",
    ]
    assert accelerator_list.table(accelerator_list.rows(SOURCES, stock, name="H100")) == "No accelerator matches."


def test_gpus_filters_and_shows_the_price_that_a_launch_would_pay(lists):
    rows = accelerator_list.rows(lists, name="a100", count=8, provider="gcp", region="us-central1")
    assert [(row["accelerator"], row["infra"]) for row in rows] == [
        ("A100", "gcp/us-central1"),
        ("A100-80GB", "gcp/us-central1"),
    ]
    launch = rank(task(accelerators="A100:8", infra="gcp/us-central1"), lists, CAPABILITIES)[0]
    assert rows[0]["hourly_cost"] == launch.hourly_cost


def test_gpus_puts_common_ones_first():
    offers = [offer("aws/r/a", 1, f"{name}:1") for name in ("V100", "K80", "Gaudi", "H100")]
    assert [row["accelerator"] for row in accelerator_list.rows({"aws": offers})] == ["H100", "V100", "Gaudi", "K80"]
