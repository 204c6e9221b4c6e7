"""Runs SkyPilot task files on the cheapest machines that fit.

    import skylaunch

    result = skylaunch.launch("task.yaml", cluster="dev", infra="local")
    skylaunch.exec("dev", run="nvidia-smi")
    skylaunch.down("dev")

Nothing is loaded until it is used, as the command begins here too.
"""

import importlib

TYPE_CHECKING = False  # `typing` takes as long to import as Python does to start
if TYPE_CHECKING:
    from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.following import JobFailedError
    from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError

    from . import jobs
    from .api import (
        autostop,
        cancel,
        check,
        down,
        download,
        exec,
        launch,
        logs,
        queue,
        reap,
        show_gpus,
        start,
        status,
        stop,
    )
    from .results import Cluster, Job, Result

__all__ = [
    "Cluster", "InputError", "Job", "JobFailedError", "Result", "SkyError", "autostop", "cancel", "check", "down",
    "download", "exec", "jobs", "launch", "logs", "queue", "reap", "show_gpus", "start", "status", "stop",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "jobs":
            return importlib.import_module(".jobs", __name__)
        engine = "ansible_collections.skylaunch.cluster.plugins.module_utils"
        errors = f"{engine}.engine.following" if name == "JobFailedError" else f"{engine}.errors"
        return getattr(importlib.import_module(errors if name.endswith("Error") else ".api", __name__), name)

    def __dir__():
        return __all__
