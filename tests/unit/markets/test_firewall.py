from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.common import firewall
from hypothesis import given
from hypothesis import strategies as st

SOURCES = [firewall.ANYWHERE, "203.0.113.0/24", "198.51.100.7/32"]
spans = st.tuples(st.integers(15, 30), st.integers(0, 6)).map(lambda pair: (pair[0], sum(pair)))
rules = st.lists(st.builds(lambda span, source: firewall.Rule(*span, source), spans, st.sampled_from(SOURCES)))


def admitted(present):
    return {(port, rule.source) for rule in present for port in range(rule.first, rule.last + 1)}


def but_ssh(pairs):
    return {(port, source) for port, source in pairs if port != 22}


@given(rules, st.lists(spans), st.booleans())
def test_ports_converge_in_one_step_and_open_ssh_no_wider(present, wanted, exactly):
    ports = [firewall.as_text(span) for span in wanted]
    after = firewall.for_ports(present, ports, exactly).applied_to(present)
    asked = but_ssh(admitted(firewall.Rule(*span) for span in wanted))
    assert asked <= admitted(after) <= asked | admitted(present)
    if exactly:
        assert {port for port, _source in but_ssh(admitted(after))} == {port for port, _source in asked}
    else:
        assert admitted(present) <= admitted(after)
    assert not firewall.for_ports(after, ports, exactly)


@given(rules, st.lists(st.sampled_from(SOURCES), min_size=1))
def test_ssh_converges_in_one_step_and_no_other_port_changes(present, sources):
    after = firewall.for_ssh(present, sources).applied_to(present)
    assert {source for port, source in admitted(after) if port == 22} == set(sources)
    assert but_ssh(admitted(after)) == but_ssh(admitted(present))
    assert not firewall.for_ssh(after, sources)
