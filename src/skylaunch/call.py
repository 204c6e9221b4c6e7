"""One use of the engine, by the command or the Python API: variables in, operations, `sky_result` out."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment, Reporter
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.result import sky_result
from ansible_collections.skylaunch.cluster.plugins.module_utils.masking import Masker
from ansible_collections.skylaunch.cluster.plugins.module_utils.url_masking import passwords_in

T = TypeVar("T")


class Call:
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
        self.inventories = inventories
        self.masker = Masker()
        self.reported: list[object] = []
        self.reporter = replace(
            reporter,
            say=lambda text: reporter.say(self.masker.mask(text)),
            warn=lambda text: reporter.warn(self.masker.mask(text)),
            note=self.reported.append,
        )

    def request(self, **more: Any) -> Request:
        """`more` are further variables. One that is None is not set."""
        given = self.variables | {name: value for name, value in more.items() if value is not None}
        self.masker.add(passwords_in(f"{given} proxy://{given.get('proxy')}"))
        request = Request(given, os.environ)
        self.masker.add(request.secrets())
        return request

    def env(self, request: Request) -> Environment:
        return Environment.of(request, self.reporter, self.dryrun)

    def do(self, operation: Callable[[Environment, Request], T], **more: Any) -> T:
        request = self.request(**more)
        return operation(self.env(request), request)

    @property
    def result(self) -> dict[str, Any]:
        return self.masker.mask_all(sky_result(self.reported))
