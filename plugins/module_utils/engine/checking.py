"""`check`: whose credentials each provider has and, with `sky_deep`, whether a launch there would get what it needs."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ..cluster.model import Health
from ..cluster.rehearsal import Finding, Rehearses, finding
from ..errors import SkyError
from ..parallel import each
from ..plan.choice import Choice
from ..providers import registry
from .environment import Environment
from .model import Cluster, Part, Plan, Sources
from .request import Request

Row = dict[str, Any]
_SUMMARIES = {True: "nothing stands in the way", False: "it would fail", None: "not all could be tried"}


def check(env: Environment, request: Request) -> list[Row]:
    """Those that the user named, or else all."""
    names = [name for name in registry.names() if env.is_asked_for(name)] or list(registry.names())
    if deep := request.get("deep", False):
        _checked = request.task  # a fault in it is the user's, and not each provider's

    def examine(name: str) -> Row:
        health = _health(env, name)
        row = {"name": name, "enabled": not health.problems, "identity": health.identity}
        row["problems"] = list(health.problems)
        if deep:
            row["rehearsal"] = None if health.problems else _rehearse(env, request, name)
        return row

    report = each(examine, names)
    for row in report:
        env.say("\n  ".join(_in_words(row)))
    env.note(Part("providers", report))
    return report


def _health(env: Environment, name: str) -> Health:
    if not env.has_credentials(name):
        return Health(None, (f"No credentials. {registry.about(name).credentials_hint}",))
    try:
        return env.provider(name).check()
    except SkyError as error:
        return Health(None, (str(error),))


def _rehearse(env: Environment, request: Request, name: str) -> Row | None:
    """Of the first choice that a launch would try on this provider."""
    from . import planning

    provider = env.provider(name)
    if not isinstance(provider, Rehearses):
        return None
    alone = replace(env, listed=(name,), named_outrank_listed=False, check_mode=True)
    chosen: list[Choice] = []

    def plan() -> str:
        ranked = planning.rank(alone, request, Sources(), whole=False)[0]
        chosen.extend(choice for choice in ranked if choice.offer.place.provider == name)
        if not chosen:
            raise SkyError("Nothing there fits the task.")
        return _offer_in_words(chosen[0])

    findings = [finding("plan", plan)]
    if chosen:
        spec = planning.spec_for(alone, request, Plan(Cluster(request.cluster), (chosen[0],)), chosen[0])
        findings.append(finding("task", lambda: " ".join(provider.validate(spec)) or "Its settings are valid."))
        if findings[-1].verdict == "passed":
            findings += provider.rehearse(spec)
    offer = chosen[0].as_result() if chosen else None
    return {"ready": _is_ready(findings), "offer": offer, "findings": [asdict(one) for one in findings]}


def _is_ready(findings: list[Finding]) -> bool | None:
    verdicts = {one.verdict for one in findings}
    return False if "failed" in verdicts else None if "unknown" in verdicts else True


def _offer_in_words(choice: Choice) -> str:
    offer = choice.offer
    kind = [offer.instance_type or "node", str(offer.accelerator or ""), "spot" if offer.use_spot else ""]
    return f"The first choice is {choice.num_nodes}x {' '.join(filter(None, kind))} on {offer.place}."


def _in_words(row: Row) -> list[str]:
    state = "enabled" if row["enabled"] else "not enabled"
    lines = [f"{row['name']}: {state}" + (f", as {row['identity']}" if row["identity"] else ""), *row["problems"]]
    if rehearsal := row.get("rehearsal"):
        lines += [f"{one['verdict']:<7} {one['subject']}: {one['detail']}" for one in rehearsal["findings"]]
        lines.append(f"A launch there: {_SUMMARIES[rehearsal['ready']]}.")
    elif "rehearsal" in row and row["enabled"] and not registry.about(row["name"]).capabilities.own_machines:
        lines.append("sky_deep tries nothing more on this provider.")
    return lines
