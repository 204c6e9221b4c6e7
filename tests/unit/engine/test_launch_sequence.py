"""The playbook's roles and `launch.bring_up` are two spellings of one sequence of operations."""

import inspect
import re

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import launch

from tests.support.paths import REPOSITORY

OPERATION = r"\b(?:network|provision|system_packages|preparation|files)\.(ensure_\w+|send)\b"


def operation_behind(role, entry):
    tasks = (REPOSITORY / "roles" / role / "tasks" / f"{entry or 'main'}.yml").read_text()
    module = re.search(r"skylaunch\.cluster\.(\w+):", tasks)[1]
    if module in ("ray_start", "skylet"):
        return ["start_daemons"]
    return re.findall(OPERATION, (REPOSITORY / "plugins/action" / f"{module}.py").read_text())[:1]


def test_the_playbook_has_a_role_for_each_operation_in_the_same_order():
    playbook = (REPOSITORY / "playbooks/plays/launch.yml").read_text()
    roles = re.findall(r"name: skylaunch\.cluster\.(\w+), (?:tasks_from: (\w+))?", playbook)
    stages = [role for role in roles if role[0] not in ("teardown", "report")]
    assert [name for name, _entry in stages] == [
        *("request", "plan", "network", "instances", "packages", "runtime", "files", "ray", "skylet", "job")
    ]
    through_roles = dict.fromkeys(name for role in stages for name in operation_behind(*role))
    assert list(through_roles) == re.findall(r"\w\.(\w+)\(env", inspect.getsource(launch.bring_up))
