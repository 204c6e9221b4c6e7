import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import stages
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.job_spec import SETUP_STAGE, JobSpec
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.overtaking import Overtaking
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.store import Job, Store

GPU, CPU = {"accelerator_count": 1}, {}
DONE, DUE, ALWAYS = ({"setup": "make", "setup_digest": digest} for digest in ("done", "due", None))


@pytest.mark.parametrize(
    ("queue", "passing"),
    [
        ([GPU, GPU, CPU, CPU], 3),
        ([GPU, GPU], None),
        ([GPU | DONE, CPU | DONE], 2),
        ([GPU | DUE, CPU], None),
        ([GPU | ALWAYS, CPU], None),
        ([GPU, CPU | DUE, CPU], None),
    ],
)
def test_the_oldest_job_without_gpus_passes_unless_a_setup_is_due(layout, queue, passing):
    store = Store(layout)
    stages.mark_done(layout, SETUP_STAGE, "done")
    pending = [store.add(Job(status="PENDING")) for _each in queue]
    for job, spec in zip(pending, queue, strict=True):
        store.save_spec(job, JobSpec("request", run="true", **spec))
    found = Overtaking(layout, store).candidate(pending)
    assert (found and found.id) == passing
