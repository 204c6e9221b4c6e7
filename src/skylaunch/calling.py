"""A call of the Python API: it logs what the command would print, and asks nothing."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Reporter
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.variables import READERS
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.values import did_you_mean

from .call import Call, in_words
from .results import Result

log = logging.getLogger("skylaunch")


@contextlib.contextmanager
def calling(keywords: Mapping[str, Any], **named: Any) -> Iterator[tuple[Call, Request]]:
    """An error that leaves the block has no secret in its text, and what was known by then as its `result`."""
    given = {name: _plain(value) for name, value in {**keywords, **named}.items() if value is not None}
    inventory, dryrun, quiet = given.pop("inventory", []), given.pop("dryrun", False), given.pop("quiet", False)
    for name, value in given.items():
        if name not in READERS:
            raise TypeError(f"There is no keyword {name!r}.{did_you_mean(name, READERS)}")
        # To the engine that means "not set", which could widen what is stopped or deleted.
        if name in ("cluster", "matching", "job", "pool", "owner", "infra") and _is_empty(value):
            raise InputError(f"{name} is empty, so nothing was done. Give it a value, or leave it out.")

    def output(data: bytes) -> None:
        if not quiet:
            sys.stdout.write(call.masker.mask(data.decode(errors="replace")))
            sys.stdout.flush()

    def stage(title: str | None) -> None:
        if title:
            log.info(title)

    reporter = Reporter(log.info, log.warning, stage=stage, output=output)
    call = Call(given, reporter, dryrun, [inventory] if isinstance(inventory, str) else inventory)
    try:
        try:
            yield call, call.request()
        except BrokenPipeError:  # the caller's own standard output
            raise
        except OSError as failure:
            raise SkyError(in_words(failure)) from failure
    except SkyError as error:
        error.args = (call.masker.mask(str(error)),)
        error.result = Result.of(call.close(str(error)))  # type: ignore[attr-defined]
        raise error from None
    except BaseException:
        call.close("It did not finish.")
        raise
    call.close()


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _is_empty(value: Any) -> bool:
    return any(map(_is_empty, value)) or not value if isinstance(value, list) else not str(value).strip()
