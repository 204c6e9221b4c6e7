"""Fault 50: a damaged idle rule must not leave a cluster billing."""

import json
import os

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import holds, skylet_service

from tests.unit.skylet.test_idle import Skylet

RULE = {"idle_minutes": 5, "down": True, "wait_for": "jobs"}
DAMAGE = [
    *(b"", b'{"format": 1, "idle_min', b"\0" * 70, b"\xff\xfe", b"null", b"[]", b"{}", b"7"),
    *(json.dumps({**RULE, "idle_minutes": value}).encode() for value in (None, "5", -5, float("nan"), float("inf"))),
    *(json.dumps({**RULE, key: "x"}).encode() for key in ("down", "wait_for")),
]


@pytest.mark.parametrize("content", DAMAGE)
@pytest.mark.parametrize(("can_stop", "minutes", "verb"), [(True, 30, "stop"), (False, 24 * 60, "down")])
def test_fault_50_the_default_stands_in(layout, context_with, skip_ahead, caplog, content, can_stop, minutes, verb):
    skylet_service.settings_file(layout).write_text(json.dumps({"down_on_expiry": not can_stop}))
    holds.idle_rule_file(layout).write_bytes(content)
    skylet = Skylet(context_with(end_command=["true"]))
    skip_ahead(minutes * 30)
    assert skylet.check() is None
    assert 0 < skylet.idle.seconds_left() <= minutes * 30
    skip_ahead(minutes * 30)
    assert skylet.check() == verb
    assert caplog.text.count("The idle rule's file is damaged") == 1
    os.close(skylet.idle.ending_lock)


@pytest.mark.parametrize("minutes", [30, -1])
def test_setting_any_rule_mends_it(layout, minutes):
    holds.idle_rule_file(layout).write_bytes(b"{")
    assert holds.set_idle_rule(layout, minutes) and not holds.set_idle_rule(layout, minutes)
    assert not holds.read_idle_rule(layout)[1]


@pytest.mark.parametrize("content", ["{}", "[]", '{"until": null}'])
def test_a_damaged_hold_holds_nothing(layout, content):
    holds.place(layout, "launch", 600)
    next((layout.skylet / "holds").iterdir()).write_text(content)
    assert not holds.is_held(layout)
