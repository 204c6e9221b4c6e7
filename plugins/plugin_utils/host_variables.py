"""Which variables a node takes over from the inventory's host that it runs on."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleError
from ansible.vars.plugins import get_vars_from_inventory_sources, get_vars_from_path

from .action import SkyAction
from .plain import plain


def own_variable_names(action: SkyAction, host_name: str) -> list[str]:
    """Those that are set for this host alone, as its groups bring the others. No value, since one may be a secret."""
    hostvars = action.variables["hostvars"]
    inventory, loader = hostvars._inventory, hostvars._loader
    host = inventory.get_host(host_name)
    beside_the_inventory = get_vars_from_inventory_sources(loader, inventory._sources, [host], "task")
    beside_the_playbook = get_vars_from_path(loader, loader.get_basedir(), [host], "task")
    names = {plain(name) for name in (*host.vars, *beside_the_inventory, *beside_the_playbook)}
    values = hostvars[host_name]
    # A node has its own way to connect.
    return sorted(name for name in names if not name.startswith("ansible_") and _has_a_value(values, name))


def _has_a_value(values: Any, name: str) -> bool:
    try:
        plain(values[name])
    except AnsibleError:  # it may refer to a fact or to a play's variable
        return False
    return True
