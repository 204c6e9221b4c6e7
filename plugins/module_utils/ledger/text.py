"""A report for the terminal, and as CSV."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable

from ..plan.columns import render
from .report import LEAVES_OUT, Report, Row, cost_in_words, end_in_words, machines_in_words, time_in_words
from .window import stamp

_MOST_LINES = 40
COLUMNS = (
    *("name", "owner", "infra", "started_at", "ended_at", "hours", "cost", "estimated", "min_cost", "max_cost"),
    *("ended_after", "ended_before", "status", "kind", "cluster", "provider", "instance_type", "accelerators"),
    *("use_spot", "nodes", "node_hours", "price", "labels"),
)
# A spreadsheet that is set to another separator begins a cell after each of these too.
_BEFORE_A_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-+=@\uff0b\uff0d\uff1d\uff20])")


def period_in_words(report: Report) -> str:
    since, until = (time_in_words(stamp(moment)) for moment in report.window)
    return f"{since} to {until} UTC" if report.window.since else f"the beginning to {until} UTC"


def tables(report: Report) -> str:
    if not report.rows:
        return f"The ledger has nothing that ran from {period_in_words(report)}."
    header = ("NAME", "KIND", "OWNER", "PLACE", "MACHINES", "STARTED", "ENDED", "HOURS", "COST")
    rows = [
        (
            *(row["name"], row["kind"], row["owner"], row["infra"], machines_in_words(row)),
            *(time_in_words(row["started_at"]), end_in_words(row), f"{row['hours']:.2f}", cost_in_words(row)),
        )
        for row in report.rows[:_MOST_LINES]
    ]
    groups = [(each["name"], f"{each['node_hours']:.2f}", cost_in_words(each)) for each in report.ranked_groups]
    lines = [render(header, map(_printable, rows)), *_more(len(report.rows), "earlier rows"), ""]
    lines += [render((report.by.upper(), "NODE HOURS", "COST"), map(_printable, groups[:_MOST_LINES]))]
    lines += [*_more(len(groups), "cheaper ones"), ""]
    lines += [f"Total, from {period_in_words(report)}: {cost_in_words(report.total.as_result())}"]
    if report.total.estimated:
        lines.append("Where nobody saw a machine end or start, the middle between the bounds is counted.")
    return "\n".join([*lines, LEAVES_OUT])


def _more(count: int, what: str) -> list[str]:
    return [f"{count - _MOST_LINES} {what} are in the result and in a CSV report."] if count > _MOST_LINES else []


def _printable(cells: Iterable[str | None]) -> list[str | None]:
    """Another controller's names must not steer this terminal."""
    return [cell and "".join(each if each.isprintable() else "?" for each in cell) for cell in cells]


def as_csv(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows([_cell(row[column]) for column in COLUMNS] for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False, sort_keys=True) if value else None
    if isinstance(value, bool):
        return str(value).lower()
    return _BEFORE_A_FORMULA.sub("'", value) if isinstance(value, str) else value
