import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import rules, variables
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Capabilities
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Autostop, Resources
from hypothesis import given
from hypothesis import strategies as st

from tests.support.paths import REPOSITORY

RENTED, LENT = Capabilities(), Capabilities(rented=False)


@pytest.mark.parametrize(
    ("asked", "in_file", "standing", "capabilities", "can_stop", "expected"),
    [
        ({}, None, None, RENTED, True, Autostop(30)),
        ({}, None, None, RENTED, False, Autostop(1440, down=True)),
        ({}, None, None, Capabilities(stopped_still_bills=True), True, Autostop(1440, down=True)),
        ({}, None, None, LENT, True, rules.OFF),
        ({}, None, rules.OFF, RENTED, True, rules.OFF),
        ({}, Autostop(5, down=True), Autostop(90), RENTED, False, Autostop(5, down=True)),
        ({"idle_minutes": "10"}, None, None, RENTED, False, Autostop(1440, down=True)),
        ({"idle_minutes": "10"}, Autostop(5, down=True), None, RENTED, True, Autostop(10, down=True)),
        ({"idle_minutes": "-1"}, Autostop(5), None, RENTED, True, rules.OFF),
        ({"idle_minutes": ""}, None, Autostop(90), RENTED, True, Autostop(90)),
        ({"down": "yes"}, Autostop(5), None, LENT, False, Autostop(0, down=True, wait_for="jobs")),
        ({"down": "false"}, Autostop(5, down=True), None, RENTED, True, Autostop(5)),
    ],
)
def test_the_idle_rule_in_force(asked, in_file, standing, capabilities, can_stop, expected):
    wanted = rules.wanted_idle_rule(Request(asked, {}), Resources(autostop=in_file))
    assert rules.idle_rule(wanted, standing, capabilities, can_stop) == expected


@pytest.mark.parametrize(
    ("asked", "name"),
    [
        ({"run": "true"}, "sky"),
        ({"task": "name: text\nrun: x"}, "text"),
        ({"task": {"name": "mapping"}}, "mapping"),
        ({"task": {"name": "mapping"}, "cluster": 7}, "7"),
        ({"task": "stem.sky.yaml", "cluster": ""}, "stem.sky"),
    ],
)
def test_the_clusters_name(asked, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stem.sky.yaml").write_text("run: x")
    assert Request(asked, {}, awx={"user_name": "ada"}).cluster.name == name


junk = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@given(st.sampled_from(sorted(variables.READERS)), junk)
def test_any_value_is_read_or_refused_by_name(name, value):
    try:
        assert set(variables.read({name: value})) <= {name}
    except InputError as error:
        assert f"sky_{name}" in str(error)


def test_the_manual_lists_every_variable():
    page = (REPOSITORY / "docs" / "variables.md").read_text()
    assert [name for name in variables.READERS if f"`sky_{name}`" not in page] == []
