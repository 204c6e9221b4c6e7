"""Each check runs in a new Python, where nothing is loaded yet."""

import importlib
import json
import subprocess
import sys

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

SDKS = {
    "aws": {"boto3", "botocore"},
    "azure": {"azure.identity", "azure.mgmt"},
    "cudo": {"cudo_compute"},
    "do": {"pydo"},
    "fluidstack": {"FluidStack"},
    "gcp": {"googleapiclient", "google.auth"},
    "ibm": {"ibm_vpc", "ibm_cloud_sdk_core"},
    "kubernetes": {"kubernetes"},
    "nebius": {"nebius"},
    "oci": {"oci"},
    "vast": {"vastai"},
    "vsphere": {"pyVmomi", "pyVim", "vmware"},
}
EVERY_SDK = {"runpod", "ecsapi"}.union(*SDKS.values())  # these two serve the fakes alone
PROGRAM = """
import json, os, pathlib, sys
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

names, settings = json.loads(sys.argv[1])
for name in names:
    context = Context(pathlib.Path(os.environ["HOME"]), settings, os.environ)
    registry.about(name).has_credentials(context)
    provider = registry.load(name, context)
    if settings and provider.machines():
        sys.exit("The account is not empty.")
print(json.dumps(list(sys.modules)))
"""


def loaded(home, names, settings, environment):
    argv = [sys.executable, "-c", PROGRAM, json.dumps([names, settings])]
    done = subprocess.run(argv, env={"HOME": str(home), **environment}, stdout=subprocess.PIPE, check=True)
    return set(json.loads(done.stdout))


def test_loading_every_provider_loads_no_sdk(tmp_path):
    assert {name for name in registry.names() if registry.about(name).extra} <= set(SDKS)
    assert not loaded(tmp_path, registry.names(), {}, {}) & EVERY_SDK


@pytest.mark.parametrize("name", ["lambda", "do", "runpod", "vast", "cudo", "seeweb", "fluidstack", "hyperbolic"])
def test_using_a_provider_loads_no_other_provider_or_sdk(tmp_path, name):
    fakes = vars(importlib.import_module(f"tests.fakes.{name}.cloud")).values()
    with next(fake for fake in fakes if isinstance(fake, type) and getattr(fake, "name", None) == name)() as cloud:
        modules = loaded(tmp_path, [name], cloud.settings, cloud.environment)
        assert cloud.calls
    assert modules & EVERY_SDK <= SDKS.get(name, set())
    assert [other for other in registry.names() if f"{registry.__package__}.{other}" in modules] == [name]
