import random
import string
import time

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import BadRequestError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_absent
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.common.names import MachineName
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.hyperbolic.labels import label_for, name_in
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.contract.harness import new_public_key
from tests.contract.suite import take_down
from tests.fakes.hyperbolic.cloud import LONGEST_LABEL, FakeHyperbolic
from tests.integration.markets.suite import Keyed, KeyMayTravel, MapsPorts, launched


class TestHyperbolic(Keyed, KeyMayTravel, MapsPorts):
    fake = FakeHyperbolic
    key_file = (".hyperbolic/config.json", '{"api_key": "{key}"}')

    def check_running_cluster(self, cloud, machine, launch):
        assert "can't end themselves, so the rules above hold only while reap runs on a timer" in launch.output
        newcomer = new_public_key()
        cloud.provider().authorize(cloud.provider().machines(), newcomer)
        assert newcomer in machine.node.path("/home/ubuntu/.ssh/authorized_keys").read_text()

    def test_only_virtual_machines_that_are_enabled_are_offered(self, harness):
        assert harness.provider().offers(Resources(), 1) == [harness.offer()]

    def test_a_key_that_two_clusters_share_goes_with_the_last(self, harness):
        key = new_public_key()
        first, second = (launched(harness, name=name, public_key=key)[1] for name in "ab")
        ensure_absent(harness.provider(), first.key)
        assert len(harness.keys) == 1
        take_down(harness, second)

    def test_a_long_name_with_a_deadline_fits_the_label_and_is_found_again(self, harness):
        deadline = int(time.time()) + 3600
        provider, spec, machines = launched(harness, name="finetune-llama-70b", lifetime=Lifetime(deadline, 3600))
        assert provider.change_lifetime(machines, Lifetime(deadline + 60, 3600))
        assert [(each.key, each.expires_at) for each in harness.provider().machines()] == [(spec.key, deadline + 60)]
        take_down(harness, spec)

    def test_fault_02_an_unanswered_create_is_looked_for_longer_than_listings_usually_lag(self, harness):
        provider = harness.provider()
        provider.lag_when_unanswered = 60
        harness.hide_new_machines(0.5)
        harness.lose_next_create_reply()
        ensure_present(provider, harness.spec())
        assert len(harness.bodies("create")) == 1

    def test_a_rental_that_takes_no_new_key_names_the_cure(self, harness):
        provider, _spec, machines = launched(harness)
        harness.allows_new_keys = False
        with pytest.raises(BadRequestError, match=r"cannot be changed.*sky_ssh_key"):
            provider.authorize(machines, new_public_key())


def test_every_name_fits_a_label_and_only_whole_labels_are_read():
    pick = random.Random(18)
    for _ in range(500):
        cluster = "".join(pick.choices(string.ascii_lowercase + "0-0-", k=pick.randint(1, 20)))
        name = MachineName(ClusterId("ada", cluster).key, 0, pick.choice([None, pick.randrange(2**30, 2**32)]))
        label = label_for(name)
        assert len(label) <= LONGEST_LABEL
        assert name_in(label) == name == name_in(str(name))
        assert name_in(label[:-1]) is name_in(f"my-{label}") is None
