"""Running clusters as inventory hosts."""

from __future__ import annotations

DOCUMENTATION = r"""
name: sky
short_description: The nodes of running Skylaunch clusters
author: The Skylaunch maintainers (@skylaunch)
version_added: 0.1.0
description:
  - Asks every enabled provider for its running nodes, as the C(status) playbook does. A provider that does not answer
    gets a warning.
  - The nodes are in the groups C(sky_nodes), C(sky_head) or C(sky_workers), C(sky_cluster_NAME), C(sky_owner_NAME),
    C(sky_provider_NAME) and C(sky_accelerator_NAME). Each has the variable C(sky_node).
  - Clusters on your own hosts are found if those hosts come earlier in the inventory. That logs in to each of them.
extends_documentation_fragment:
  - ansible.builtin.constructed
options:
  plugin:
    description: Marks a YAML file as a source of this plugin.
    type: str
    required: true
    choices: [skylaunch.cluster.sky]
  providers:
    description: The providers to ask, besides C(local). By default, those that have credentials.
    type: list
    elements: str
    default: []
  config:
    description: Provider settings, in the shape of a task's C(config) section.
    type: dict
    default: {}
  clusters:
    description: List only the clusters of these names.
    type: list
    elements: str
    default: []
  owners:
    description: List only the clusters of these owners.
    type: list
    elements: str
    default: []
  owner:
    description:
      - Who you are. By default, the login name.
      - Your key is added to this owner's nodes if they do not know it. Other owners' nodes are not changed, so you
        reach them only with a key that they know.
    type: str
  ssh_key:
    description: A private key to log in with. By default, the one that a launch uses.
    type: path
  log_in:
    description:
      - Pin each node's host key and open a connection, as a launch does.
      - With V(false), no node is contacted and the variables name no file of E(SKYLAUNCH_HOME), so that the hosts can
        be used on another machine.
      - By default V(true), except in an inventory update of AWX.
    type: bool
"""

EXAMPLES = r"""
# sky.yml, for `ansible-inventory -i sky.yml --graph` and `ansible -i sky.yml sky_head -m ping`
plugin: skylaunch.cluster.sky
owners: [research]
owner: research
groups:
  with_gpus: sky_node.accelerators | length > 0
"""

import os
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Constructable
from ansible.template import trust_as_template

from ..module_utils.errors import InputError, SkyError
from ..module_utils.masking import Masker
from ..module_utils.task.values import did_you_mean
from ..plugin_utils.plain import plain

_REQUEST_OPTIONS = ("providers", "config", "owner", "ssh_key")
_PASSWORDS = (
    "ansible_password",
    "ansible_ssh_pass",
    "ansible_ssh_password",
    "ansible_become_pass",
    "ansible_become_password",
)


def _legible(value: Any) -> Any:
    """ansible-inventory wraps each untrusted text in a mapping. Only what could be a template needs that."""
    if isinstance(value, dict):
        return {_legible(key): _legible(item) for key, item in value.items()}
    is_inert = isinstance(value, str) and "{" not in value and not value.startswith("#")
    return trust_as_template(value) if is_inert else value


class InventoryModule(BaseInventoryPlugin, Constructable):
    NAME = "skylaunch.cluster.sky"

    def verify_file(self, path: str) -> bool:
        return super().verify_file(path) and path.endswith((".yml", ".yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        from ..plugin_utils.earlier_hosts import EarlierHosts

        super().parse(inventory, loader, path, cache)
        given = self._read_config_data(path)
        earlier, masker = EarlierHosts(inventory, loader), Masker()
        try:
            self._refuse_unknown_options(given)
            hosts = self._find({"groups": earlier.groups(), "hostvars": earlier}, masker)
        except (SkyError, OSError) as error:
            raise AnsibleParserError(masker.mask(f"{path}: {error}")) from None
        # A pattern that names an empty group is no mistake.
        for group in ("sky_nodes", "sky_head", "sky_workers"):
            inventory.add_group(group)
        for host in hosts:
            name, groups, source = host.pop("name"), host.pop("groups"), host["sky_node"]["inventory_host"]
            self._add(name, groups, _legible(host) | (earlier[source].unrendered(_PASSWORDS) if source else {}))

    def _refuse_unknown_options(self, given: dict[str, Any]) -> None:
        known = list(self.get_options())
        for name in given.keys() - known:
            advice = did_you_mean(str(name), known) or f" The options are {', '.join(known)}."
            raise InputError(f"{name} is not an option.{advice}")

    def _find(self, earlier: dict[str, Any], masker: Masker) -> list[dict[str, Any]]:
        from ..module_utils.engine.environment import Environment, Reporter
        from ..module_utils.engine.request import Request
        from ..module_utils.engine.running_hosts import running_hosts
        from ..plugin_utils.inventory_hosts import read_inventory

        request = Request({name: plain(self.get_option(name)) or None for name in _REQUEST_OPTIONS}, os.environ)
        reporter = Reporter(
            say=lambda message: self.display.v(masker.mask(message)),
            warn=lambda message: self.display.warning(masker.mask(message)),
        )
        env = Environment.of(request, reporter, inventory=read_inventory(earlier, masker))
        if (log_in := self.get_option("log_in")) is None:
            log_in = "INVENTORY_UPDATE_ID" not in os.environ
        return running_hosts(env, request, plain(self.get_option("clusters")), plain(self.get_option("owners")), log_in)

    def _add(self, name: str, groups: list[str], variables: dict[str, Any]) -> None:
        for group in groups:
            self.inventory.add_host(name, self.inventory.add_group(group))
        for key, value in variables.items():
            self.inventory.set_variable(name, key, value)
        strict = self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, name, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, name, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, name, strict)
