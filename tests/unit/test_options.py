"""Every provider reads its settings with the one reader."""

from pathlib import Path

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.selling import Terms
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.aws import settings as aws
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.gcp import settings as gcp
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.kubernetes import settings as kubernetes
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.nebius import settings as nebius

YES = [True, 1, "true", "True", "YES", "on", "y", "t", "1"]
NO = [False, 0, None, "", "false", "No", "off", "n", "f", "0", "None"]


def context(**settings):
    return Context(Path("/nowhere"), settings, {"HOME": "/nowhere"})


FLAGS = {
    "aws.disk_encrypted": lambda value: aws.Settings.read({"disk_encrypted": value}).disk_encrypted,
    "gcp.enable_gvnic": lambda value: gcp.read({"enable_gvnic": value}).gvnic,
    "nebius.use_internal_ips": lambda value: nebius.Settings({"use_internal_ips": value}).use_internal_ips,
    "lambda.allow_api_key_on_node": lambda value: (
        registry.load("lambda", context(allow_api_key_on_node=value)).key_may_travel
    ),
    "azure.use_instance_identity": lambda value: registry.about("azure").has_credentials(
        context(use_instance_identity=value)
    ),
    "gcp.use_machine_identity": lambda value: registry.about("gcp").has_credentials(
        context(use_machine_identity=value)
    ),
    "ibm.use_instance_identity": lambda value: registry.about("ibm").has_credentials(
        context(use_instance_identity=value)
    ),
}


@pytest.mark.parametrize("key", FLAGS)
def test_all_providers_agree_on_true_and_false(key):
    assert list(map(FLAGS[key], YES + NO)) == [True] * len(YES) + [False] * len(NO)
    with pytest.raises(InputError, match=f"config.{key}: 'maybe' .*true or false"):
        FLAGS[key]("maybe")


def test_the_planner_reads_a_flag_as_the_provider_does():
    reserved = [Terms.of({"prioritize_reservations": value}).reserved for value in YES + NO]
    assert reserved == [True] * len(YES) + [False] * len(NO)


@pytest.mark.parametrize(("value", "factor"), [(True, 1), ("yes", 1), ("off", None), (None, None), (1.5, 1.5)])
def test_pod_limits_are_a_flag_or_a_factor(value, factor):
    assert kubernetes.for_context({"set_pod_resource_limits": value}, "test").limit_factor == factor


@pytest.mark.parametrize(("given", "found"), [("jump", ["jump", "jump"]), ({"north": "jump"}, ["jump", None])])
def test_a_proxy_command_is_for_all_regions_or_for_each(given, found):
    section = {"ssh_proxy_command": given}
    for command_in in (gcp.read(section).proxy_in, nebius.Settings(section).proxy_command):
        assert [command_in("north"), command_in("south")] == found
