"""Serves a controller on a node, for as long as its connection lasts: `agent.main ROOT`.

Each line of input names a function of this package and its arguments. Nothing travels on a command line.
"""

from __future__ import annotations

import importlib
import json
import os
import signal
import sys
from functools import partial
from typing import Any, Callable

from ..errors import SkyError
from ..node.layout import Layout
from .reply import Reply


def _with_room(layout: Layout, call: Callable[[], Any]) -> Any:
    """Every call is safe to repeat, so one that met a full disk gets a part of the reserve and a second try."""
    try:
        return call()
    except OSError:
        from ..node import reserve

        if not reserve.make_room(layout):
            raise
    return call()


def serve(layout: Layout) -> None:
    signal.signal(signal.SIGHUP, lambda number, frame: None)
    reply = Reply()
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    reply.send(ready=True)
    for line in requests:
        request = json.loads(line)
        module, function = request["call"].split(".")
        try:
            call = getattr(importlib.import_module(f".{module}", __package__), function)
            reply.send(result=_with_room(layout, partial(call, layout, reply, **request["arguments"])))
        except (SkyError, OSError) as error:
            reply.send(error=str(error), kind=type(error).__name__)
        except Exception as error:
            reply.send(error=f"Skylaunch has a bug in {request['call']}: {type(error).__name__}: {error}")


if __name__ == "__main__":
    serve(Layout(sys.argv[1]))
