"""A node's own Ray: started, kept alive and stopped without a look at any other Ray on the machine."""

from __future__ import annotations

import contextlib
import os
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Callable

from ..errors import SkyError, WaitTimeoutError
from ..waiting import Say, say_nothing, wait_for
from . import cleanup, head_watch, processes, programs, ray_keeper, ray_patches, ray_plan, ray_starter, services, stages
from . import layout as layout_module
from .layout import Layout
from .profile import Profile
from .ray_plan import NODE_RESOURCE_AMOUNT, RayRequest, node_resource
from .stages import Outcome

__all__ = ["NODE_RESOURCE_AMOUNT", "RayRequest", "node_resource"]

STAGE = SERVICE = ray_keeper.STAGE
_PACKAGE = "skylaunch_ray"
_PORT_SECONDS = 30


@dataclass(frozen=True)
class DriverSettings:
    address: str
    env: dict[str, str]  # must be in place before Ray is imported
    init_options: dict[str, Any]


def new_token() -> str:
    return os.urandom(32).hex()


def read_token(layout: Layout, request: RayRequest | None = None) -> str | None:
    try:
        return (request or RayRequest()).token_path(layout).read_text().strip() or None
    except OSError:
        return None


def write_token(layout: Layout, token: str) -> bool:
    if read_token(layout) == token:
        return False
    layout.make_root()
    stages.write_private(layout.ray_token, token)
    return True


def head_port(layout: Layout, shared_machine: bool, check_mode: bool = False) -> int:
    """The same answer each time, unless something else took the port while our Ray was down."""
    record = layout.ray / "port.json"
    port = stages.read_record(record).get("port")
    if port is None or not (is_running(layout) or ray_plan.is_free(port) or ray_keeper.ray_processes(layout)):
        usual = not shared_machine and ray_plan.is_free(ray_plan.HEAD_PORT)
        port = ray_plan.HEAD_PORT if usual else ray_plan.free_port()
        if not check_mode:
            layout.make_root()
            stages.write_record(record, {"port": port})
    return int(port)


def _digest(layout: Layout, request: RayRequest) -> str:
    ray = {} if request.python else stages.read_record(layout.runtime / "ray.json")
    with contextlib.suppress(KeyError, OSError):  # an upgraded Ray cannot work with servers of the old one
        ray["version"] = Path(ray["version_file"]).read_text()
    counts = {name: float(count) for name, count in request.accelerators.items()}
    wanted = {**asdict(request), "accelerators": counts, "timeout": None}
    wanted.pop("head_timeout", None)
    return stages.digest_of([wanted, read_token(layout, request), ray])


def is_running(layout: Layout) -> bool:
    return ray_keeper.keeper_lives(layout) and ray_keeper.servers_live(layout)


def is_current(layout: Layout, request: RayRequest) -> bool:
    # A Ray of version 0.1 would not come back after a reboot.
    lasts = services.is_kept(layout, SERVICE) or Profile.load(layout).own_machine
    return is_running(layout) and lasts and stages.is_done(layout, STAGE, _digest(layout, request))


def describe(layout: Layout) -> dict[str, Any]:
    """The running node, for people. Empty if there is none."""
    if not is_running(layout):
        return {}
    plan = stages.read_record(layout.ray / "plan.json")
    return {name: plan[name] for name in ("address", "port", "node_ip", "gpus", "dashboard_port", "token_file")}


def driver_settings(layout: Layout) -> DriverSettings:
    plan = stages.read_record(layout.ray / "plan.json")
    if not plan:
        raise SkyError("Ray has not been started on this node. Run launch again.")
    env = dict(plan["driver_env"])
    if plan["head"] == ray_plan.LOOPBACK:
        env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray from leaving loopback
    return DriverSettings(plan["address"], env, {"log_to_driver": False, "logging_level": "error"})


def _copy_keeper(layout: Layout) -> None:
    """Ansible deletes a module's code when its task ends, and the keeper needs it for as long as Ray runs."""
    stages.write_private(layout.ray / _PACKAGE / "__init__.py", "")
    for module in cleanup, layout_module, processes, stages, ray_keeper, ray_patches, ray_starter:
        loader: Any = module.__loader__
        source = loader.get_data(module.__file__).decode()
        stages.write_private(layout.ray / _PACKAGE / os.path.basename(str(module.__file__)), source)


def _announce(layout: Layout, request: RayRequest) -> Callable[[], bool]:
    """Returns a test for whether a later, different request has come.

    A launch that was killed leaves its workers waiting for a head, which the next launch may have replaced.
    """
    record, wish = layout.ray / "wanted.json", {"digest": _digest(layout, request)}
    stages.write_record(record, wish)
    return lambda: request.role == "worker" and stages.read_record(record).get("digest") != wish["digest"]


