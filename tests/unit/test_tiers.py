"""The rules that choose a test's tier, and the fence that stands in for a network namespace."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.support import needs, tiers
from tests.support.isolation import FENCE
from tests.support.needs import need_root
from tests.support.paths import REPOSITORY


def _plain():
    return 1


def _needs_root_through_a_helper():
    return [_helper() for _time in range(2)]


def _helper():
    need_root()


def _item(folder, function=_plain, fixture=_plain, marks=()):
    return SimpleNamespace(
        path=REPOSITORY / "tests" / folder / "test_it.py",
        function=function,
        iter_markers=lambda: [SimpleNamespace(name=name) for name in marks],
        _fixtureinfo=SimpleNamespace(name2fixturedefs={"it": [SimpleNamespace(func=fixture)]}),
    )


@pytest.mark.parametrize(
    ("item", "tier"),
    [
        (_item("unit/new"), "unit"),
        (_item("integration/aws"), "contract"),
        (_item("integration/new"), "system"),
        (_item("vm", _helper), "vm"),
        (_item("unit", _needs_root_through_a_helper), "system"),
        (_item("integration/aws", fixture=_helper), "system"),
        (_item("integration/new", marks=["timeout", "unit"]), "unit"),
    ],
)
def test_a_tier_follows_from_the_mark_the_needs_and_the_folder(item, tier):
    assert tiers.tier_of(item) == tier


def test_a_quick_test_that_asks_for_something_fails_even_where_it_is_there():
    with pytest.raises(pytest.fail.Exception, match=r"needs a pony\. Mark it"):
        vars(needs)["need"](True, "a pony")  # by its plain name, it would make this a system test


PROBE = """
import socket, sys
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(("localhost", server.getsockname()[1])).close()
# Raises the events that the socket module raises, so that a broken fence sends nothing.
for event in [("socket.connect", None, ("192.0.2.1", 80)), ("socket.sendto", None, ("2001:db8::1", 53, 0, 0)),
              ("socket.getaddrinfo", "far.invalid", 80, 0, 0, 0), ("socket.connect", None, "/a/unix/socket")]:
    try:
        sys.audit(*event)
        print("allowed")
    except OSError:
        print("refused")
"""


def test_a_fenced_child_reaches_loopback_alone():
    output = subprocess.check_output([sys.executable, "-c", PROBE], env={**os.environ, "PYTHONPATH": str(FENCE)})
    assert output.split() == [b"refused", b"refused", b"refused", b"allowed"]
