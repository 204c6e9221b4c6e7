"""Manages a managed instance group of queued machines on Google Cloud."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from ..module_utils.cluster.provider import Context
from ..module_utils.providers.gcp import auth_kinds, standalone
from ..module_utils.providers.gcp.hardware import DISK_TIERS
from ..module_utils.providers.gcp.settings import DEFAULT_PROVISION_TIMEOUT
from ..plugin_utils.action import SkyAction
from ..plugin_utils.plain import plain


class ActionModule(SkyAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "name": {"type": "str", "required": True},
        "zone": {"type": "str", "required": True},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "size": {"type": "int", "default": 1},
        "run_duration": {"type": "int"},
        "provision_timeout": {"type": "int", "default": DEFAULT_PROVISION_TIMEOUT},
        "wait": {"type": "bool", "default": True},
        "machine_type": {"type": "str"},
        "accelerators": {"type": "str"},
        "image": {"type": "str"},
        "disk_size": {"type": "int", "default": 256},
        "disk_tier": {"type": "str", "choices": list(DISK_TIERS), "default": "medium"},
        "network": {"type": "str", "default": "default"},
        "subnet": {"type": "str"},
        "external_ip": {"type": "bool", "default": True},
        "network_tags": {"type": "list", "elements": "str", "default": []},
        "service_account": {"type": "str"},
        "labels": {"type": "dict", "default": {}},
        "metadata": {"type": "dict", "default": {}},
        "spot": {"type": "bool", "default": False},
        "reservation": {"type": "str"},
        "project_id": {"type": "str", "aliases": ["project"]},
        "auth_kind": {"type": "str", "choices": list(auth_kinds.KINDS)},
        "credentials_file": {"type": "path", "aliases": ["service_account_file"]},
        # No result or message holds these two. With no_log, Ansible would blank out the key's project everywhere.
        "service_account_contents": {"type": "jsonarg"},
        "access_token": {"type": "str"},
        "api_endpoint": {"type": "str"},
    }

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        options = plain(options)
        self.masker.add([options.get("service_account_contents"), options.get("access_token")])
        settings = {name: options.get(name) for name in ("project_id", "api_endpoint")}
        result = standalone.run(Context(Path.home(), settings, self.environ, self.say), options, self.check_mode)
        for warning in result.pop("warnings"):
            self.warn(warning)
        if not self._task.diff:
            del result["diff"]
        return result
