import dataclasses
import re

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.aws import errors, instances, tags
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.aws.about import ABOUT
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.aws.api import exact
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.aws.settings import Settings
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.common.options import choose
from hypothesis import given
from hypothesis import strategies as st

from tests.support.paths import REPOSITORY

ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


@given(st.sets(st.integers(0, 300)))
def test_slots_survive_their_tag(slots):
    assert tags.read_slots(tags.write_slots(slots)) == sorted(slots)


@given(st.sampled_from(ABOUT.settings), ANYTHING)
def test_any_setting_is_read_or_refused_by_name(key, value):
    try:
        assert isinstance(Settings.read({key: value}), Settings)
    except InputError as error:
        assert str(error).startswith(f"config.aws.{key}: ")


def test_the_declared_settings_are_read_and_documented():
    assert set(ABOUT.settings) == {field.name for field in dataclasses.fields(Settings)} | {"vpc_name"}
    assert set(ABOUT.settings) <= set(re.findall(r"`(\w+)`", (REPOSITORY / "docs/providers/aws.md").read_text()))


def test_settings_may_be_text_or_chosen_by_pattern():
    settings = Settings.read({"use_internal_ips": "False", "remote_identity": [{"prod-*": "a"}, {"*": "b"}]})
    assert not settings.use_internal_ips
    assert [choose(settings.remote_identity, name) for name in ("prod-1", "dev")] == ["a", "b"]


def test_a_name_is_never_a_wildcard():
    assert exact("tag:Name", "a*b?")["Values"] == [r"a\*b\?"]


def test_credentials_are_seen_in_the_environment_and_in_files(tmp_path):
    def seen(**environ):
        return ABOUT.has_credentials(Context(tmp_path, {}, {"HOME": str(tmp_path), **environ}))

    assert not seen(AWS_ACCESS_KEY_ID="")
    assert seen(AWS_ACCESS_KEY_ID="x")
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws" / "credentials").touch()
    assert seen()


@pytest.mark.parametrize(
    ("status", "code", "outcome", "scope", "retried"),
    [
        (500, "InsufficientInstanceCapacity", "no capacity", "zone", False),
        (400, "Unsupported", "no capacity", "offer", False),
        (400, "VcpuLimitExceeded", "quota", "family", False),
        (400, "MaxSpotInstanceCountExceeded", "quota", "family", False),
        (403, "UnauthorizedOperation", "permission", "provider", False),
        (503, "RequestLimitExceeded", "rate limit", "region", True),
        (502, "502", "unreachable", "provider", True),
        (400, "InvalidParameterValue", "refused", "offer", False),
    ],
)
def test_fault_17_each_error_rules_out_what_it_proves(status, code, outcome, scope, retried):
    error = errors.from_reply("ec2:RunInstances", "us-east-1", status, code, "AWS's own {words}.")
    assert (error.outcome, error.scope, errors.may_pass(error)) == (outcome, scope, retried)
    assert "AWS's own {words}" in str(error)


def test_host_keys_come_from_the_last_whole_block_of_the_console():
    def block(key):
        lines = ["-----BEGIN SSH HOST KEY KEYS-----", f"ssh-ed25519 {key} root@ip", "-----END SSH HOST KEY KEYS-----"]
        return "".join(f"[ 9.1] cloud-init[6]: {line}\r\n" for line in lines)

    noise = "ci-info: ssh-rsa AAAAlogin user\n"
    assert instances.keys_in_console(noise + block("AAAAold") + block("AAAAnew=") + noise) == ["ssh-ed25519 AAAAnew="]
    assert instances.keys_in_console(block("AAAAcut")[:-20]) == []
