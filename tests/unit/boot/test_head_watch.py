import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.head_watch import HeadWatch


def watch(answer_at, loaded_at=0):
    """The second at which a worker with a patience of 20 s gives up, and why."""
    now = [0]
    head = HeadWatch(lambda: answer_at(now[0]), 20, lambda: now[0] >= loaded_at, lambda: now[0])
    for now[0] in range(300):
        if head.has_lost_it():
            return now[0], head.problem
    return None


@pytest.mark.parametrize(
    ("answer_at", "loaded_at", "outcome"),
    [
        (lambda second: "silent", 100, (20, "has not answered for 20 s")),
        (lambda second: "closed" if second <= 10 else "silent", 0, (30, "has not answered for 20 s")),
        (lambda second: "open" if second <= 10 else "closed", 0, (30, "has not answered for 20 s")),
        (lambda second: "closed", 10, (50, "has not started its Ray in 40 s")),
        (lambda second: "closed" if second < 250 else "open", 100, None),
        (lambda second: "silent" if second % 15 else "open", 0, None),
    ],
    ids=["gone", "lost while starting", "its Ray died", "its Ray never starts", "both are slow", "a bad network"],
)
def test_a_joining_worker_gives_up_on_a_lost_head_only(answer_at, loaded_at, outcome):
    assert watch(answer_at, loaded_at) == outcome
