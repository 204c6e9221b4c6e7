"""A report as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

import heapq
import math
from typing import Any

from ..plan.columns import dollars
from ..template_folder import TEMPLATES
from . import report as reports
from .report import Report
from .text import period_in_words
from .window import DAY

_MOST_ROWS = 2000  # a browser takes seconds to lay out more
_COLOURS = 6  # the cheaper groups share one more
_LEAST_DAYS, _MOST_DATES = 7, 8
_LEFT, _WIDTH, _TOP, _HEIGHT = 70, 900, 12, 220


def as_html(report: Report) -> str:
    import jinja2

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters.update(
        cost=reports.cost_in_words,
        machines=reports.machines_in_words,
        moment=reports.time_in_words,
        end=reports.end_in_words,
    )
    groups, rows = report.ranked_groups, report.rows
    colours = {group["name"]: index for index, group in enumerate(groups[:_COLOURS])}
    if len(rows) > _MOST_ROWS:
        rows = heapq.nlargest(_MOST_ROWS, rows, key=lambda row: math.inf if row["cost"] is None else row["cost"])
    return environment.from_string((TEMPLATES / "costs.html.j2").read_text(encoding="utf-8")).render(
        period=period_in_words(report),
        total=report.total.as_result(),
        caveats=report.caveats,
        by=report.by,
        groups=groups[:_MOST_ROWS],
        colours=colours,
        other_colour=_COLOURS,
        chart=_chart(report, colours) if report.days else None,
        rows=rows,
        row_count=len(report.rows),
        leaves_out=reports.LEAVES_OUT,
    )


def _chart(report: Report, colours: dict[str, int]) -> dict[str, Any]:
    """From the first day with any cost to the end of the window."""
    last = max(*report.days, math.ceil(report.window.until / DAY) - 1)
    first = max(int(report.window.since // DAY), min(*report.days, last - _LEAST_DAYS + 1))
    pitch = _WIDTH / (last - first + 1)
    highest = max(sum(spent.values()) for spent in report.days.values())
    step = _round_step(highest / 4)
    steps = math.ceil(highest / step)
    scale, floor = _HEIGHT / (steps * step), _TOP + _HEIGHT
    bars = []
    for day, spent in sorted(report.days.items()):
        stack: dict[int, float] = {}
        for group, cost in spent.items():
            colour = colours.get(group, _COLOURS)
            stack[colour] = stack.get(colour, 0) + cost
        parts, top = [], float(floor)
        for colour, cost in sorted(stack.items()):
            top -= cost * scale
            parts.append({"colour": colour, "y": round(top, 2), "height": round(cost * scale, 2)})
        left = round(_LEFT + (day - first + 0.12) * pitch, 2)
        bars.append({"x": left, "parts": parts, "title": f"{reports.date_of(day)}: {dollars(sum(spent.values()))}"})
    dated = range(first, last + 1, math.ceil((last - first + 1) / _MOST_DATES))
    decimals = 0 if step >= 1 else max(2, -math.floor(math.log10(step)))
    return {
        "left": _LEFT,
        "right": _LEFT + _WIDTH,
        "floor": floor,
        "bar_width": round(pitch * 0.76, 2),
        "bars": bars,
        "lines": [(round(floor - n * step * scale, 2), f"${n * step:,.{decimals}f}") for n in range(steps + 1)],
        "dates": [(round(_LEFT + (day - first + 0.5) * pitch, 2), reports.date_of(day)) for day in dated],
    }


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(max(least, 0.0001)))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
