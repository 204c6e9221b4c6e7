"""`metrics`: what each node uses of its processors, memory, disks and GPUs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from ..errors import SkyError
from ..parallel import outcomes
from ..plan.columns import render
from . import locate
from .environment import Environment
from .model import Cluster, Part
from .nodes import Node, open_nodes
from .request import Request

_BARS = "▁▂▃▄▅▆▇█"
_BAR_SECONDS, _BAR_COUNT = 300, 12
_NO_GPUS = "its GPUs can't be read. "


def show(env: Environment, request: Request, found: Cluster | None = None) -> list[dict[str, Any]]:
    """A node that does not answer has an `error`, and hides no other."""
    with open_nodes(env, locate.require(env, request, found, up=True)) as nodes:
        answers = outcomes(_ask, nodes)
        rows = [_row(node, answer) for node, answer in zip(nodes, answers, strict=True)]
    if all("error" in row for row in rows):
        raise SkyError(rows[0]["error"])
    env.note(Part("metrics", rows))
    env.say(tables(rows))
    for row in rows:
        if problem := row.get("error") or row["gpu_problem"]:
            env.warn(f"Node {row['node']}: {'' if 'error' in row else _NO_GPUS}{problem}")
    return rows


def _ask(node: Node) -> dict[str, Any]:
    if node.machine.state != "running":
        raise SkyError(f"It is {node.machine.state}.")
    node.reach()
    return dict(node.agent.call("usage.report"))


def _row(node: Node, answer: dict[str, Any] | Exception) -> dict[str, Any]:
    if isinstance(answer, Exception) and not isinstance(answer, SkyError):
        raise answer
    return {"node": node.index, **({"error": str(answer)} if isinstance(answer, Exception) else answer)}


def tables(rows: Sequence[dict[str, Any]]) -> str:
    answered = [row for row in rows if "error" not in row]
    machines = [
        (
            row["node"],
            f"{_percent(row['cpu_percent'])} of {row['cpus']:g}",
            _bars(row, (sample["cpu_percent"] for sample in row["history"])),
            _share(**row["memory"]),
            _bars(row, (100 * sample["memory_used_gib"] / row["memory"]["total_gib"] for sample in row["history"])),
            _share(**row["disk"]),
        )
        for row in answered
    ]
    gpus = [
        (
            row["node"],
            gpu["index"],
            gpu["name"] or None,
            _percent(gpu["percent"]),
            _bars(row, (dict(enumerate(sample["gpu_percents"])).get(number) for sample in row["history"])),
            _share(gpu["memory_used_gib"], gpu["memory_total_gib"]),
        )
        for row in answered
        for number, gpu in enumerate(row["gpus"])
    ]
    volumes = [
        (row["node"], volume["path"], _share(volume["used_gib"], volume["total_gib"]))
        for row in answered
        for volume in row["volumes"]
    ]
    parts = (
        (("NODE", "CPU", "LAST HOUR", "MEMORY", "LAST HOUR", "DISK"), machines),
        (("NODE", "GPU", "MODEL", "USE", "LAST HOUR", "MEMORY"), gpus),
        (("NODE", "VOLUME", "SPACE"), volumes),
    )
    return "\n\n".join(render(header, lines) for header, lines in parts if lines)


def _percent(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.0f}%"


def _share(used_gib: float | None, total_gib: float | None) -> str:
    return "unknown" if used_gib is None or not total_gib else f"{used_gib:.1f}/{total_gib:.1f} GiB"


def _bars(row: dict[str, Any], percents: Iterable[float | None]) -> str:
    """One for each five minutes, by the node's own clock. The lowest is for no use at all, and a dot for no reading."""
    spans: list[list[float]] = [[] for _span in range(_BAR_COUNT)]
    for sample, percent in zip(row["history"], percents, strict=True):
        if percent is not None:
            spans[min((row["at"] - sample["at"]) // _BAR_SECONDS, _BAR_COUNT - 1)].append(percent)
    return "".join(_bar(fmean(span)) if span else "·" for span in reversed(spans))


def _bar(percent: float) -> str:
    return _BARS[0 if percent < 1 else min(1 + int(percent / 100 * (len(_BARS) - 1)), len(_BARS) - 1)]
