"""What the head sees of a cluster whose size has changed since it was set up."""

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.resize import shrink
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.kubernetes.own_cluster import OwnCluster

from tests.contract.suite import sized
from tests.integration.kubernetes.support import spec_of


def test_the_head_finds_the_pods_that_were_added_and_its_role_names_them(kube, new_provider):
    one, provider = spec_of(num_nodes=1), new_provider()
    head = ensure_present(provider, one).machines[0]
    own = OwnCluster(provider._api_of(head), **OwnCluster.describe(head))

    grown = ensure_present(provider, sized(one, 3)).machines
    assert [machine.id for machine in own.machines()] == [machine.id for machine in grown]
    named = {name for rule in kube.get("roles", one.key)["rules"] for name in rule.get("resourceNames", ())}
    assert named >= {machine.id for machine in grown}

    shrink(provider, sized(one, 2), grown)
    assert [machine.slot for machine in own.machines()] == [0, 1]
