import queue
import threading
from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet import step_watch
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.settings import Host


@pytest.mark.parametrize("worker_answers", [True, False])
def test_a_step_waits_for_its_peers_to_start_but_not_for_ever(tmp_path, monkeypatch, worker_answers):
    monkeypatch.setattr(step_watch, "PEER_START_SECONDS", 60 if worker_answers else 0.01)
    started, answer = queue.Queue(), threading.Event()

    def call(host, function, **arguments):
        if host.index:
            answer.wait(60)
        started.put(host.index)
        return False  # there is nothing to follow

    context = SimpleNamespace(link=SimpleNamespace(call=call, connected_at=None), news=SimpleNamespace(ring=list))
    head, worker = (
        step_watch.StepWatch(context, Host(index, "", "", index), "key", "rank", tmp_path / "log", None, list)
        for index in (0, 1)
    )
    head.begin({"script": ""}, after=[worker])
    worker.begin({"script": ""})
    if worker_answers:
        answer.set()
    first = started.get(timeout=30)
    answer.set()
    assert (first, started.get(timeout=30)) == ((1, 0) if worker_answers else (0, 1))
