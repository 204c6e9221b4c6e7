"""Agents that are started while the command loads."""

import json

import pytest

from skylaunch import head_start


@pytest.fixture
def noted(home):
    def note(**changes):
        agent = {"command": ["cat"], "variables": None, "socket": None, "for_jobs": True} | changes.pop("agent", {})
        record = {"format": head_start.FORMAT, "name": "dev", "task": None, "agents": [agent]} | changes
        (home / "clusters" / "key").mkdir(parents=True)
        (home / "clusters" / "key" / head_start.FILE).write_text(json.dumps(record))

    yield note
    head_start.end()


def test_an_early_agent_is_only_asked_to_load_and_is_taken_once_for_the_same_command(noted):
    noted()
    head_start.begin(["exec", "dev", "ls"])
    assert head_start.take(["cat", "-u"], None) is None
    assert head_start.take(["cat"], {"OTHER": "environment"}) is None
    process, errors = head_start.take(["cat"], None)
    with process, errors:
        assert json.loads(process.communicate()[0])["call"] == "early.load"
    assert head_start.take(["cat"], None) is None


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ("exec other ls", {}),
        ("down dev", {}),
        ("launch -c dev --dryrun", {}),
        ("exec dev ls", {"agent": {"socket": "/nonexistent/socket"}}),
        ("exec dev ls", {"format": head_start.FORMAT + 1}),
        ("exec dev ls", {"agents": [{}]}),
        ("exec dev ls", {"agents": 1}),
    ],
)
def test_none_starts_for_other_work_a_closed_connection_or_a_damaged_note(noted, words, changes):
    noted(**changes)
    head_start.begin(words.split())
    assert head_start.take(["cat"], None) is None
