"""One use of the engine, by the command or the Python API: variables in, operations, `sky_result` out."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import inventories as origins
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import variables as known
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment, Reporter
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.interruption import MANAGED, Farewell
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.result import sky_result
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.masking import Masker
from ansible_collections.skylaunch.cluster.plugins.module_utils.url_masking import passwords_in

from .with_ansible.inventory import Inventories

T = TypeVar("T")
Operation = Callable[[Environment, Request], object]  # what it returns is true if it changes something
Words = str | Callable[[], str]  # a function, where they depend on what check mode has found


def picking(names: Sequence[str]) -> dict[str, Any]:
    """The variables for clusters' names and globs. Without any, for all of the owner's."""
    if len(names) == 1 and not any(character in names[0] for character in "*?["):
        return {"cluster": names[0]}
    return {"matching": list(names)} if names else {"all_clusters": True}


def in_words(error: OSError) -> str:
    """Mostly it is about the home, which the user may not know to exist."""
    if not (error.filename and error.strerror):
        return str(error)
    home = os.path.realpath(os.path.expanduser(os.environ.get("SKYLAUNCH_HOME") or "~/.skylaunch"))
    path = str(error.filename)
    cure = f" Skylaunch keeps its files in {home}. Make that a writable folder with room, or set SKYLAUNCH_HOME."
    is_about_home = os.path.isabs(path) and os.path.commonpath([home, path]) in (home, path)
    return f"{path}: {error.strerror}.{cure if is_about_home else ''}"


class Call:
    """As it stands it asks nothing and shows no stages. The command's `Run` does."""

    def __init__(
        self,
        variables: Mapping[str, Any],
        reporter: Reporter,
        dryrun: bool = False,
        inventories: Sequence[str] = (),
    ) -> None:
        """`variables` are the `sky_*` ones, without their prefix."""
        self.variables = {name: value for name, value in variables.items() if value is not None}
        self.dryrun = dryrun
        self.masker = Masker()
        self.inventories = Inventories(inventories, self.masker)
        self.reported: list[object] = []
        self.timings: dict[str, float] = {}
        self.farewells: dict[str, Farewell] = {}  # what an interrupt would leave going, as of now
        self.is_ending = False
        self.names: set[str] = set()  # that the user chose
        self.reporter = replace(
            reporter,
            say=lambda text: reporter.say(self.masker.mask(text)),
            warn=lambda text: reporter.warn(self.masker.mask(text)),
            note=self.reported.append,
        )
        self._environments: list[Environment] = []

    def request(self, **more: Any) -> Request:
        """`more` are further variables. One that is None is not set."""
        given = self.variables | {name: value for name, value in more.items() if value is not None}
        self.masker.add(passwords_in(f"{given} proxy://{given.get('proxy')}"))
        request = Request(given, os.environ)
        self.masker.add(request.secrets())
        return request

    def env(self, request: Request, like: Environment | None = None) -> Environment:
        """It takes the reporter and check mode of `like`."""
        reporter, dryrun = (like.reporter, like.check_mode) if like else (self.reporter, self.dryrun)
        env = Environment.of(request, reporter, dryrun, self.inventories.for_request(request))
        self._environments.append(env)
        chosen = [request.get(name) for name in ("job_name", "pool", "service", "owner", "storage")]
        self.names.update(map(str, [request.cluster.name, *filter(None, chosen)]))
        return env

    def do(self, operation: Callable[[Environment, Request], T], **more: Any) -> T:
        request = self.request(**more)
        return operation(self.env(request), request)

    def say(self, text: str) -> None:
        self.reporter.say(text)

    def confirm(self, question: str, by_default: bool = False) -> None:
        """Returns only if the answer is yes. Say first what is at stake."""

    def do_if_agreed(
        self, operation: Operation, request: Request, question: Words, title: str = "", by_default: bool = False
    ) -> None:
        """The command first runs the operation in check mode, which says what it would do, and asks.

        Minutes may pass before the answer, so one that ends things must keep to what it has shown. It has a `title`.
        """
        with self.ending(title) if title else contextlib.nullcontext():
            operation(self.env(request), request)

    @contextlib.contextmanager
    def ending(self, title: str) -> Iterator[None]:
        """A stage that stops or deletes something."""
        self.is_ending = not self.dryrun
        with self.stage(title, keeps_line=False):
            yield
        self.is_ending = False

    def stage(self, title: str, keeps_line: bool = True) -> contextlib.AbstractContextManager[None]:
        """What the block takes its time for. The engine's own stages within it get no lines of their own."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def timing(self, name: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.timings[name] = round(self.timings.get(name, 0) + time.monotonic() - began, 2)

    def leaves_going(self, request: Request, remark: str) -> None:
        """From now on, an interrupt says this of the request's cluster or managed jobs."""
        if not self.dryrun:
            subject = "" if remark == MANAGED else request.cluster.key
            self.farewells[subject] = Farewell.for_command(request, remark)

    def remember_inventories(self) -> None:
        for env in self._environments:
            if origin := self.inventories.in_use.get(env.key):
                origins.remember(env, origin, self.reported)

    @property
    def result(self) -> dict[str, Any]:
        timings = {"timings": self.timings} if self.timings else {}
        return self.masker.mask_all(sky_result(self.reported)) | timings

    def close(self, error: str | None = None) -> dict[str, Any]:
        """The whole result, which is also written to `result_file`."""
        self.remember_inventories()
        result = self.result | ({"error": self.masker.mask(error)} if error else {})
        if path := known.read({"result_file": self.variables.get("result_file")}).get("result_file"):
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(result, indent=2) + "\n")
            except OSError as failure:
                raise InputError(
                    f"sky_result_file: can't write {path}: {failure.strerror}. Choose another path."
                ) from None
        return result
