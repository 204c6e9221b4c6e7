"""Which managed jobs `jobs_cancel` takes."""

from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import job_verbs

JOBS = [(4, "eval", None), (3, "train", "warm"), (2, "train", None), (1, "sweep", "warm")]


def answer(call, job_id=None, all_jobs=None):
    jobs = [{"id": number, "name": name, "pool": pool} for number, name, pool in JOBS]
    return jobs if call == "managed.listing" else next(job for job in jobs if job["id"] == job_id)


@pytest.mark.parametrize(
    ("given", "ids"),
    [
        ({}, [4]),
        ({"cluster": "train"}, [3]),
        ({"cluster": "train", "all": True}, [3, 2]),
        ({"cluster": "trian"}, []),
        ({"pool": "warm"}, [3, 1]),
        ({"pool": "warm", "all": True, "job": "1"}, [1]),
    ],
)
def test_fault_31_a_name_or_an_id_is_never_widened(given, ids):
    head = SimpleNamespace(runtime_agent=SimpleNamespace(call=answer))
    assert [job["id"] for job in job_verbs._named_jobs(Request(given, {}), head)] == ids
