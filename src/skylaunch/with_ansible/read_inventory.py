"""A program that prints the hosts of the inventories that it is given, as a playbook would see them.

It has a process of its own, as Ansible takes over the importing of every collection.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

_KEY_FILE = "ansible_ssh_private_key_file"


def read(sources: list[str]) -> dict[str, Any]:
    from ansible.cli import CLI
    from ansible.cli.inventory import InventoryCLI

    program = InventoryCLI(["ansible-inventory", "--list", *(f"--inventory={source}" for source in sources)])
    CLI.run(program)  # reads the settings and sets up the plugins

    from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
    from ansible_collections.skylaunch.cluster.plugins.module_utils.masking import Masker
    from ansible_collections.skylaunch.cluster.plugins.plugin_utils import internals
    from ansible_collections.skylaunch.cluster.plugins.plugin_utils.inventory_hosts import read_inventory

    variables = internals.inventory_variables(program)
    group_named = read_inventory(variables, Masker())
    hosts, failures = {}, {}
    for name in group_named("all"):
        try:
            hosts[name] = host = dict(group_named("all")[name])
        except InputError as error:  # it matters only where the host is used
            failures[name] = str(error)
            continue
        if host.get(_KEY_FILE):  # the next command may be typed in another folder
            host[_KEY_FILE] = os.path.abspath(os.path.expanduser(host[_KEY_FILE]))
    groups = {str(group): list(group_named(group)) for group in variables["groups"]}
    used = sources or [os.path.abspath(source) for source in internals.named_inventories()]
    return {"sources": used, "groups": groups, "hosts": hosts, "failures": failures}


if __name__ == "__main__":
    try:
        print(json.dumps(read(sys.argv[1:]), default=str))
    except Exception as error:
        sys.exit(" ".join(str(error).split()))
