"""A new release of Ansible can break only plugin_utils/internals.py."""

import ast

from ansible.plugins.action import ActionBase

from tests.support.paths import REPOSITORY

PLUGINS = REPOSITORY / "plugins"
DOCUMENTED_MODULES = (
    "ansible.errors",
    "ansible.module_utils.",
    "ansible.plugins.callback",
    "ansible.plugins.connection",
    "ansible.plugins.inventory",
    "ansible.plugins.lookup",
    "ansible.utils.display",
)
# Ansible's guide to action plugins uses these.
DOCUMENTED_ATTRIBUTES = {"_task", "_execute_module", "_supports_check_mode", "_requires_connection"}
PRIVATE_ATTRIBUTES = {"_templar", "_play_context", "_connection", "_shared_loader_obj"} | {
    name for name in vars(ActionBase) if name.startswith("_") and not name.endswith("__")
}


def internals_used(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (prefix + alias.name for alias in node.names)
            yield from (
                name for name in names if name.startswith("ansible.") and not name.startswith(DOCUMENTED_MODULES)
            )
        elif isinstance(node, ast.Attribute) and node.attr in PRIVATE_ATTRIBUTES - DOCUMENTED_ATTRIBUTES:
            yield node.attr


def test_one_file_uses_the_internals_of_ansible():
    paths = [path for path in PLUGINS.glob("*/*.py") if path.parent.name != "module_utils"]
    used = {str(path.relative_to(PLUGINS)): found for path in paths if (found := set(internals_used(path)))}
    assert {"ansible.context", "_templar"} < used.pop("plugin_utils/internals.py")
    assert used == {}
