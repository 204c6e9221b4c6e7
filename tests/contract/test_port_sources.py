"""A replica's port is open to its balancer alone, on every provider that says it can do that."""

from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

from tests.contract.suite import take_down
from tests.contract.test_convergence import HOME, OFFICE, STRANGER, Cluster, account


@pytest.mark.parametrize("name", [one for one in registry.names() if registry.about(one).capabilities.narrows_ports])
def test_ports_follow_their_sources(name, tmp_path):
    with account(name, tmp_path) as harness:
        cluster = Cluster(name, harness)

        def open_port_to(*addresses):
            cluster.spec = replace(cluster.spec, port_sources=tuple(f"{each}/32" for each in addresses))
            assert cluster.change(ports=("8000",))
            return [each for each in (STRANGER, OFFICE, HOME) if cluster.open_to(each) == [22, 8000]]

        assert open_port_to(OFFICE) == [OFFICE]
        assert cluster.open_to(STRANGER) == [22]
        assert open_port_to(HOME, STRANGER) == [STRANGER, HOME]
        assert open_port_to() == [STRANGER, OFFICE, HOME]
        assert open_port_to(OFFICE) == [OFFICE]
        take_down(harness, cluster.spec)
