"""Works out what a network's effective firewalls let in to our machines (pure)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, ip_network

from ..common.firewall import span_of
from .failures import Json

_PROTOCOL_NUMBERS = {"6": "tcp", "17": "udp"}
_ALL_PORTS = (1, 65535)
_PRIVATE = [IPv4Network(text) for text in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]


@dataclass(frozen=True)
class Target:
    """What rules can know our machines by."""

    tags: frozenset[str]
    service_account: str | None = None

    def is_in(self, tags: Sequence[str], accounts: Sequence[str]) -> bool:
        return bool(self.tags.intersection(tags)) or self.service_account in accounts


@dataclass(frozen=True)
class _Rule:
    action: str  # allow, deny or goto_next
    sources: tuple[IPv4Network, ...]
    from_peers: bool  # names our own machines as its source
    protocols: tuple[tuple[str, Sequence[str]], ...]

    def ports(self, protocol: str) -> Iterator[tuple[int, int]]:
        for name, ports in self.protocols:
            if _PROTOCOL_NUMBERS.get(name, name.lower()) in ("all", protocol):
                yield from map(span_of, ports) if ports else [_ALL_PORTS]

    def decides(self, source: IPv4Network, peers: bool, protocol: str, port: int) -> bool:
        covers = (peers and self.from_peers) or any(source.subnet_of(known) for known in self.sources)
        return covers and any(low <= port <= high for low, high in self.ports(protocol))


class Ingress:
    """The organisation's policies come first, then the VPC's own rules, then the network's policies."""

    def __init__(self, effective: Json, target: Target) -> None:
        policies = effective.get("firewallPolicys", [])
        self._layers = [
            *(_policy_rules(policy, target) for policy in policies if policy.get("type") == "HIERARCHY"),
            _vpc_rules(effective.get("firewalls", []), target),
            *(_policy_rules(policy, target) for policy in policies if policy.get("type") != "HIERARCHY"),
        ]
        self._rules = [rule for layer in self._layers for rule in layer]

    def admits(self, source: str, port: int, protocol: str = "tcp", peers: bool = False) -> bool:
        addresses = IPv4Network(source)
        for layer in self._layers:
            action = next(
                (rule.action for rule in layer if rule.decides(addresses, peers, protocol, port)), "goto_next"
            )
            if action != "goto_next":
                return action != "deny"
        return False

    def admits_anyone(self, port: int, from_outside: bool) -> bool:
        sources = {source for rule in self._rules for source in rule.sources}
        if from_outside:
            sources = {source for source in sources if not any(map(source.subnet_of, _PRIVATE))}
        return any(self.admits(str(source), port) for source in sources)

    def admits_others_than(self, sources: Sequence[str], port: int) -> bool:
        """Private ranges do not count: the network's own machines are no outsiders."""
        known = [*_ranges(sources), *_PRIVATE]
        others = {source for rule in self._rules for source in rule.sources if not any(map(source.subnet_of, known))}
        return any(self.admits(str(source), port) for source in others)

    def admits_all_from_peers(self, subnet_range: str) -> bool:
        for protocol in ("tcp", "udp"):
            # The verdict can change only where a rule's range begins or has just ended.
            edges = {edge for rule in self._rules for low, high in rule.ports(protocol) for edge in (low, high + 1)}
            ports = [port for port in edges | {1} if _ALL_PORTS[0] <= port <= _ALL_PORTS[1]]
            if not all(self.admits(subnet_range, port, protocol, peers=True) for port in ports):
                return False
        return True


def _ranges(texts: Sequence[str]) -> tuple[IPv4Network, ...]:
    networks = [ip_network(text, strict=False) for text in texts]
    return tuple(network for network in networks if isinstance(network, IPv4Network))


def _is_live(rule: Json) -> bool:
    return rule.get("direction", "INGRESS") == "INGRESS" and not rule.get("disabled")


def _vpc_rules(firewalls: Sequence[Json], target: Target) -> list[_Rule]:
    rules = []
    for rule in sorted(
        filter(_is_live, firewalls), key=lambda rule: (rule.get("priority", 1000), "denied" not in rule)
    ):
        aim = rule.get("targetTags", ()), rule.get("targetServiceAccounts", ())
        if any(aim) and not target.is_in(*aim):
            continue
        entries = rule.get("denied") or rule.get("allowed", ())
        rules.append(
            _Rule(
                "deny" if rule.get("denied") else "allow",
                _ranges(rule.get("sourceRanges", ())),
                target.is_in(rule.get("sourceTags", ()), rule.get("sourceServiceAccounts", ())),
                tuple((entry["IPProtocol"], entry.get("ports", ())) for entry in entries),
            )
        )
    return rules


def _policy_rules(policy: Json, target: Target) -> list[_Rule]:
    rules = []
    for rule in sorted(filter(_is_live, policy.get("rules", ())), key=lambda rule: rule.get("priority", 0)):
        accounts = rule.get("targetServiceAccounts", ())
        if rule.get("targetSecureTags") or (accounts and not target.is_in((), accounts)):
            continue
        match = rule.get("match", {})
        protocols = tuple((entry["ipProtocol"], entry.get("ports", ())) for entry in match.get("layer4Configs", ()))
        rules.append(_Rule(rule.get("action", ""), _ranges(match.get("srcIpRanges", ())), False, protocols))
    return rules
