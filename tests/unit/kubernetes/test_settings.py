import copy
from pathlib import Path

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.kubernetes import rights, settings, usage
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.kubernetes.about import ABOUT
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.kubernetes.credentials import Credentials
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.kubernetes.merging import merge
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.kubernetes.rendering import render
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Volume
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity

from tests.fakes.kubernetes.cluster import documented_roles
from tests.integration.kubernetes.support import spec_of
from tests.support.paths import REPOSITORY


def validate(spec=None, **section):
    return registry.load("kubernetes", Context(Path("/nowhere"), section)).validate(spec or spec_of())


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ({"namespace": "ML/../x"}, "namespace: 'ML/../x' can't be used"),
        ({"ports": "nodeport"}, "one of loadbalancer, ingress, podip"),
        ({"provision_timeout": "soon"}, "a number of seconds"),
        ({"remote_identity": "LOCAL_CREDENTIALS"}, "never copied to a pod"),
        ({"set_pod_resource_limits": 0.5}, "at least 1"),
        ({"custom_metadata": {"lables": {}}}, "Did you mean 'labels'"),
        ({"custom_metadata": {"labels": {"team": "a b"}}}, "team: 'a b' is not valid"),
        ({"pod_config": {"containers": []}}, "pod_config.containers is not supported"),
        ({"pod_config": {"metadata": {"name": "mine"}}}, "set sky_cluster"),
        ({"pod_config": {"spec": {"containers": {"image": "x"}}}}, "a list of mappings"),
        ({"context_configs": {"test": {"kueue": {}}}}, "context_configs.test.kueue is not supported"),
    ],
)
def test_a_bad_setting_is_refused_without_a_call(section, words):
    with pytest.raises(InputError, match=words):
        validate(**section)


@pytest.mark.parametrize(
    ("volume", "words"),
    [
        (Volume("~/data", "claim"), "absolute path"),
        (Volume("/data", "../secrets"), "name of a claim"),
        (Volume("/data", "disk", {"disk_tier": "high"}), "can't honour disk_tier"),
        (Volume("/data", None, {"size": 1, "type": "runpod-network-volume"}), "can't honour this type"),
    ],
)
def test_a_bad_volume_is_refused_without_a_call(volume, words):
    with pytest.raises(InputError, match=words):
        validate(spec_of(volumes=(volume,)))


def test_a_contexts_own_settings_lie_over_the_general_ones():
    section = {"namespace": "a", "custom_metadata": {"labels": {"x": True}}}
    section["context_configs"] = {"b": {"namespace": "b", "custom_metadata": {"labels": {"y": 1}}}}
    assert settings.for_context(section, "a").namespace == "a"
    own = settings.for_context(section, "b")
    assert (own.namespace, own.labels) == ("b", {"x": "true", "y": "1"})


def test_the_manual_has_every_setting_and_the_rights_that_check_asks_for():
    manual = (REPOSITORY / "docs/providers/kubernetes.md").read_text()
    assert not [key for key in ABOUT.settings if f"| `{key}` |" not in manual]
    assert documented_roles()["Role"]["rules"] == rights.NAMESPACE_RULES + rights.OPTIONAL_RULES
    assert documented_roles()["ClusterRole"]["rules"] == rights.CLUSTER_RULES


def test_lists_merge_by_name_or_grow():
    base = {
        "containers": [{"name": "a", "command": ["x"]}],
        "volumes": [{"name": "v", "emptyDir": {}}],
        "tolerations": [1],
    }
    override = {
        "containers": [{"command": ["y"]}, {"name": "b"}],
        "volumes": [{"name": "v", "hostPath": {}}],
        "tolerations": [1, 2],
    }
    before = copy.deepcopy((base, override))
    assert merge(base, override) == {**override, "containers": [{"name": "a", "command": ["y"]}, {"name": "b"}]}
    assert (base, override) == before


@given(st.dictionaries(st.text(max_size=30), st.text(), max_size=3))
def test_whatever_a_user_writes_stays_one_value(annotations):
    made = render("service_account", name="007", labels={}, annotations=annotations, owners=None)
    assert made["metadata"] == {"name": "007", "labels": {}, "annotations": annotations}


@given(
    st.from_regex(r"[0-9]{1,6}(\.[0-9]{1,3})?", fullmatch=True),
    st.sampled_from(["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "e3", "E-2"]),
)
def test_quantities_read_as_the_official_client_reads_them(number, suffix):
    assert usage.quantity(number + suffix) == pytest.approx(float(parse_quantity(number + suffix)))


@pytest.mark.parametrize("save", [str.encode, lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()])
def test_the_first_kubeconfig_names_the_current_context(tmp_path, save):
    for name in "ab":
        (tmp_path / name).write_bytes(save(f"contexts:\n- name: {name}\n  context: {{}}\ncurrent-context: {name}\n"))
    (tmp_path / "empty").touch()
    environ = {"KUBECONFIG": ":".join(str(tmp_path / name) for name in ("gone", "empty", "b", "a"))}
    assert Credentials(environ).contexts() == ["b", "a"]
    assert ABOUT.has_credentials(Context(tmp_path, {}, environ))
    assert not ABOUT.has_credentials(Context(tmp_path, {}, {"HOME": str(tmp_path)}))
