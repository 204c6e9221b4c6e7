"""What conda's stand-in runs: conda_install ROOT"""

from __future__ import annotations

import sys

from ..errors import SkyError
from . import runtime, stages
from .conda_on_demand import StandIn
from .layout import Layout


def _say(message: str) -> None:
    sys.stderr.write(f"{message}\n")  # the output may be bound for `eval`


def main() -> None:
    layout = Layout(sys.argv[1])
    request = runtime.RuntimeRequest(**stages.read_record(StandIn(layout).request).get("request", {}))
    try:
        runtime.add_conda(layout, request, _say)
    except SkyError as error:
        raise SystemExit(f"{error}\nTo get conda from elsewhere, launch with sky_conda_installer.") from None


if __name__ == "__main__":
    main()
