"""The base of our action plugins: checked options in, one call, a result or one clear message out."""

from __future__ import annotations

import contextlib
import io
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from ansible.errors import AnsibleError
from ansible.module_utils.basic import missing_required_lib
from ansible.utils.display import Display

from ..module_utils.engine.task_environment import TaskEnvironment
from ..module_utils.errors import MissingSdkError, SkyError
from ..module_utils.masking import Masker, credentials_in
from . import internals, interrupt
from .plain import plain

display = Display()
# Ansible imports this file in the process that prints, and never flushes. Into a pipe, a job's lines would come late.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True)
interrupt.listen()
_STDOUT_IS_DATA = "json" in internals.stdout_callback().rpartition(".")[2]
_NEVER_TEXT = ("dict", "int", "float", "bool")


class SkyAction(internals.Action):
    """Subclasses set `argument_spec` and write `act`."""

    argument_spec: ClassVar[dict[str, Any]] = {}
    _supports_check_mode = True
    _requires_connection = False

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: str | None = None, task_vars: Mapping[str, Any] | None = None) -> dict[str, Any]:
        self.variables: Mapping[str, Any] = task_vars or {}
        self.check_mode: bool = self._task.check_mode
        self.masker = Masker()
        super().run(tmp, task_vars)
        _end_with_ansible()
        options = self.checked_options()
        try:
            with self._task_environment():
                return {"changed": False, **self.act(options)}
        except MissingSdkError as error:
            return self.failure(f"{missing_required_lib(error.library)} {error}")
        except (SkyError, AnsibleError, OSError) as error:
            return self.failure(str(error))
        except Exception as error:
            display.vvv(self.masker.mask(traceback.format_exc()))
            return self.failure(f"Skylaunch has a bug: {type(error).__name__}: {error}. Run with -vvv and report it.")

    def checked_options(self) -> dict[str, Any]:
        return self.options_by(self.argument_spec)

    def options_by(self, spec: dict[str, Any]) -> dict[str, Any]:
        for name, option in spec.items():
            # Before ansible-core 2.19, a template that gives null gives an empty text.
            if option.get("type", "str") in _NEVER_TEXT and self._task.args.get(name) == "":
                self._task.args[name] = None
        return self.validate_argument_spec(spec)[1]

    @contextlib.contextmanager
    def _task_environment(self) -> Iterator[None]:
        """For the process, since SDKs and programs look there. The items of a loop share it, so it is put back."""
        own = {} if self._requires_connection else self.environment_keyword()  # with one, it is meant for the host
        shell = dict(os.environ)
        self.environ = TaskEnvironment(shell, {name: str(value) for name, value in plain(own).items()})
        self.masker.add(credentials_in(self.environ.own).values())
        _become(self.environ)
        try:
            yield
        finally:
            _become(shell)

    def failure(self, message: str) -> dict[str, Any]:
        return {"failed": True, "msg": self.masker.mask(message)}

    def say(self, message: str) -> None:
        """Shown at once. Where standard output is a callback's JSON, it goes to standard error."""
        if not self._task.no_log:
            display.display(self.masker.mask(message), stderr=_STDOUT_IS_DATA)

    def warn(self, message: str) -> None:
        display.warning(self.masker.mask(message))


def _become(environ: Mapping[str, str]) -> None:
    for name in os.environ.keys() - environ.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in environ.items() if os.environ.get(name) != value})


def _end_with_ansible() -> None:
    """A worker has a session of its own, so it would go on creating machines after its playbook was killed."""
    parent = multiprocessing.parent_process()

    def watch(parent_pid: int | None) -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.1)
        os.kill(0 if os.getpgrp() == os.getpid() else os.getpid(), signal.SIGKILL)

    if parent is not None:
        threading.Thread(target=watch, args=(parent.pid,), daemon=True).start()
