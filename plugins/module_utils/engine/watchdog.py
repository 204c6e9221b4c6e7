"""Looks after machines that have no skylet to do it, and says when their watchdog will end them."""

from __future__ import annotations

import time

from ..errors import SkyError
from ..node.layout import DEADLINE_FILE, HEARTBEAT_FILE, PATIENCE_FILE
from ..parallel import each
from . import rules
from .environment import Environment
from .model import Cluster, Part
from .nodes import Node, open_nodes
from .request import Request

_LOGIN_SECONDS, _BOOT_SECONDS = 10, 300
# Prints what holds afterwards. An earlier version's watchdog has no file for its patience, and keeps its hour.
_RENEW = '[ ! -e "$1" ] || touch "$1" || exit; [ ! -e "$2" ] || { echo "$3" > "$2" && cat "$2"; }'
# In one step, as the watchdog may read at any moment. An image that ignores user data has no folder for it.
_SET_DEADLINE = '[ ! -d "${1%/*}" ] || { echo "$2" > "$1.$$" && mv -f "$1.$$" "$1"; }'


def set_deadline(env: Environment, cluster: Cluster, expires_at: float | None) -> None:
    """On the machines that run, set up or not."""

    def tell(node: Node) -> None:
        node.admit(_BOOT_SECONDS if node.is_in_first_boot else _LOGIN_SECONDS, add_key=True)
        moment = "none" if expires_at is None else str(int(expires_at))
        done = node.channel.run_once(["sh", "-c", _SET_DEADLINE, "sh", str(DEADLINE_FILE), moment])
        if done.status:
            raise SkyError(f"The watchdog of {node.name} could not be given its new deadline: {done.complaint}")

    with open_nodes(env, cluster) as nodes:
        each(tell, [node for node in nodes if node.machine.state == "running" and node.runs_boot_script])


def renew(env: Environment, request: Request, cluster: Cluster) -> None:
    """A boot starts the watchdog's time afresh, so machines that were just made need no login."""
    if not cluster.machines:
        return
    capabilities = env.provider(cluster.place.provider).about.capabilities
    if not (capabilities.rented and capabilities.boot_script):
        return
    patience = rules.watchdog_seconds(request)
    has_budget = any(machine.record and machine.record.budget for machine in cluster.machines)

    def visit(node: Node) -> int | None:
        node.admit(_LOGIN_SECONDS, add_key=True)
        files = (str(HEARTBEAT_FILE), str(PATIENCE_FILE))
        done = node.channel.run_once(["sh", "-c", _RENEW, "sh", *files, str(patience or "none")])
        if done.status:
            raise SkyError(f"{node.name}: {done.complaint}")
        return patience if done.text.strip() else rules.WATCHDOG_SECONDS

    if not (cluster.created or env.check_mode):
        try:
            if cluster.new_deadline and cluster.started_at and has_budget:
                set_deadline(env, cluster, cluster.new_deadline.expires_at)
            with open_nodes(env, cluster) as nodes:
                held = each(visit, [node for node in nodes if node.machine.state == "running"])
        except SkyError as error:
            env.warn(f"Not every machine's watchdog was renewed, so it may end them sooner. {error}")
            return
        patience = min(filter(None, held), default=None) if held else patience
    ends_at = patience and time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + patience))
    env.note(Part("cluster.watchdog_ends_at", ends_at))
    if ends_at:
        ending = "deletes" if cluster.watchdog_deletes else "stops"
        env.say(
            f"The watchdog {ending} these machines at {ends_at}, unless a skylet looks after them or this task runs "
            "again. See watchdog_minutes."
        )
