"""What the module ray_start does: fills in what a user leaves out, and reports."""

from __future__ import annotations

import contextlib
import shutil
import sys
from dataclasses import asdict, fields, replace
from typing import Any, Mapping

from ..errors import InputError
from . import cleanup, ray_node, runtime, services, stages
from .layout import Layout
from .ray_node import SERVICE
from .ray_plan import RayRequest


def _number(count: Any) -> Any:
    """Variables often arrive as text."""
    with contextlib.suppress(ValueError):
        return float(count) if isinstance(count, str) else count
    return count


def _request(params: Mapping[str, Any]) -> RayRequest:
    given = {known.name: params[known.name] for known in fields(RayRequest) if params.get(known.name) is not None}
    given["accelerators"] = {name: _number(count) for name, count in given.get("accelerators", {}).items()}
    request = RayRequest(**given)
    request.check()
    if params.get("token") and request.token_file:
        raise InputError("token, token_file: give only one of them.")
    return request


def _python_with_ray() -> str | None:
    candidates = dict.fromkeys(filter(None, [sys.executable, shutil.which("python3")]))
    return next((python for python in candidates if runtime.facts_about(python)["ray"]), None)


def _hosts_python_in_use(layout: Layout) -> str | None:
    """A node that began on the host's Python stays on it, though the skylet has installed a private one since."""
    in_use = stages.read_record(layout.ray / "plan.json").get("request", {}).get("python")
    return in_use if in_use and in_use == _python_with_ray() else None


def _is_installed(layout: Layout) -> bool:
    return layout.ray.exists() or services.is_installed(layout, SERVICE)


def _state(layout: Layout) -> dict[str, Any]:
    if not ray_node.is_running(layout):
        return {"state": "stopped" if _is_installed(layout) else "absent"}
    return {
        "state": "started",
        "enabled": services.is_enabled(layout, SERVICE),
        **stages.read_record(layout.ray / "plan.json")["request"],
    }


def _choose_boot(layout: Layout, enabled: bool | None, check_mode: bool) -> bool:
    """A change stops the node, since systemd can't take over one that runs."""
    changed = services.needs_change(layout, SERVICE, enabled)
    if changed and not check_mode:
        ray_node.stop(layout)
        services.choose(layout, SERVICE, enabled)
    return changed


def _start(layout: Layout, request: RayRequest, params: Mapping[str, Any], check_mode: bool) -> tuple[bool, RayRequest]:
    if request.role == "head" and params.get("port") is None:
        request = replace(request, port=ray_node.head_port(layout, request.shared_machine, check_mode))
    installed = runtime.STAGE in stages.finished(layout)
    if request.python is None:
        request = replace(request, python=_hosts_python_in_use(layout) if installed else _python_with_ray())
    token = (params.get("token") or "").strip()
    if check_mode:
        new_token = bool(token) and token != ray_node.read_token(layout)
        return new_token or ray_node.ensure(layout, request, check_mode=True).changed, request
    if token:
        ray_node.write_token(layout, token)
    if request.python is None and not installed:
        extras = ["ray[default]"] if request.dashboard else []
        runtime.ensure(layout, runtime.RuntimeRequest(request.own_machine, extra_packages=extras))
    return ray_node.ensure(layout, request).changed, request


def _end(layout: Layout, params: Mapping[str, Any], check_mode: bool) -> bool:
    erase = params["state"] == "absent"
    changed = _is_installed(layout) if erase else _choose_boot(layout, params["enabled"], check_mode)
    changed |= ray_node.stop(layout, check_mode)
    if not check_mode:
        cleanup.remove_outside(layout, only="ray")
        if erase:
            services.choose(layout, SERVICE, None)
            cleanup.remove_tree(layout.ray)
    return changed


def apply(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    layout = Layout(params["root"])
    before = _state(layout)
    if params["state"] != "started":
        changed = _end(layout, params, check_mode)
        return {
            "changed": changed,
            "diff": {"before": before, "after": {"state": params["state"]} if changed else before},
        }
    request = _request(params)
    enabled = services.is_enabled(layout, SERVICE) if params["enabled"] is None else params["enabled"]
    chosen = _choose_boot(layout, params["enabled"], check_mode)
    started, request = _start(layout, request, params, check_mode)
    after = {"state": "started", "enabled": enabled, **asdict(request)} if chosen or started else before
    place = {"root": str(layout.root), "role": request.role, "index": request.index}
    return {
        "changed": chosen or started,
        "diff": {"before": before, "after": after},
        **place,
        **ray_node.describe(layout),
    }
