"""The costs of the jobs controller's work: whose each cluster is, one budget for several, and their history."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..engine import budget, history, locate
from ..engine.environment import Environment
from ..engine.model import Part
from ..engine.nodes import Node
from ..engine.request import Purpose, Request
from ..errors import InputError, SkyError
from ..ledger.outlook import Outlook, seconds_bought
from ..ledger.periods import periods
from ..ledger.report import node_hours
from ..ledger.store import Ledger
from ..ledger.window import Window
from ..node.stages import read_record, write_record
from ..plan.choice import Choice
from ..plan.columns import dollars


def terms(request: Request, kind: str, name: str, chosen: Sequence[Choice]) -> dict[str, Any] | None:
    """What a submission's order holds under `account`. A stored format."""
    if kind == "job" and request.get("pool"):  # the worker that it borrows stays the pool's
        return None
    found: dict[str, Any] = {"kind": kind, "name": name}
    if request.task_file.parallel and chosen:  # so that the tasks of a group run out together
        costs = [choice.hourly_cost or 0 for choice in chosen]
        found["shares"] = [cost / sum(costs) if all(costs) else 1 / len(costs) for cost in costs]
    return found


def purpose_of(order: Mapping[str, Any], folder: Path) -> Purpose | None:
    found = order.get("account")
    return Purpose(found["kind"], found["name"], folder.name) if found else None


def refuse_budget_for_pool(request: Request) -> None:
    if budget.wanted(request):
        raise InputError(
            "sky_max_total_cost: a pool's workers serve many jobs, so neither they nor those jobs take a budget. "
            "Leave it out, and bound the workers with sky_max_hourly_cost."
        )


def show_budget(env: Environment, request: Request, chosen: Sequence[Choice]) -> None:
    """The hours that it buys: of all the tasks of a group together, or of the dearest in a pipeline."""
    if limit := budget.wanted(request):
        costs = [choice.hourly_cost or 0 for choice in chosen]
        outlook = Outlook(limit, 0, sum(costs) if request.task_file.parallel else max(costs))
        env.note(Part("budget", {"limit": limit, "spent": 0, "hours_left": outlook.hours}))
        whose = " Each job has one of its own." if request.get("num_jobs", 1) > 1 else ""
        env.say(f"{outlook.in_words()} It counts across recoveries, and leaves out the jobs controller.{whose}")


def within_budget(env: Environment, request: Request, order: Mapping[str, Any], position: int) -> Request:
    """The request for one launch, with what is left as the cluster's budget, which holds if this controller dies."""
    if budget.wanted(request) is None or request.purpose is None:
        return request
    if locate.find(env, request).machines:  # it keeps what it was given
        return request.with_variables(max_total_cost=None)
    left, limit = _left_of_budget(env, request, order, position)
    if left < round(limit, 6):
        env.say(f"{dollars(left)} is left of the budget of {dollars(limit)}.")
    return request.with_variables(max_total_cost=left)


def why_spent(env: Environment, request: Request, order: Mapping[str, Any], position: int) -> str | None:
    """For a job that has lost its cluster: the refusal that a new one would meet."""
    if budget.wanted(request) and request.purpose and request.purpose.kind == "job":
        try:
            _left_of_budget(env, request, order, position)
        except InputError as refusal:
            return str(refusal)
    return None


def _left_of_budget(env: Environment, request: Request, order: Mapping[str, Any], position: int) -> tuple[float, float]:
    """What is left, and of how much. The clusters so far count with the most that they can have cost."""
    shares, now = order["account"].get("shares"), time.time()
    limit = request.get("max_total_cost") * (shares[position] if shares else 1)
    account = request.purpose and request.purpose.account
    spent, own_prices = 0.0, []
    for period in periods(Ledger(env.home).read(env.warn), now):
        subject = period.subject
        is_own = subject.cluster == request.cluster.name
        if subject.account == account and (is_own or not shares):
            spent += (subject.price or 0) * node_hours(period.runs, Window(0, now))[2]
            own_prices += [subject.price or 0] * is_own
    left, hourly_cost = round(limit - spent, 6), min(own_prices, default=0) * request.task.num_nodes
    # A cluster that ends at its deadline leaves a few cents.
    if left <= 0 or seconds_bought(left, hourly_cost) < budget.LEAST_SECONDS:
        whose = "this task's share" if shares else "the budget"
        raise InputError(f"sky_max_total_cost: {whose} of {dollars(limit)} is spent. Launch the job again with more.")
    return left, limit


def fetch_history(env: Environment, request: Request, head: Node) -> None:
    """Adds what the jobs controller has recorded to this home's ledger. One on this machine writes there itself."""
    if head.channel.is_local or env.check_mode:
        return
    ledger = Ledger(env.home)
    bookmark = ledger.bookmark(env.key)
    machine = [head.machine.id, head.machine.record and head.machine.record.created_at]
    try:
        before = read_record(bookmark)
        offset = before.get("offset", 0) if before.get("machine") == machine else 0
        while (answer := head.runtime_agent.call_once("history.since", {"offset": offset}))["offset"] > offset:
            ledger.append(line.encode() for line in answer["lines"])
            offset = answer["offset"]
        if before.get("offset") != offset or before.get("machine") != machine:
            write_record(bookmark, {"machine": machine, "offset": offset})
            history.share(env, request)
        if not answer["has_work"]:
            ledger.due_mark(env.key).unlink(missing_ok=True)
    except (SkyError, OSError) as error:
        env.warn(f"The jobs controller's history of costs was not fetched: {error}")


def was_due_since(env: Environment, moment: float) -> bool:
    """Whether the jobs controller in hand got work after that, of which this home has not fetched the end."""
    with contextlib.suppress(OSError):
        return Ledger(env.home).due_mark(env.key).stat().st_mtime > moment
    return False


def is_fetched(env: Environment) -> bool:
    """Whether this home has all that the jobs controller in hand has recorded, as far as it knows."""
    with contextlib.suppress(OSError):
        ledger = Ledger(env.home)
        return ledger.bookmark(env.key).exists() and not ledger.due_mark(env.key).exists()
    return False
