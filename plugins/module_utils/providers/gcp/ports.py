"""A cluster's own firewall rules: one for its open ports, and a pair that narrows SSH."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...cluster.failures import BadRequestError
from ..common import firewall
from . import marks
from .api import Api
from .failures import ExistsError, Json
from .firewalls import Ingress, Target
from .settings import ANYWHERE

# Ahead of the default of 1000, which the rules that open SSH to everyone have or exceed.
_ALLOW_PRIORITY, _DENY_PRIORITY = 900, 901
_SSH = [{"IPProtocol": "tcp", "ports": [str(firewall.SSH_PORT)]}]


@dataclass(frozen=True)
class OwnRules:
    api: Api
    key: str
    network: str
    check_mode: bool = False

    def open_ports(self, ports: Sequence[str], exactly: bool, sources: Sequence[str] = ()) -> bool:
        exactly = exactly or bool(sources)
        if not ports and not exactly:
            return False
        rule = self._find("ports")
        held = {port for entry in (rule or {}).get("allowed", ()) for port in entry.get("ports", ())}
        wanted = sorted({*ports} if exactly else {*ports, *held}, key=firewall.span_of)
        if wanted:
            allowed = [{"IPProtocol": "tcp", "ports": wanted}]
            return self._ensure("ports", rule, sourceRanges=sorted({*sources}) or [ANYWHERE], allowed=allowed)
        if rule and not self.check_mode:
            self._change("delete", firewall=rule["name"])
        return bool(rule)

    def restrict_ssh(self, sources: Sequence[str], target: Target) -> bool:
        """The network's rules serve other machines too, so they stay, and ours take precedence for this cluster."""
        allow = self._find("ssh")
        if not allow and not self._ingress(target).admits_others_than(sources, firewall.SSH_PORT):
            return False
        admitted = {"sourceRanges": sorted(sources), "sourceTags": [self.key], "allowed": _SSH}
        changed = self._ensure("ssh", allow, priority=_ALLOW_PRIORITY, **admitted)
        refused = {"sourceRanges": [ANYWHERE], "denied": _SSH}
        changed |= self._ensure("no-ssh", self._find("no-ssh"), priority=_DENY_PRIORITY, **refused)
        if not self.check_mode and self._ingress(target).admits_others_than(sources, firewall.SSH_PORT):
            raise BadRequestError(
                f"config.gcp.ssh_source_ranges asks for SSH from {', '.join(sources)} alone, but a firewall policy, or "
                f"a rule of the VPC {marks.last(self.network)} with a priority below {_DENY_PRIORITY}, lets others in. "
                "Narrow that rule, or add its ranges to the setting."
            )
        return changed

    def _ingress(self, target: Target) -> Ingress:
        where = {"project": marks.project_in(self.network), "network": marks.last(self.network)}
        return Ingress(self.api.call("compute.networks.getEffectiveFirewalls", **where), target)

    def _find(self, purpose: str) -> Json | None:
        name = f"{self.key}-{purpose}"
        rule = self.api.find("compute.firewalls.get", project=marks.project_in(self.network), firewall=name)
        if rule and marks.facts(rule).get("cluster") != self.key:
            raise BadRequestError(
                f"The firewall rule {name} was not made by Skylaunch. Rename it, or rename the cluster."
            )
        if rule and marks.relative(rule["network"]) != self.network:  # left by an earlier cluster of this name
            if not self.check_mode:
                self._change("delete", firewall=name)
            return None
        return rule

    def _ensure(self, purpose: str, rule: Json | None, **fields: object) -> bool:
        if rule and all(rule.get(name) == value for name, value in fields.items()):
            return False
        name = f"{self.key}-{purpose}"
        if self.check_mode:
            return True
        if not rule:
            own = {"description": marks.description(cluster=self.key, project=self.api.project), "name": name}
            try:
                self._change("insert", body={**own, "network": self.network, "targetTags": [self.key], **fields})
                return True
            except ExistsError:  # a racing launch made it, or a call whose reply was lost
                self._find(purpose)
        self._change("patch", firewall=name, body={"name": name, **fields})
        return True

    def _change(self, verb: str, **parameters: object) -> None:
        project = marks.project_in(self.network)
        self.api.change(f"compute.firewalls.{verb}", "the cluster's firewall rules", project=project, **parameters)
