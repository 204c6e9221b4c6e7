"""A pytest plugin that tells xdist which tests must share a worker, and has the longest work start first."""

import collections

import pytest

from tests.support.tiers import fixtures_of, tier_of

_STARTS_MACHINES = {"bed", "module_bed", "controller", "module_controller", "cluster_with_machines"}


def group_of(item):
    """Tests that share a cluster or a server stay together and in order. Any other goes to whichever worker is free."""
    fixtures = fixtures_of(item)
    if shared := sorted(fixture.argname for fixture in fixtures if fixture.scope == "package"):
        return f"{item.path.parent.name}:{shared[0]}"
    # A file that searches the machine's processes could find those of its other tests.
    if hasattr(item.module, "psutil") or any(fixture.scope in ("module", "class") for fixture in fixtures):
        return item.getparent(pytest.Module).nodeid
    return None


def likely_seconds(item):
    """Only the order counts. A test that asks for a timeout of its own has said that it is long."""
    if tier_of(item) == "vm":
        return 1000
    if timeout := item.get_closest_marker("timeout"):
        return (timeout.args[0] if timeout.args else timeout.kwargs["timeout"]) / 5
    if _STARTS_MACHINES.intersection(item.fixturenames):
        return 20
    return 5 if tier_of(item) == "system" or "cut_off_anywhere" in item.name else 0.1


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if not hasattr(config, "workerinput"):
        return
    units = collections.defaultdict(list)
    for item in items:
        if group := group_of(item):
            item.add_marker(pytest.mark.xdist_group(group))
        units[group or item.nodeid].append(item)
    longest_first = sorted(units.values(), key=lambda unit: -sum(map(likely_seconds, unit)))
    items[:] = [item for unit in longest_first for item in unit]
