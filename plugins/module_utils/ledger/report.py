"""Prices the periods within a window, and adds them up (pure). An unknown price is counted in hours, never as 0."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..plan.columns import dollars
from ..task import values
from .periods import Period, Run
from .window import DAY, Window, stamp

GROUPINGS = ("owner", "provider", "name", "kind")
LEAVES_OUT = (
    "These are the list prices at launch, not a bill. They leave out disks, volumes, buckets, addresses, traffic, "
    "discounts, taxes and later changes of a spot price, and machines that came and went while no controller looked."
)
_LABEL = "label:"
_NO_GROUP = "(none)"

Row = dict[str, Any]


def grouping(value: Any, where: str) -> str:
    text = str(value).strip()
    if text.lower() in GROUPINGS:
        return text.lower()
    if text.startswith(_LABEL) and text != _LABEL:
        return text
    values.reject(value, where, f"{', '.join(GROUPINGS)}, or label:NAME")


@dataclass(slots=True)
class Total:
    cost: float = 0
    min_cost: float = 0
    max_cost: float = 0
    node_hours: float = 0
    unpriced_node_hours: float = 0
    priced_rows: int = 0
    unpriced_rows: int = 0
    estimated: bool = False

    def add(self, price: float | None, hours: tuple[float, float, float], estimated: bool) -> None:
        likely, least, most = hours
        self.node_hours += likely
        self.estimated |= estimated
        if price is None:
            self.unpriced_node_hours += likely
            self.unpriced_rows += 1
        else:
            self.cost += price * likely
            self.min_cost += price * least
            self.max_cost += price * most
            self.priced_rows += 1

    def as_result(self) -> Row:
        is_known = self.priced_rows or not self.unpriced_rows
        money = {name: round(getattr(self, name), 4) if is_known else None for name in ("cost", "min_cost", "max_cost")}
        hours = {name: round(getattr(self, name), 4) for name in ("node_hours", "unpriced_node_hours")}
        return {**money, **hours, "estimated": self.estimated, "complete": not self.unpriced_rows}


@dataclass
class Report:
    window: Window
    by: str
    rows: list[Row] = field(default_factory=list)  # the latest first
    total: Total = field(default_factory=Total)
    groups: dict[str, Total] = field(default_factory=lambda: defaultdict(Total))
    days: dict[int, dict[str, float]] = field(default_factory=dict)  # each group's dollars, by the day's number
    only: str | None = None  # what narrowed it, in words
    gaps: list[str] = field(default_factory=list)  # the sources that could not be asked or read

    @property
    def caveats(self) -> list[str]:
        """Why the total need not be all that was spent. A page is read without the run's warnings."""
        lacks = [f"The total may be wrong, as this could not be asked or read: {', '.join(self.gaps)}."]
        return lacks * bool(self.gaps) + [f"Only {self.only} was looked for."] * bool(self.only)

    @property
    def ranked_groups(self) -> list[Row]:
        ranked = sorted(self.groups.items(), key=lambda item: (-item[1].cost, item[0]))
        return [{"name": name, **total.as_result()} for name, total in ranked]

    def totals(self) -> Row:
        days = [{"date": date_of(day), "cost": round(sum(self.days[day].values()), 4)} for day in sorted(self.days)]
        return {
            "since": stamp(self.window.since),
            "until": stamp(self.window.until),
            **self.total.as_result(),
            "by": self.by,
            "groups": self.ranked_groups,
            "days": days,
            "leaves_out": LEAVES_OUT,
            "gaps": self.gaps,
        }


