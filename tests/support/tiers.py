"""A pytest plugin that puts each test in one tier, and chooses the tiers to run. See docs/testing.md."""

import functools
import inspect
import os

import pytest

from tests.support import needs
from tests.support.paths import REPOSITORY

QUICK = ("unit", "contract")
TIERS = (*QUICK, "system", "vm")
PROVIDER_FOLDERS = ("aws", "bigclouds", "failover", "gcp", "markets", "nebius", "vsphere")
FOLDERS = {
    "tests/unit": "unit",
    "tests/contract": "contract",
    **{f"tests/integration/{name}": "contract" for name in PROVIDER_FOLDERS},
    "tests/vm": "vm",
}
# Code that names one of these asks something of the machine, or starts playbooks.
SYSTEM_NAMES = {"need", "Testbed", "Controller", "controller", "small_disk"}


def _names_in(code):
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if inspect.iscode(inner)))


@functools.cache
def _is_system_code(function):
    """Follows calls through the tests' own functions, but not through methods."""
    waiting, seen = [function], set()
    while waiting:
        current = inspect.unwrap(waiting.pop())
        if current in seen or not hasattr(current, "__code__") or not current.__module__.startswith("tests."):
            continue
        seen.add(current)
        names = _names_in(current.__code__)
        if names & SYSTEM_NAMES:
            return True
        waiting += filter(inspect.isfunction, map(current.__globals__.get, names))
    return False


def fixtures_of(item):
    return [fixture for overrides in item._fixtureinfo.name2fixturedefs.values() for fixture in overrides]


def tier_of(item):
    if marked := next((mark.name for mark in item.iter_markers() if mark.name in TIERS), None):
        return marked
    tier = next((tier for folder, tier in FOLDERS.items() if item.path.is_relative_to(REPOSITORY / folder)), "system")
    fixtures = [fixture.func for fixture in fixtures_of(item)]
    return "system" if tier in QUICK and any(map(_is_system_code, [item.function, *fixtures])) else tier


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    option = config.option
    if not (option.file_or_dir or option.keyword):
        option.markexpr = option.markexpr or " or ".join(QUICK)
        is_watched = option.usepdb or option.collectonly or option.capture == "no"
        if option.numprocesses is None and not is_watched and not hasattr(config, "workerinput"):
            # Tests wait about as long as they compute.
            option.numprocesses = min(2 * len(os.sched_getaffinity(0)), 8)
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        marked = {mark.name for mark in item.iter_markers()}.intersection(TIERS)
        if len(marked) > 1:
            raise pytest.UsageError(f"{item.nodeid} is marked with more than one tier: {', '.join(sorted(marked))}")
        item.add_marker(tier_of(item))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needs.in_quick_tier = tier_of(item) in QUICK
    if not needs.in_quick_tier:
        needs.need(needs.isolated, "a network namespace: run as root, or allow user namespaces")