def _watch_head(plan: dict[str, Any], request: RayRequest, log: Path) -> head_watch.HeadWatch | None:
    if plan["is_head"] or request.head_timeout is None:
        return None
    return head_watch.HeadWatch(
        lambda: head_watch.knock(plan["head"], plan["port"]),
        request.head_timeout,
        lambda: ray_starter.WAITING.encode() in log.read_bytes(),
    )


def _start(layout: Layout, request: RayRequest, say: Say, is_outdated: Callable[[], bool]) -> None:
    if request.role == "head" and not ray_plan.is_free(request.port):
        raise SkyError(f"Ray's head cannot start: another program listens on port {request.port}. Choose another port.")
    plan = ray_plan.make(layout, request)
    stages.write_record(layout.ray / "plan.json", plan)
    _copy_keeper(layout)
    python = request.python or str(layout.python)
    env = {**ray_plan.environment(layout, request), ray_keeper.MARKER: str(layout.root)}
    if not shutil.which(python, path=env.get("PATH")):
        raise SkyError(f"Ray cannot start: {python}: No such file, or it is not a program.")
    log = layout.ray / "start.log"
    log.write_bytes(b"")
    argv = [python, "-m", f"{_PACKAGE}.ray_keeper", str(layout.root)]
    services.start(layout, services.Service(SERVICE, argv, env, layout.ray, log))
    what = "Ray's head to start" if plan["is_head"] else f"Ray to join the head at {plan['address']}"
    head = _watch_head(plan, request, log)

    def is_settled() -> bool:
        gave_up = services.has_died(layout, SERVICE) or not services.is_kept(layout, SERVICE)
        return is_running(layout) or gave_up or is_outdated() or (head is not None and head.has_lost_it())

    try:
        wait_for(is_settled, what, request.timeout, say, 0.05)
        failure = "Another launch asked for a different Ray." if is_outdated() else "Ray did not start."
        if head and head.problem:
            failure = (
                f"The head at {plan['address']} {head.problem}, so this worker cannot join. "
                "Run launch again. If the head is up, let the nodes reach each other's ports."
            )
        problem = None if is_running(layout) else failure
    except WaitTimeoutError as error:
        problem = str(error)
    if problem:
        stop(layout)
        said = programs.last_lines(log.read_text(errors="replace"))
        raise SkyError(f"{problem} Its logs are in {layout.ray}. It said:\n{said}")


def _await_free_port(layout: Layout, port: int) -> None:
    """A killed server keeps its port until its last thread has gone, and one that was being started can be missed."""

    def is_free() -> bool:
        ray_keeper.end_ray(layout)
        return ray_plan.is_free(port)

    with contextlib.suppress(WaitTimeoutError):  # the start says who is in the way
        wait_for(is_free, f"port {port}", _PORT_SECONDS, longest_pause=0.2)


def ensure(layout: Layout, request: RayRequest, say: Say = say_nothing, check_mode: bool = False) -> Outcome:
    """Returns once the node is alive in the cluster."""
    request.check()
    current = is_current(layout, request)
    if current or check_mode:
        return Outcome(not current)
    if read_token(layout, request) is None and request.role == "worker":
        raise SkyError(f"A worker needs its head's token, and {request.token_path(layout)} holds none.")
    layout.make_root()
    layout.ray.mkdir(mode=0o700, exist_ok=True)
    is_outdated = _announce(layout, request)
    with programs.exclusively(layout.ray / "lock"):
        if is_current(layout, request):
            return Outcome(False)
        if read_token(layout, request) is None:
            stages.write_private(request.token_path(layout), new_token())
        if stop(layout) and request.role == "head":
            _await_free_port(layout, request.port)
        digest = _digest(layout, request)  # now, as a later launch may bring another token
        _start(layout, request, say, is_outdated)
        stages.mark_done(layout, STAGE, digest)
    return Outcome(True)


def stop(layout: Layout, check_mode: bool = False) -> bool:
    """Returns whether anything was running."""
    running = bool(ray_keeper.ray_processes(layout) - {os.getpid()})
    if not check_mode:
        stages.forget(layout, STAGE)
        services.stop(layout, SERVICE, grace=0)
        (layout.ray / "keeper.json").unlink(missing_ok=True)
        left = ray_keeper.end_ray(layout)
        if left:
            raise SkyError(f"These processes of Ray would not end: {', '.join(map(str, sorted(left)))}.")
    return running
