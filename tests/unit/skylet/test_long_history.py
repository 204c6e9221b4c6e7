import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.store import Job, Store


@pytest.fixture
def store(layout):
    store = Store(layout)
    with store._db.transaction():
        for number in range(1, 501):
            store.add(Job(status="RUNNING" if number == 7 else "SUCCEEDED", name=f'é "{number % 100}'))
    return store


def test_a_listing_reads_only_the_rows_that_it_gives_and_counts_the_others(store, monkeypatch):
    read, decode = [], store._decode
    monkeypatch.setattr(store, "_decode", lambda job_id, details: read.append(job_id) or decode(job_id, details))
    jobs, left_out = store.newest(3)
    assert ([job.id for job in jobs], left_out) == ([500, 499, 498, 7], 496)
    assert sorted(read) == [7, 498, 499, 500]
    assert (len(store.newest(2**62)[0]), store.newest(0)[1]) == (500, 499)


def test_a_name_is_matched_whole(store):
    assert [job.id for job in store.named('é "1')] == [401, 301, 201, 101, 1]
    assert store.named("%") == []
