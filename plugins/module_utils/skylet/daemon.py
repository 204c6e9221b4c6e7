"""The skylet's process. node/skylet_service.py starts it, with the node's folder as its argument."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import resource
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..errors import SkyError
from ..node import holds, reserve, skylet_service
from ..node.layout import Layout
from . import care, programs, wire
from .context import Context
from .ending import end_cluster
from .idle import IdleWatch
from .idle_gpus import IdleGpuWatch
from .log_reading import LogReader
from .own_service import OwnService
from .ray_link import RayLink
from .scheduler import Scheduler
from .settings import Settings
from .skypilot_services import AutostopService, JobsService
from .store import Store

log = logging.getLogger(__name__)
_CALLS_AT_ONCE = 1000  # each follower of a log takes a thread
_LARGEST_REQUEST = 64 * 1024 * 1024


def _in_background(work: Callable[[], None]) -> None:
    def keep_going() -> None:
        while True:
            try:
                work()
            except Exception:
                log.exception("A part of the skylet failed, and starts again")
            threading.Event().wait(1)

    threading.Thread(target=keep_going, daemon=True).start()


def _listen(address: str, tcp_port: int | None, handlers: list[Any]) -> Any:
    import grpc

    options = (("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", _LARGEST_REQUEST))
    server = grpc.server(ThreadPoolExecutor(_CALLS_AT_ONCE), handlers, options=options)
    for place in (address, *([f"127.0.0.1:{tcp_port}"] if tcp_port else [])):
        try:
            server.add_insecure_port(place)
        except RuntimeError as error:
            raise SkyError(f"Cannot listen on {place}. Is it in use?") from error
    os.chmod(address.removeprefix("unix:"), 0o600)
    server.start()
    return server


def serve(layout: Layout) -> None:
    reserve.make_room(layout)
    stored = json.loads(skylet_service.settings_file(layout).read_text())
    context = Context(layout, Settings.from_json(stored), Store(layout), RayLink(layout))
    _in_background(context.link.keep_connected)
    scheduler = Scheduler(context)
    logs = LogReader(context, scheduler)
    idle = IdleWatch(context, scheduler, logs)
    handlers = [
        wire.proto_service("jobs.v1.JobsService", JobsService(context, scheduler, logs)),
        wire.proto_service("autostop.v1.AutostopService", AutostopService(context, idle)),
        OwnService(context, scheduler, logs, idle).handler(),
    ]
    scheduler.resume()
    address = f"unix:{skylet_service.socket_path(layout)}"
    server = _listen(address, context.settings.tcp_port, handlers)
    skylet_service.announce(layout, programs.CODE_FOLDER.name, stored, address)
    log.info("Listening on %s", address)
    _in_background(scheduler.keep_starting)
    _in_background(lambda: care.keep_visiting(context, scheduler))
    _in_background(IdleGpuWatch(context, scheduler).keep_watching)
    verb = idle.await_ending()
    _in_background(lambda: end_cluster(context, verb, idle.ending_lock))
    server.wait_for_termination()


def main() -> None:
    """It has no orderly way out: being killed at any moment must be safe anyway."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # we fork only to exec
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 1 << 20), hard))  # jobs on the head inherit it
    with contextlib.suppress(OSError), open("/proc/self/comm", "w") as name:
        name.write("skylet")  # out of the way of a job that ends every "python"
    layout = Layout(sys.argv[1])
    try:
        with holds.locked(layout, "daemon.lock"):
            serve(layout)
    except (SkyError, OSError) as error:
        log.error("%s", error)
    except Exception:
        log.exception("The skylet failed")
    os._exit(1)


if __name__ == "__main__":
    main()
