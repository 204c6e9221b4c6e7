"""Brings one cluster up, in a process of its own, so that a cancellation can end it at any point.

`managed.launcher` reads its orders as JSON, prints progress, and ends with a marked line that holds the outcome.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..cluster.failures import DeniedError, NoCapacityError
from ..engine import codec, files, planning
from ..engine.describe import describe_cluster
from ..engine.environment import Environment
from ..engine.failover import NowhereError
from ..engine.launch import bring_up
from ..engine.model import Plan
from ..engine.request import Request
from ..errors import InputError, NoGpuError, SkyError
from ..node.stages import write_private
from . import accounting, serve_launch
from .clusters import Launched, Preference, Target
from .site import Site

OUTCOME_MARK = "\x1e"


def _tell(line: str) -> None:
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def _is_in(place: object, prefix: str | None) -> bool:
    return prefix is not None and f"{place}/".startswith(f"{prefix}/")


def plan_with(env: Environment, request: Request, preference: Preference) -> Plan:
    plan = planning.plan(env, request, show=False, whole=True)
    if plan.cluster.machines:
        return plan
    choices = [each for each in plan.choices if preference.only is None or _is_in(each.offer.place, preference.only)]
    if not choices:
        raise InputError(f"{request.task.origin}: a group runs in one region, and nothing in {preference.only} fits.")
    if preference.replica:
        choices = serve_launch.arranged(choices, preference.replica)
    remembered = env.cache.place

    def turn(place: object) -> tuple[bool, bool, bool]:
        return (place != remembered, _is_in(place, preference.last), not _is_in(place, preference.first))

    return replace(plan, choices=tuple(sorted(choices, key=lambda choice: turn(choice.offer.place))))


def carry_out(orders: dict[str, Any]) -> Launched:
    site, target = Site(Path(orders["folder"])), Target(**orders["target"])
    env, request = site.open(target, _tell)
    preference = orders["preference"] and Preference.from_json(orders["preference"])
    try:
        return _bring_up(site, target, env, request, preference)
    except serve_launch.OverCapError as error:
        return Launched("over_cap", str(error), hourly_cost=error.cheapest)
    except NowhereError as error:
        return Launched("refused" if error.is_hopeless else "no_resource", str(error))
    except NoCapacityError as error:
        return Launched("no_resource", str(error))
    except (InputError, DeniedError, NoGpuError) as error:
        return Launched("refused", str(error))
    except SkyError as error:
        return Launched("broken", str(error))


def _bring_up(
    site: Site, target: Target, env: Environment, request: Request, preference: Preference | None
) -> Launched:
    """Without a preference the cluster is a pool's worker, which needs only the job's files."""
    wish = preference.replica if preference else None
    if wish:
        env, request = serve_launch.without_launch_hint(env, request), serve_launch.as_replica(request, wish)
    if preference is None:
        nodes = files.send(env, request, planning.plan_job(env, request, workdir_only=False))
    else:
        request = accounting.within_budget(env, request, site.order(target), target.position)
        plan = plan_with(env, request, preference)
        nodes = bring_up(env, request, serve_launch.with_ports_closed(plan, wish) if wish else plan)
    write_private(site.nodes_file(target), codec.encode(nodes))
    cluster = describe_cluster(nodes.cluster.machines)
    addresses = [node["internal_ip"] or node["external_ip"] for node in cluster["nodes"]]
    launched = Launched("up", "", cluster["infra"], cluster["hourly_cost"], addresses)
    return serve_launch.reach(env, request, nodes, wish, launched) if wish else launched


def _end_with_the_daemon() -> None:
    """It keeps our input open for as long as it lives and wants the launch."""
    while os.read(0, 1):
        pass
    os.kill(0, signal.SIGKILL)


if __name__ == "__main__":
    given = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_the_daemon, daemon=True).start()
    _tell(OUTCOME_MARK + json.dumps(asdict(carry_out(given))))
