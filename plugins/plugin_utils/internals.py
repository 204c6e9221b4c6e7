"""All that we take from Ansible beyond its documented plugin API, and all that differs between its releases."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible import constants, context, template
from ansible.inventory.helpers import get_group_vars, sort_groups
from ansible.inventory.manager import InventoryManager, split_host_pattern
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import become_loader, connection_loader
from ansible.utils.collection_loader import AnsibleCollectionRef
from ansible.utils.collection_loader._collection_finder import _get_collection_role_path
from ansible.utils.vars import combine_vars, load_extra_vars
from ansible.vars.plugins import get_vars_from_inventory_sources, get_vars_from_path

Groups = Mapping[str, Iterable[str]]

LOCALHOST_NAMES: frozenset[str] = frozenset(constants.LOCALHOST)


class Action(ActionBase):
    """The private parts of `ActionBase`, under names of ours."""

    def templated(self, value: Any) -> Any:
        return self._templar.template(value)

    def extra_variable_names(self) -> list[str]:
        return list(load_extra_vars(self._loader))

    def typed_passwords(self) -> tuple[str | None, str | None]:
        """The answers to -k and -K."""
        return self._play_context.password, self._play_context.become_pass

    def environment_keyword(self) -> dict[str, Any]:
        """The `environment` of the task, its blocks and its play."""
        merged: dict[str, Any] = {}
        if any(self._task.environment or ()):
            self._compute_environment_string(merged)
        return merged

    def run_on_host(self, line: str, stdin: bytes, as_root: bool) -> dict[str, Any]:
        """With the task's `environment`. Returns `rc`, `stdout` and `stderr`."""
        return self._low_level_execute_command(
            f"{self._compute_environment_string()} {line}".lstrip(), as_root, stdin or None
        )

    def remove_module_files(self) -> None:
        self._remove_tmp_path(self._connection._shell.tmpdir)


def named_playbooks() -> list[str]:
    """As they were written on the command line."""
    return list(context.CLIARGS.get("args") or ())


def named_inventories() -> list[str]:
    return list(context.CLIARGS.get("inventory") or ())


def inventory_variables(program: Any) -> dict[str, Any]:
    """`groups` and `hostvars` outside a play. `program` is one of Ansible's, with its command line read."""
    from ansible.vars.hostvars import HostVars

    loader, inventory, manager = program._play_prereqs()
    return {"groups": inventory.get_groups_dict(), "hostvars": HostVars(inventory, manager, loader)}


def named_limit() -> str | None:
    return context.CLIARGS.get("subset") or None


def temporary_folder() -> Path:
    """Private to this run of Ansible, which removes it at the end."""
    return Path(constants.DEFAULT_LOCAL_TMP)


def stdout_callback() -> str:
    return str(constants.DEFAULT_STDOUT_CALLBACK)


def role_folders() -> list[Path]:
    return [Path(folder) for folder in constants.DEFAULT_ROLES_PATH]


def is_collection_role(name: str) -> bool:
    return bool(AnsibleCollectionRef.is_valid_fqcr(name, "role") and _get_collection_role_path(name))


def pattern_terms(pattern: str | None) -> list[str]:
    return [str(term) for term in split_host_pattern(pattern)]


def hosts_within(groups: Groups, limit: str | None) -> list[str]:
    """The hosts that a limit leaves. The controller is `localhost` under any name."""
    inventory = InventoryManager(loader=None, parse=False)
    for group, names in groups.items():
        inventory.add_group(group)
        for name in names:
            inventory.add_host(name, group)
    inventory.subset(limit)
    controller = inventory.get_host("localhost")
    hosts = inventory.get_hosts(["all", "localhost"])
    return ["localhost" if host is controller else str(host.name) for host in hosts]


def ssh_option(name: str, variables: Mapping[str, Any]) -> Any:
    """What the ssh plugin would use for a host, from its variables, ansible.cfg and the command line."""
    connection_loader.get("ssh", class_only=True)  # loading a plugin declares its options
    # Ansible hands -u to its ssh plugin as a play's keyword, not as an option of the command line.
    keywords = {"remote_user": context.CLIARGS.get("remote_user")}
    return constants.config.get_config_value(
        name, plugin_type="connection", plugin_name="ssh", keys=keywords, variables=variables
    )


def sudo_password(variables: Mapping[str, Any]) -> Any:
    become_loader.get("sudo", class_only=True)
    return constants.config.get_config_value(
        "become_pass", plugin_type="become", plugin_name="sudo", variables=variables
    )


def members_so_far(inventory: Any) -> dict[str, list[str]]:
    """Each group's hosts, in an inventory that is still being read."""
    named = {name: [host.name for host in group.get_hosts()] for name, group in inventory.groups.items()}
    return {**named, "all": list(inventory.hosts)}


def variables_so_far(inventory: Any, loader: Any, name: str) -> dict[str, Any]:
    """A host's variables, not yet templated, in an inventory that is still being read."""
    host, everyone = inventory.hosts[name], inventory.groups["all"]
    groups = [everyone, *sort_groups(group for group in host.get_groups() if group is not everyone)]

    def from_files(entities: list[Any]) -> dict[str, Any]:
        return get_vars_from_inventory_sources(loader, inventory.processed_sources, entities, "all")

    variables: dict[str, Any] = {}
    layers = get_group_vars(groups), from_files(groups), host.get_vars(), from_files([host]), load_extra_vars(loader)
    for layer in layers:
        variables = combine_vars(variables, layer)
    return variables


def names_set_for(hostvars: Any, name: str) -> list[Any]:
    """The variables that the inventory and `host_vars` give to this one host, and not by way of a group."""
    inventory, loader = hostvars._inventory, hostvars._loader
    host = inventory.get_host(name)
    beside_the_inventory = get_vars_from_inventory_sources(loader, inventory._sources, [host], "task")
    beside_the_playbook = get_vars_from_path(loader, loader.get_basedir(), [host], "task")
    return [*host.vars, *beside_the_inventory, *beside_the_playbook]


def templated_with(variables: dict[str, Any], loader: Any, value: Any) -> Any:
    return template.Templar(loader, variables).template(value)


def as_data(value: Any) -> Any:
    """For the inventory: never templated, and otherwise unmarked, as ansible-inventory wraps such text in a mapping.

    Since 2.19, text is data unless it is marked. Before, it is a template unless it is marked.
    """
    if isinstance(value, dict):
        return {as_data(key): as_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_data(item) for item in value]
    if not isinstance(value, str):
        return value
    is_inert = "{" not in value and not value.startswith("#")
    if hasattr(template, "trust_as_template"):
        return template.trust_as_template(value) if is_inert else value
    from ansible.utils.unsafe_proxy import wrap_var

    return value if is_inert else wrap_var(value)
