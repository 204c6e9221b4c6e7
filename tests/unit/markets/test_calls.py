from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils import waiting
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster import failures
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.common import calls
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.common.calls import Caller, Pace, ReplyError


@pytest.fixture
def pauses(monkeypatch):
    """Time passes only by sleeping."""
    slept = []
    clock = SimpleNamespace(sleep=lambda seconds: seconds and slept.append(seconds), monotonic=lambda: 100 + sum(slept))
    for module in (calls, waiting):  # and not in `time` itself, which other threads use
        monkeypatch.setattr(module, "time", clock)
    return slept


def failing(*errors):
    def send():
        send.count += 1
        if send.count <= len(errors):
            raise errors[send.count - 1]
        return "done"

    send.count = 0
    return send


@pytest.mark.parametrize(
    ("status", "repeatable", "kind", "sent"),
    [
        (400, True, failures.UnknownRefusalError, 1),
        (404, True, failures.UnknownRefusalError, 1),
        (401, True, failures.DeniedError, 1),
        (403, True, failures.DeniedError, 1),
        (409, True, calls.ConflictError, 1),
        (429, False, failures.RateLimitError, 6),
        (503, True, failures.UnreachableError, 6),
        (None, True, failures.UnreachableError, 6),
        (503, False, calls.OutcomeUnknownError, 1),
        (None, False, calls.OutcomeUnknownError, 1),
    ],
)
def test_fault_18_each_status_has_its_kind_and_its_tries(pauses, status, repeatable, kind, sent):
    send = failing(*[ReplyError(status, "its own words")] * 9)
    with pytest.raises(kind, match=r"Maker could not list.*its own words") as caught:
        Caller("Maker").call("list", send, repeatable=repeatable)
    assert (type(caught.value), send.count) == (kind, sent)


def test_fault_18_pauses_grow_with_jitter_and_honour_retry_after(pauses):
    assert Caller("Maker").call("list", failing(OSError(), OSError(), ReplyError(429, "", retry_after=20))) == "done"
    assert 0.5 <= pauses[0] < 1 <= pauses[1] < 2 and 22 <= pauses[2] < 24


def test_fault_19_a_rate_limit_of_an_hour_is_not_waited_out(pauses):
    with pytest.raises(failures.RateLimitError):
        Caller("Maker").call("list", failing(ReplyError(429, "", retry_after=3600)))
    assert not pauses


def test_calls_are_paced(pauses):
    caller = Caller("Maker", pace=Pace(12))
    assert [caller.call("launch", failing()) for _turn in range(3)] == ["done"] * 3
    assert pauses == [12, 12]