def build(periods: Iterable[Period], window: Window, by: str) -> Report:
    report = Report(window, by)
    for period in periods:
        runs = [run for run in period.runs if run.earliest_start <= window.until and run.last_moment > window.since]
        if not runs:
            continue
        hours, price = node_hours(runs, window), period.subject.price
        row = _row(period, runs, hours, window)
        group = (row["labels"].get(by.removeprefix(_LABEL)) if by.startswith(_LABEL) else row[by]) or _NO_GROUP
        report.rows.append(row)
        for total in (report.total, report.groups[group]):
            total.add(price, hours, row["estimated"])
        for run in runs if price else ():
            for day, seconds in _by_day(max(run.start, window.since), min(run.end, window.until)):
                spent = report.days.setdefault(day, {})
                spent[group] = spent.get(group, 0) + seconds / 3600 * (price or 0)
    report.rows.sort(key=lambda row: row["started_at"], reverse=True)
    return report


def node_hours(runs: Iterable[Run], window: Window) -> tuple[float, float, float]:
    """The likely, the least and the most."""
    likely = least = most = 0.0
    for run in runs:
        likely += window.overlap(run.start, run.end)
        least += window.overlap(run.latest_start, run.earliest_end)
        most += window.overlap(run.earliest_start, run.last_moment)
    return likely / 3600, least / 3600, most / 3600


def _row(period: Period, runs: list[Run], hours: tuple[float, float, float], window: Window) -> Row:
    subject, whole = period.subject, period.runs
    start, end, has_ended = whole[0].start, max(run.end for run in whole), period.status == "ended"
    cost, least, most = (None if subject.price is None else round(subject.price * each, 4) for each in hours)
    estimated = any(run.is_estimated for run in runs)
    return {
        "name": subject.name or subject.cluster,
        "kind": subject.kind,
        "cluster": subject.cluster,
        "owner": subject.owner,
        "provider": period.site.provider,
        "infra": subject.infra,
        "instance_type": subject.instance_type,
        "accelerators": subject.accelerators,
        "use_spot": bool(subject.use_spot),
        "status": period.status,
        "started_at": stamp(start),
        "ended_at": stamp(end) if has_ended else None,
        "hours": round(window.overlap(start, end) / 3600, 4),
        "nodes": _most_at_once(runs),
        "node_hours": round(hours[0], 4),
        "price": subject.price,
        "cost": cost,
        "estimated": estimated,
        "min_cost": least,
        "max_cost": most,
        "ended_after": stamp(max(run.earliest_end for run in whole)) if estimated else None,
        "ended_before": stamp(max(run.last_moment for run in whole)) if estimated and has_ended else None,
        "labels": dict(subject.labels),
    }


def _most_at_once(runs: list[Run]) -> int:
    changes = sorted([*((run.start, 1) for run in runs), *((max(run.end, run.start + 1), -1) for run in runs)])
    count = most = 0
    for _moment, change in changes:
        count += change
        most = max(most, count)
    return most


def _by_day(start: float, end: float) -> Iterator[tuple[int, float]]:
    while start < end:
        day = int(start // DAY)
        yield day, min(end, (day + 1) * DAY) - start
        start = (day + 1) * DAY


def date_of(day: int) -> str:
    return stamp(day * DAY)[:10]


def cost_in_words(row: Row) -> str:
    """Of a row or a total: `$3.00`, `about $3.00 ($2.00 to $4.00)`, and what has no price."""
    if row["cost"] is None:
        return "unknown"
    words = dollars(row["cost"])
    if row["estimated"] and dollars(row["min_cost"]) != dollars(row["max_cost"]):
        words = f"about {words} ({dollars(row['min_cost'])} to {dollars(row['max_cost'])})"
    return words if row.get("complete", True) else f"{words}, plus {row['unpriced_node_hours']:.1f} h with no price"


def machines_in_words(row: Row) -> str:
    kind = filter(None, [row["instance_type"] or "node", row["accelerators"], row["use_spot"] and "spot"])
    return f"{row['nodes']}x {' '.join(kind)}"


def time_in_words(moment: str) -> str:
    return moment[:16].replace("T", " ")


def end_in_words(row: Row) -> str:
    return ("~" * row["estimated"] + time_in_words(row["ended_at"])) if row["ended_at"] else row["status"]
