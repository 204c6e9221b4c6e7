"""A cluster's own rule set, for the task's ports. The account's global rules are never changed."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ...cluster.failures import UnreachableError
from ...cluster.model import Leftover, Spec
from ...plan.offer import Place
from ..common import firewall
from ..common.names import PartName

_KIND = "fw"
_PATH = "/firewall-rulesets"


def has_rules(place: Place) -> bool:
    return place.region != "us-south-1"


class Firewall:
    def __init__(self, request: Callable[..., Any]) -> None:
        self.request = request

    def ensure(self, spec: Spec, check_mode: bool = False, exactly: bool = False) -> bool:
        """Returns whether something changed, or would."""
        if not has_rules(spec.place) or not (spec.resources.ports or exactly):
            return False
        found = self._find(spec)
        if not found and not spec.resources.ports:
            return False
        rules = found["rules"] if found else []
        present = [rule for rule in map(_read, rules) if rule]
        change = firewall.for_ports(present, spec.resources.ports, exactly)
        if (change or not found) and not check_mode:
            wanted = [each for each in rules if _read(each) not in change.remove] + [*map(_written, change.add)]
            if found:
                self.request("set the open ports", "PATCH", f"{_PATH}/{found['id']}", {"rules": wanted})
            else:
                self._create(spec, wanted)
        return bool(change) or not found

    def _create(self, spec: Spec, rules: list[dict[str, Any]]) -> None:
        name, ssh = PartName(spec.key, _KIND, time.time()), firewall.Rule(firewall.SSH_PORT, firewall.SSH_PORT)
        body = {"name": str(name), "region": spec.place.region, "rules": [_written(ssh), *rules]}
        # A second rule set, after a lost reply, costs nothing and goes at `down`.
        self.request("make a firewall rule set", "POST", _PATH, body)

    def id_for(self, spec: Spec) -> str:
        found = self._find(spec)
        if not found:
            raise UnreachableError("Lambda does not list the firewall rule set that it made.")
        return found["id"]

    def leftovers(self, key: str | None) -> list[Leftover]:
        return [
            Leftover(name.key, "rule set", each["name"], Place("lambda", each["region"]["name"]), name.created_at)
            for name, each in self._ours(key)
        ]

    def remove(self, key: str) -> bool:
        doomed = self._ours(key)
        for name, each in doomed:
            self.request(f"delete the rule set {name}", "DELETE", f"{_PATH}/{each['id']}", ignore=[404])
        return bool(doomed)

    def _find(self, spec: Spec) -> dict[str, Any] | None:
        here = [each for name, each in self._ours(spec.key) if each["region"]["name"] == spec.place.region]
        return min(here, key=lambda each: (not each["instance_ids"], each["name"], each["id"]), default=None)

    def _ours(self, key: str | None) -> list[tuple[PartName, dict[str, Any]]]:
        named = ((PartName.read(each["name"]), each) for each in self.request("list the rule sets", "GET", _PATH))
        return [(name, each) for name, each in named if name and name.kind == _KIND and key in (None, name.key)]


def _read(rule: dict[str, Any]) -> firewall.Rule | None:
    if rule["protocol"] != "tcp" or not rule.get("port_range"):
        return None
    return firewall.Rule(rule["port_range"][0], rule["port_range"][1], rule["source_network"])


def _written(rule: firewall.Rule) -> dict[str, Any]:
    return {"protocol": "tcp", "port_range": [*rule.span], "source_network": rule.source, "description": "skylaunch"}
