import time

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime, Spec
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Record
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.fakes.kubernetes.cluster import write_kubeconfig

# A `pod_config` with which no pod starts, and what a kubelet says of it.
WITH_A_LOST_SECRET = {
    "spec": {
        "containers": [{"volumeMounts": [{"name": "keys", "mountPath": "/keys"}]}],
        "volumes": [{"name": "keys", "secret": {"secretName": "lost"}}],
    }
}
FAILED_MOUNT = 'FailedMount: MountVolume.SetUp failed for volume "keys" : secret "lost" not found'


def spec_of(name="train", num_nodes=2, context="test", cpus=2, volumes=(), expires_at=None, **resources):
    offer = Offer(Place("kubernetes", context), cpus=cpus, memory=2, accelerator=resources.get("accelerator"), price=0)
    record = Record(ClusterId("ada", name), num_nodes, int(time.time()))
    return Spec(record, offer, Resources(**resources), volumes, lifetime=Lifetime(expires_at))


def environment_of(folder, *contexts):
    return {"KUBECONFIG": write_kubeconfig(folder / f"kubeconfig-{time.monotonic_ns()}", *contexts)}
