"""What a module reports when the work that it brought the jobs controller fails."""

import importlib
from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Part


@pytest.mark.parametrize("module", ["sky_managed_job", "sky_pool", "sky_service"])
@pytest.mark.parametrize(("reached", "changed"), [("plan.cost", False), ("controller", True)])
def test_it_is_a_change_once_the_controller_is_up(module, reached, changed):
    kind = importlib.import_module(f"ansible_collections.skylaunch.cluster.plugins.action.{module}").ActionModule
    action = kind.__new__(kind)
    action.masker, action.reported = SimpleNamespace(mask=str), [Part(reached, {})]
    assert action.failure("No.").get("changed", False) is changed
