"""Which variables a node takes over from the inventory's host that it runs on."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleError

from . import internals
from .action import SkyAction
from .plain import plain


def own_variable_names(action: SkyAction, host_name: str) -> list[str]:
    """Those that are set for this host alone, as its groups bring the others. No value, since one may be a secret."""
    hostvars = action.variables["hostvars"]
    names = {plain(name) for name in internals.names_set_for(hostvars, host_name)}
    values = hostvars[host_name]
    # A node has its own way to connect.
    return sorted(name for name in names if not name.startswith("ansible_") and _has_a_value(values, name))


def _has_a_value(values: Any, name: str) -> bool:
    try:
        plain(values[name])
    except AnsibleError:  # it may refer to a fact or to a play's variable
        return False
    return True
