from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import BadRequestError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.contract.suite import take_down
from tests.fakes.cudo.cloud import FakeCudo, error
from tests.integration.markets.suite import EndsItself, Keyed, KeyMayTravel, launched

CONFIG = """configVersion: v0
current-context: work
contexts: [{name: home, key: old}, {name: work, key: main, project: research}]
keys: [{name: old, key: other}, {name: main, key: {key}}]
"""


class TestCudo(Keyed, KeyMayTravel, EndsItself):
    fake = FakeCudo
    key_file = (".config/cudo/cudo.yml", CONFIG)

    def test_the_type_gives_the_size_and_the_newest_image_with_drivers_is_chosen(self, harness):
        launched(harness, resources=Resources(disk_size=80))
        (body,) = harness.bodies("create_vm")
        assert (body["gpus"], body["vcpus"], body["memoryGib"], body["bootDisk"]["sizeGib"]) == (1, 4, 8, 80)
        assert body["bootDiskImageId"] == "ubuntu-2204-nvidia-535-docker-v20241017"
        assert "expireTime" not in body

    def test_only_a_plain_image_that_the_task_names_is_known_to_have_no_driver(self, harness):
        def why(image):
            return harness.provider().why_no_driver(harness.offer(), Resources(images={None: image} if image else {}))

        assert "ubuntu-2204 has no GPU driver" in why("ubuntu-2204")
        assert [why(image) for image in (None, "ubuntu-2204-nvidia-535-docker-v20241017", "mine")] == [None] * 3

    def test_fault_09_a_lifetime_is_cudos_own_expiry_which_moves_but_is_never_lifted(self, harness):
        provider, spec, machines = launched(harness, lifetime=Lifetime(2_000_000_000, 3600, delete=True))
        assert not provider.can_stop(replace(spec, record=replace(spec.record, max_hours=1)))
        assert provider.why_not_stop(machines[0])
        assert harness.machines[machines[0].id].data["expireTime"] == "2033-05-18T03:33:20+00:00"
        provider.change_lifetime(machines, Lifetime(2_000_003_600))
        assert harness.machines[machines[0].id].data["expireTime"] == "2033-05-18T04:33:20+00:00"
        with pytest.raises(BadRequestError, match="sky_max_hours"):
            provider.change_lifetime(machines, Lifetime(None))

    def test_a_vm_that_cannot_be_terminated_yet_is_asked_again(self, harness):
        spec = launched(harness)[1]
        harness.fail("delete", error(400, 9, "The VM is starting"), times=2)
        take_down(harness, spec)
