import sys

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.parallel import each
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.agent import Agent
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.connect import Channel


def test_threads_that_share_an_agent_each_get_their_own_answer(tmp_path):
    agent = Agent(Channel("here", ()), str(tmp_path / "node"), sys.executable)

    def ask(number):
        return agent.call("nodes.facts", own_machine=True) if number % 2 else agent.call("nodes.idle_rule")

    answers = each(ask, range(200), limit=8)
    agent.close()
    assert [answer and answer["root"] for answer in answers] == [None, str(tmp_path / "node")] * 100


def test_code_that_does_not_stay_on_the_node_is_stored_once(tmp_path):
    new_home_each_time = ["sh", "-c", 'HOME=$(mktemp -d "$0/XXXXXX") exec "$@"', str(tmp_path)]
    agent = Agent(Channel("pool", new_home_each_time), "~/node", sys.executable)
    with pytest.raises(SkyError, match=r"pool: our code was stored in ~/node, and the next login did not find it"):
        agent.call("nodes.idle_rule")
    assert len(list(tmp_path.glob("*/node/bundles"))) == 1
