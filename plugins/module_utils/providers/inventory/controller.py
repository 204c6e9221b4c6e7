"""Hosts that the user already has. A cluster is the claims on them."""

from __future__ import annotations

import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...cluster.abilities import Resizable
from ...cluster.failures import DeniedError, UnreachableError
from ...cluster.fleet import is_whole
from ...cluster.model import Access, Address, Health, Leftover, Lifetime, Machine, Spec
from ...cluster.provider import Context, Provider
from ...cluster.record import Record
from ...parallel import each, outcomes
from ...plan.offer import Offer, Place, Stock
from ...task.model import Resources
from . import choice
from .about import ABOUT
from .claims import Claim
from .survey import Survey
from .visit import Sight

EVERY_HOST = "all"


class InventoryProvider(Provider, Resizable):
    about = ABOUT
    poll_seconds = 1.0
    boot_timeout = 60.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._survey = Survey(context)
        self._groups: dict[str, str] = {}  # of the clusters that were seen or made
        self._maybe_held: dict[str, dict[str, str]] = {}  # for each cluster, silent hosts that may be its missing ones
        self._mentioned: set[str] = set()

    def check(self) -> Health:
        names = self._survey.names(EVERY_HOST)
        if not names:
            return Health(None, (f"The inventory has no host that is reached by SSH. {ABOUT.credentials_hint}",))
        sights = self._survey.look(EVERY_HOST)
        identity = f"{len(sights)} of {len(names)} host(s) answer, {sum(sight.is_free for sight in sights)} free"
        return Health(identity, tuple(self._survey.failures_in(EVERY_HOST).values()))

    def offers(self, wanted: Resources, num_nodes: int) -> list[Offer]:
        group = wanted.region or EVERY_HOST
        hosts = choice.suitable(self._survey, group, wanted)
        if len(hosts) < num_nodes:
            raise choice.too_few(self._survey, group, wanted, num_nodes)
        size = choice.common_to([self._survey.hardware[sight.host.name] for sight in hosts[:num_nodes]])
        place = Place(ABOUT.name, group)
        return [Offer(place, None, size.cpus, size.memory, size.accelerator, wanted.use_spot, 0.0, len(hosts))]

    def stock(self, region: str | None = None) -> list[Stock]:
        rows = []
        for sight in self._survey.measure(EVERY_HOST):
            if found := self._survey.hardware[sight.host.name].accelerator:
                free = found.count if sight.is_free else 0
                rows.append(Stock(Place(ABOUT.name), found.name, (found.count,), found.count, free, sight.host.name))
        totals = []
        for name in sorted({row.accelerator for row in rows}):
            alike = [row for row in rows if row.accelerator == name]
            counts = tuple(sorted({count for row in alike for count in row.requestable}))
            total, free = sum(row.total or 0 for row in alike), sum(row.free or 0 for row in alike)
            totals.append(Stock(Place(ABOUT.name), name, counts, total, free))
        return totals + rows

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        group = self._groups.get(key or "") or (near and near.region) or EVERY_HOST
        found = self._machines_among(self._survey.look(group), key)
        if key and found and not is_whole(found) and key not in self._groups:
            self._maybe_held[key] = self._survey.failures_in(found[0].place.region or group)
        silent = self._survey.failures_in(group)
        if key and silent and not found and near is None and key not in self._groups:
            raise UnreachableError("\n".join(silent.values()))
        for name in silent.keys() - self._mentioned:
            self._mentioned.add(name)
            self.context.say(silent[name])
        if key and found:
            own = found[0].place.region or group
            self._groups.setdefault(key, own if {each.id for each in found} <= set(self._survey.names(own)) else group)
        return found

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        """Racing launches of one cluster pair the same hosts with the same slots, so they share each claim."""
        group = spec.place.region or EVERY_HOST
        self._groups[spec.key] = group
        self._maybe_held.pop(spec.key, None)
        wanted = replace(spec.resources, accelerator=spec.offer.accelerator or spec.resources.accelerator)
        generation = 1 + max((claim.generation for claim in self._claims(group, spec.key)), default=-1)
        self._survey.measure(group)
        while missing := sorted(set(slots) - {claim.slot for claim in self._claims(group, spec.key)}):
            hosts = choice.suitable(self._survey, group, wanted)
            if len(hosts) < len(missing):
                raise choice.too_few(self._survey, group, wanted, len(missing))
            pairs = list(zip(hosts, missing, strict=False))
            # The head goes first and alone: of two clusters that race for the same hosts, one then gets them all.
            self._claim(spec, group, pairs[:1] if missing[0] == 0 else pairs, generation)

    def delete(self, machines: Sequence[Machine]) -> None:
        def release(machine: Machine) -> None:
            self._refuse_anothers(machine, allow_root=True)
            self._survey.visit(machine.id).release(_claim_of(machine))

        each(release, machines)

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        def renew(machine: Machine) -> None:
            self._survey.visit(machine.id).claim(
                replace(_claim_of(machine), expires_at=lifetime.expires_at), renew=True
            )

        return bool(each(renew, [machine for machine in machines if machine.expires_at != lifetime.expires_at]))

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        self._refuse_anothers(machine)
        self._survey.visit(machine.id).claim(replace(_claim_of(machine), record=record.encode()), renew=True)

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        names = self._maybe_held.get(key or "", ())
        return [Leftover(key or "", "perhaps a claim on", name, near or Place(ABOUT.name)) for name in names]

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        if silent := self._maybe_held.get(key):
            raise UnreachableError("\n".join(silent.values()))
        return False

    def access(self, machine: Machine, host: int = 0) -> Access:
        self._refuse_anothers(machine)
        return self._survey.visit(machine.id).host.access(_claim_of(machine).root)

    def node_settings(self, machine: Machine) -> dict[str, Any]:
        return {"head_root": _claim_of(machine).root}

    def _claims(self, group: str, key: str) -> list[Claim]:
        return [sight.claim for sight in self._survey.known(group) if sight.claim and sight.claim.key == key]

    def _claim(self, spec: Spec, group: str, pairs: Sequence[tuple[Sight, int]], generation: int) -> None:
        def attempt(pair: tuple[Sight, int]) -> Sight:
            sight, slot = pair
            root, token = sight.root_for(spec.key, slot), secrets.token_hex(16)
            times = time.time(), generation, spec.lifetime.expires_at
            claim = Claim(spec.key, slot, group, spec.record.encode(), root, token, *times)
            return self._survey.visit(sight.host.name).claim(claim)

        for (sight, _slot), outcome in zip(pairs, outcomes(attempt, pairs), strict=True):
            if isinstance(outcome, Exception):
                self._survey.give_up_on(sight.host.name, outcome)
            else:
                self._survey.sights[sight.host.name] = outcome

    @staticmethod
    def _machines_among(sights: Sequence[Sight], key: str | None) -> list[Machine]:
        held: dict[str, tuple[Sight, Claim]] = {}
        for sight in sights:
            if sight.claim and key in (None, sight.claim.key):
                held.setdefault(sight.claim.token, (sight, sight.claim))
        newest: dict[tuple[str, int], int] = {}
        for _sight, claim in held.values():
            newest[claim.key, claim.slot] = max(claim.generation, newest.get((claim.key, claim.slot), 0))
        return [
            _machine(sight, claim, claim.generation < newest[claim.key, claim.slot]) for sight, claim in held.values()
        ]

    @staticmethod
    def _refuse_anothers(machine: Machine, allow_root: bool = False) -> None:
        holder, login = machine.details["holder"], machine.details["login"]
        if holder != login and not (allow_root and login == "root"):
            raise DeniedError(
                f"The cluster runs under the account {holder} on {machine.id}, and the inventory logs in as {login}. "
                f"Set ansible_user to {holder}, or use another sky_owner or sky_cluster."
            )


def _machine(sight: Sight, claim: Claim, replaced: bool) -> Machine:
    return Machine(
        sight.host.name,
        claim.key,
        claim.slot,
        "failed" if replaced else "running",
        Place(ABOUT.name, claim.group),
        (Address(sight.ip, sight.host.address),),
        Record.decode(claim.record),
        created_at=claim.created_at,
        started_at=claim.created_at,
        expires_at=claim.expires_at,
        reason="another host took its place while it could not be reached" if replaced else None,
        details={
            "inventory_host": sight.host.name,
            "claim": claim.encode(),
            "holder": sight.holder,
            "login": sight.login,
        },
    )


def _claim_of(machine: Machine) -> Claim:
    claim = Claim.decode(machine.details["claim"])
    if claim is None:
        raise ValueError(f"{machine.id} was not listed by this provider")
    return claim
