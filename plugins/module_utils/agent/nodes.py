"""Looks at a node, and brings its runtime up to date."""

from __future__ import annotations

import contextlib
import fcntl
import os
import pwd
from typing import Any, Iterator

from ..node import boot, bundles, holds, ray_keeper, ray_node, runtime, skylet_service, stages, volumes
from ..node.layout import DEADLINE_FILE, Layout
from ..node.profile import Profile
from . import end
from .reply import Reply

_CLUSTER_KEY = "cluster-key"
_IDLE_RULE_STAGE = "idle-rule"
_ONE_LAUNCH_RULE = "one-launch-rule.json"
_SKY_DOWN_OF_0_1 = {"idle_minutes": 0, "down": True, "wait_for": "jobs"}  # that version kept no such record


@contextlib.contextmanager
def exclusive(layout: Layout) -> Iterator[None]:
    """Another controller, or this one before its connection dropped, may be at work here."""
    with (layout.root / "agent.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def facts(layout: Layout, reply: Reply, own_machine: bool, boot_script: bool = False) -> dict[str, Any]:
    """What the controller must know before it can say what it wants. Asking counts as looking after the machine."""
    was_booting = boot_script and not boot.script_has_finished()
    has_booted = not was_booting or boot.await_script(reply.say)
    has_watchdog = not own_machine and boot.feed_watchdog()
    if has_watchdog:
        _start_heartbeats(layout)
    return {
        "root": str(layout.root),
        "home": str(Profile(own_machine).home(layout)),
        "user": _user_name(),
        "stages": stages.finished(layout),
        "has_watchdog": has_watchdog,
        "patience": boot.patience(),
        "was_booting": was_booting,
        "has_booted": has_booted,
        "can_keep_disks": boot.watchdog_can_keep_disks(),
    }


def _start_heartbeats(layout: Layout) -> None:
    """Version 0.1 told the skylet that there was no watchdog if it logged in before the boot script had run."""
    settings = stages.read_record(skylet_service.settings_file(layout))
    if settings.get("has_watchdog") is False and not holds.is_ending(layout):
        skylet_service.ensure(layout, {**settings, "has_watchdog": True, "expires_at": None})


def _user_name() -> str | None:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container may run as a user that has no name
        return None


def take_charge(
    layout: Layout, reply: Reply, hold: str, seconds: float, shared_machine: bool, check_mode: bool = False
) -> dict[str, Any]:
    """On the head: keep the idle rule from firing, and settle what all nodes must agree on."""
    if not check_mode:
        holds.place(layout, hold, seconds)
    with exclusive(layout):
        token = ray_node.read_token(layout) or ray_node.new_token()
        if not check_mode:
            ray_node.write_token(layout, token)
        key = layout.root / _CLUSTER_KEY
        return {
            "ray_port": ray_node.head_port(layout, shared_machine, check_mode),
            "ray_token": token,
            "python_version": runtime.python_version(layout) or runtime.choose_python_version(),
            "cluster_key": key.read_text() if key.exists() else None,
            "idle_rule": idle_rule(layout, reply),
            "lasting_idle_rule": _lasting_idle_rule(layout, idle_rule(layout, reply)),
        }


def keep_cluster_key(layout: Layout, reply: Reply, candidate: str) -> str:
    """The key that nodes use between themselves. Of two racing controllers, the first one's stays."""
    with exclusive(layout):
        if not (layout.root / _CLUSTER_KEY).exists():
            stages.write_private(layout.root / _CLUSTER_KEY, candidate)
        return (layout.root / _CLUSTER_KEY).read_text()


def mark_done(layout: Layout, reply: Reply, stage: str, digest: str) -> None:
    stages.mark_done(layout, stage, digest)


def prepare(
    layout: Layout,
    reply: Reply,
    bundle: str,
    wanted_runtime: dict[str, Any] | None,
    wanted_tuning: dict[str, Any] | None,
    wanted_ray: dict[str, Any],
    ray_token: str,
    skylet_settings: dict[str, Any] | None,
    end_orders: dict[str, Any] | None,
    wanted_volumes: list[str] | None = None,
    keep_disks: bool | None = None,
    check_mode: bool = False,
) -> dict[str, Any]:
    """Run the stages that are out of date, and say whether Ray and the skylet need a start."""
    with exclusive(layout):
        outcomes = {"Skylaunch's code": stages.Outcome(bundles.activate(layout, bundle, check_mode))}
        if keep_disks is not None:
            outcomes["what the watchdog does"] = stages.Outcome(boot.keep_disks(keep_disks, check_mode))
        if end_orders is not None and not check_mode:
            end.store_orders(layout, end_orders)
        if wanted_tuning is not None:
            from ..node import tuning

            outcomes["tuning"] = tuning.ensure(layout, tuning.TuningRequest(**wanted_tuning), reply.say, check_mode)
        if wanted_runtime is not None:
            request = runtime.RuntimeRequest(**wanted_runtime)
            outcomes["the runtime"] = runtime.ensure(layout, request, reply.say, check_mode)
        if wanted_ray["role"] == "worker":
            outcomes["Ray's token"] = stages.Outcome(ray_node.read_token(layout) != ray_token)
        if not check_mode:
            ray_node.write_token(layout, ray_token)
    if wanted_volumes is not None and not check_mode:
        volumes.remember(layout, wanted_volumes)
        volumes.await_mounts(layout, reply.say)
        volumes.require_volumes(layout)
    skylet_digest = skylet_settings and skylet_service.settings_digest(skylet_settings)
    return {
        "changed": [part for part, outcome in outcomes.items() if outcome.changed],
        "notes": [note for outcome in outcomes.values() for note in outcome.notes],
        "start_ray": not ray_node.is_current(layout, ray_node.RayRequest(**wanted_ray)),
        "start_skylet": bool(skylet_digest) and not skylet_service.is_current(layout, skylet_digest or ""),
    }


def set_deadline(layout: Layout, reply: Reply, expires_at: float | None) -> None:
    """Tell the watchdog when the machine's time is up. After a start it waits for this, even if nothing changed."""
    stages.write_private(DEADLINE_FILE, "none\n" if expires_at is None else f"{int(expires_at)}\n")


def set_patience(layout: Layout, reply: Reply, seconds: int | None) -> bool:
    return boot.set_patience(seconds)


def set_expiry(layout: Layout, reply: Reply, expires_at: float | None) -> None:
    """Where there is no watchdog, the skylet keeps the deadline."""
    if settings := stages.read_record(skylet_service.settings_file(layout)):
        skylet_service.ensure(layout, {**settings, "expires_at": expires_at})


def idle_rule(layout: Layout, reply: Reply) -> dict[str, Any] | None:
    """None only if no launch has set one: a rule that was turned off must not give way to the default."""
    off = {"idle_minutes": -1} if stages.is_done(layout, _IDLE_RULE_STAGE, "set") else None
    return holds.idle_rule(layout) or off


def _lasting_idle_rule(layout: Layout, current: dict[str, Any] | None) -> dict[str, Any] | None:
    """The rule that the next launch inherits: not the one that `sky_down` set for a single launch."""
    record = stages.read_record(layout.root / _ONE_LAUNCH_RULE) or {"rule": _SKY_DOWN_OF_0_1, "replaced": None}
    return record["replaced"] if current == record["rule"] else current


def set_idle_rule(layout: Layout, reply: Reply, lasting: bool = False, check_mode: bool = False, **rule: Any) -> bool:
    """Unless it is `lasting`, the next launch goes back to the rule before."""
    if check_mode:
        return holds.set_idle_rule(layout, **rule, check_mode=True)
    record = {"rule": None if lasting else rule, "replaced": _lasting_idle_rule(layout, idle_rule(layout, reply))}
    if not lasting:  # in this order, no interruption leaves a rule that deletes standing for good
        stages.write_record(layout.root / _ONE_LAUNCH_RULE, record)
    changed = holds.set_idle_rule(layout, **rule)
    stages.mark_done(layout, _IDLE_RULE_STAGE, "set")
    if lasting:
        stages.write_record(layout.root / _ONE_LAUNCH_RULE, record)
    return changed


def keep_disks(layout: Layout, reply: Reply, keep: bool, check_mode: bool = False) -> bool:
    return boot.keep_disks(keep, check_mode)


def release(layout: Layout, reply: Reply, hold: str) -> None:
    holds.release(layout, hold)


def skylet_state(layout: Layout, reply: Reply) -> dict[str, Any]:
    return skylet_service.state(layout)


def start_ray(layout: Layout, reply: Reply, request: dict[str, Any]) -> None:
    ray_node.ensure(layout, ray_node.RayRequest(**request), reply.say)


def start_skylet(layout: Layout, reply: Reply, settings: dict[str, Any]) -> None:
    skylet_service.ensure(layout, settings)


def is_alive(layout: Layout, reply: Reply, hold: str | None = None, seconds: float = 0) -> bool:
    """Whether something still keeps the node's Ray up. Renews a hold on the way."""
    if hold:
        holds.place(layout, hold, seconds)
    return ray_keeper.keeper_lives(layout)
