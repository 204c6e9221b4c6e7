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
  - With O(cache), no provider is asked and no node is contacted until O(cache_timeout) has passed. After a launch or a
    C(down), run C(ansible-playbook --flush-cache) or the task C(meta) with C(refresh_inventory). Other options, other
    credentials in the environment or other earlier hosts make it ask again, and an answer that came with a warning is
    not kept.
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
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
# Ask the providers at most every five minutes
cache: true
cache_plugin: ansible.builtin.jsonfile
cache_connection: ~/.cache/skylaunch-inventory
cache_timeout: 300
"""

import json
import os
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..module_utils.cluster.identity import short_hash
from ..module_utils.errors import InputError, SkyError
from ..module_utils.masking import Masker
from ..module_utils.task.values import did_you_mean
from ..module_utils.version import VERSION
from ..plugin_utils.earlier_hosts import EarlierHosts
from ..plugin_utils.internals import as_data
from ..plugin_utils.plain import plain

_REQUEST_OPTIONS = ("providers", "config", "owner", "ssh_key")
_FILTER_OPTIONS = ("clusters", "owners")
_PASSWORDS = (
    "ansible_password",
    "ansible_ssh_pass",
    "ansible_ssh_password",
    "ansible_become_pass",
    "ansible_become_password",
)


class InventoryModule(BaseInventoryPlugin, Cacheable, Constructable):
    NAME = "skylaunch.cluster.sky"

    def verify_file(self, path: str) -> bool:
        return super().verify_file(path) and path.endswith((".yml", ".yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        given = self._read_config_data(path)
        earlier, masker = EarlierHosts(inventory, loader), Masker()
        try:
            self._refuse_unknown_options(given)
            hosts = self._hosts(path, earlier, masker, may_reuse=cache)
        except (SkyError, OSError) as error:
            raise AnsibleParserError(masker.mask(f"{path}: {error}")) from None
        # A pattern that names an empty group is no mistake.
        for group in ("sky_nodes", "sky_head", "sky_workers"):
            inventory.add_group(group)
        for host in hosts:
            name, groups, source = host.pop("name"), host.pop("groups"), host["sky_node"]["inventory_host"]
            self._add(name, groups, as_data(host) | (earlier[source].unrendered(_PASSWORDS) if source else {}))

    def _refuse_unknown_options(self, given: dict[str, Any]) -> None:
        known = list(self.get_options())
        for name in given.keys() - known:
            advice = did_you_mean(str(name), known) or f" The options are {', '.join(known)}."
            raise InputError(f"{name} is not an option.{advice}")

    def _hosts(self, path: str, earlier: EarlierHosts, masker: Masker, may_reuse: bool) -> list[dict[str, Any]]:
        if not self.get_option("cache"):
            return self._find(earlier, masker)[0]
        key, question = self.get_cache_key(path), self._question(earlier)
        kept = self.cache.get(key) if may_reuse else None
        if isinstance(kept, dict) and kept.get("question") == question:
            return json.loads(kept["hosts"])
        hosts, is_whole = self._find(earlier, masker)
        # As one text, which every release of Ansible and every cache plugin gives back as it was.
        self.cache[key] = {"question": question, "hosts": json.dumps(hosts)} if is_whole else {}
        return hosts

    def _question(self, earlier: EarlierHosts) -> str:
        """A digest of what the answer depends on, besides the providers' state."""
        from ..module_utils.providers import registry

        credentials = [name for each in registry.names() for name in registry.about(each).credential_variables]
        environment = [os.environ.get(name) for name in ("HOME", "USER", "SKYLAUNCH_HOME", *credentials)]
        options = [plain(self.get_option(name)) for name in (*_REQUEST_OPTIONS, *_FILTER_OPTIONS)]
        return short_hash(json.dumps([VERSION, options, self._logs_in(), environment, earlier.groups()]), 16)

    def _logs_in(self) -> bool:
        chosen = self.get_option("log_in")
        return "INVENTORY_UPDATE_ID" not in os.environ if chosen is None else bool(chosen)

    def _find(self, earlier: EarlierHosts, masker: Masker) -> tuple[list[dict[str, Any]], bool]:
        """The hosts, and whether every provider and node answered."""
        from ..module_utils.engine.environment import Environment, Reporter
        from ..module_utils.engine.request import Request
        from ..module_utils.engine.running_hosts import running_hosts
        from ..plugin_utils.inventory_hosts import read_inventory

        warnings = []

        def warn(message: str) -> None:
            warnings.append(message)
            self.display.warning(masker.mask(message))

        request = Request({name: plain(self.get_option(name)) or None for name in _REQUEST_OPTIONS}, os.environ)
        reporter = Reporter(say=lambda message: self.display.v(masker.mask(message)), warn=warn)
        inventory = read_inventory({"groups": earlier.groups(), "hostvars": earlier}, masker)
        env = Environment.of(request, reporter, inventory=inventory)
        clusters, owners = (plain(self.get_option(name)) for name in _FILTER_OPTIONS)
        return running_hosts(env, request, clusters, owners, self._logs_in()), not warnings

    def _add(self, name: str, groups: list[str], variables: dict[str, Any]) -> None:
        for group in groups:
            self.inventory.add_host(name, self.inventory.add_group(group))
        for key, value in variables.items():
            self.inventory.set_variable(name, key, value)
        strict = self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, name, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, name, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, name, strict)
