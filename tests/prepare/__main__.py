"""Fetches and builds what the tests need from the network: python -m tests.prepare [STEP...]

Each module here is one step, with a `prepare()` that does nothing when its result is in the cache. A step
that sets `ONLY_WHEN_NAMED` is left out when no step is named.
"""

import importlib
import pkgutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.paths import CACHE


def main(wanted):
    CACHE.mkdir(parents=True, exist_ok=True)
    steps = wanted or [
        found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)]) if found.name[0] != "_"
    ]
    modules = [importlib.import_module(f"tests.prepare.{step}") for step in steps]
    modules = [module for module in modules if wanted or not getattr(module, "ONLY_WHEN_NAMED", False)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda module: module.prepare(), modules))


main(sys.argv[1:])
