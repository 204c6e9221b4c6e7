import base64
import json
import zlib

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Machine
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Record
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import codec
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Cluster, Nodes, Plan
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.choice import Choice
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources
from hypothesis import given
from hypothesis import strategies as st

scalars = st.none() | st.integers() | st.text() | st.sampled_from(["dict", "tuple", "Cluster"])
nested = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(scalars, inner)
)


@given(st.text(), nested)
def test_a_value_comes_back_equal_whatever_text_it_holds(name, facts):
    identity, place = ClusterId("ada", name), Place("gcp", "us-central1")
    machine = Machine("m", identity.key, 0, "running", place, record=Record(identity), labels={name: name})
    choice = Choice(Offer(place), Resources(images={None: name}, ports=("80",)))
    nodes = Nodes(Cluster(identity, (machine,), choice=choice), {0: {"stages": facts}})
    assert codec.decode(codec.encode(nodes), Nodes, "nodes") == nodes


def packed(stored):
    return base64.b64encode(zlib.compress(json.dumps(stored).encode())).decode()


@pytest.mark.parametrize(
    "text",
    ["", "None", "AAAA", packed([1, ["Popen", {"args": "true"}]]), packed([2, None]), codec.encode(Place("aws"))],
)
def test_anything_else_is_refused_by_the_options_name(text):
    with pytest.raises(InputError, match="plan: this is not what an earlier step returned"):
        codec.decode(text, Plan, "plan")
