"""Slurm: a cluster is an allocation, a place is a cluster's partition, and all goes through a login node."""

from __future__ import annotations

import contextlib
import itertools
import math
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from ...cluster.abilities import Resizable
from ...cluster.failures import BadRequestError, DeniedError, NoCapacityError, UnreachableError
from ...cluster.identity import ClusterId
from ...cluster.model import CommandAccess, Health, Lifetime, Machine, Spec
from ...cluster.provider import Context, Provider
from ...cluster.record import Record
from ...errors import InputError, SkyError
from ...parallel import each, outcomes
from ...plan.fit import same_name
from ...plan.offer import Offer, Place, Stock
from ...remote.channel import ConnectionLostError
from ...remote.connect import Channel
from ...task.model import Resources
from . import capacity, settings, ways_in
from .about import ABOUT
from .allocations import Allocation, clock, comment_of, once_each
from .login import Login
from .resident import DOOR
from .site import Site
from .submission import Submission
from .survey import OLDEST_VERSION

T = TypeVar("T")
_AT_ONCE = 8  # sshd allows ten sessions on a connection
# Slurm kills the step of a node that is taken away, so that is first given the time to remove its folder.
_AWAIT_STEPS = """for _ in $(seq 15); do
    case $(squeue --noheader --steps --jobs="$1" --nodelist="$2" --format=%j) in
    *skylaunch-node*) sleep "$3" ;;
    *) exit ;;
    esac
done"""


class SlurmProvider(Provider, Resizable):
    about = ABOUT
    poll_seconds = 2.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._sites: dict[str, Site] = {}
        self._deadlines: dict[ClusterId, float] = {}

    def check(self) -> Health:
        def check_one(site: Site) -> Health:
            survey = site.survey()
            identity = f"{survey.user} at {site.name} (Slurm {survey.version}: {', '.join(survey.partitions)})"
            survey.check(self._settings(site))
            return Health(identity, (_too_old(site),) if survey.is_too_old else ())

        healths = []
        for outcome in outcomes(check_one, self._allowed()):
            if isinstance(outcome, Exception) and not isinstance(outcome, SkyError):
                raise outcome
            healths.append(outcome if isinstance(outcome, Health) else Health(None, (str(outcome),)))
        identity = "; ".join(health.identity for health in healths if health.identity)
        return Health(identity or None, tuple(problem for health in healths for problem in health.problems))

    def offers(self, wanted: Resources, num_nodes: int) -> list[Offer]:
        is_named = wanted.provider == ABOUT.name
        if wanted.instance_type or (wanted.accelerator and wanted.accelerator.is_tpu):
            return []
        sites = [site for site in self._allowed() if not wanted.region or same_name(site.name, wanted.region)]
        if not sites and is_named:
            valid = ", ".join(site.name for site in self._allowed())
            raise InputError(f"infra: there is no Slurm cluster {wanted.region!r}. The valid ones are: {valid}.")
        if wanted.zone and len(sites) > 1:
            holders = self._ask_each(sites, lambda site: [site] * _has_partition(site, wanted.zone))
            sites = holders or sites
        if wanted.zone and not is_named:  # a cloud's zone, most likely
            sites = [site for site in sites if _has_partition(site, wanted.zone)]
        offers = self._ask_each(sites, lambda site: self._offers_of(site, wanted, num_nodes))
        if is_named and not offers:
            lines = self._ask_each(sites, self._in_words)
            raise NoCapacityError("\n  ".join([f"No partition of Slurm can hold {_asked(wanted, num_nodes)}.", *lines]))
        return sorted(offers, key=lambda offer: not capacity.has_room(offer))

    def stock(self, region: str | None = None) -> list[Stock]:
        sites = [site for site in self._allowed() if not region or same_name(site.name, region)]
        return self._ask_each(sites, lambda site: capacity.stock(site.name, site.survey().nodes, self._settings(site)))

    def validate(self, spec: Spec) -> list[str]:
        settings.read(self.context.settings, spec.place.region or "", spec.place.zone)
        return []

    def why_not_stop(self, machine: Machine) -> str:
        return "Slurm can't set an allocation aside and give it back later"

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        sites = [self._site(near.region)] if near and near.region else [self._site(name) for name in self._ways]
        answers = outcomes(lambda site: site.machines_of(site.allocations(key)), sites)
        found = [machine for answer in answers if isinstance(answer, list) for machine in answer]
        for failure in (answer for answer in answers if isinstance(answer, Exception)):
            if not (key and found and isinstance(failure, SkyError)):
                raise failure
        return once_each(found)

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        """Slurm can't add nodes to a running job, so slots that are filled later get an allocation of their own."""
        site = self._site(spec.place.region or "")
        chosen = self._settings(site, spec.place.zone)
        site.survey().check(chosen)
        if spec.offer.accelerator and "gres" not in spec.offer.details:
            spec = replace(spec, offer=self._offer_like(site, spec))
        patience = spec.queue_seconds if chosen.queue_seconds is None else chosen.queue_seconds
        # The partitions of one launch share its patience.
        deadline = time.monotonic() + (math.inf if patience < 0 else patience)
        if chosen.queue_seconds is None:
            deadline = self._deadlines.setdefault(spec.record.id, deadline)
        for _gap, run in itertools.groupby(enumerate(sorted(slots)), lambda pair: pair[1] - pair[0]):
            submission = Submission(site, spec, chosen, [slot for _index, slot in run], self.context.say)
            submission.submit()
            with submission.withdrawn_on_failure():
                self._await_nodes(site, submission, submission.wait(deadline))
        self._deadlines.pop(spec.record.id, None)

    def delete(self, machines: Sequence[Machine]) -> None:
        for site, allocation, doomed in self._by_allocation(machines):
            staying = [slot for slot in allocation.slots if slot not in {machine.slot for machine in doomed}]
            if not staying:
                site.cancel([allocation.job])
            elif allocation.state == "running" and staying == list(allocation.slots[: len(staying)]):
                self._shrink(site, allocation, len(staying))
            else:
                raise BadRequestError(
                    f"Slurm can give up only the last nodes of a job that runs, so {allocation.job} was left as it is. "
                    "Run down for the whole cluster."
                )

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        stale = [machine for machine in machines if machine.expires_at != lifetime.expires_at]
        for site, allocation, _members in self._by_allocation(stale):
            start = allocation.starts_at or time.time()
            seconds = None if lifetime.expires_at is None else max(int(lifetime.expires_at - start), 1)
            try:
                site.update(allocation.job, TimeLimit=math.ceil(seconds / 60) if seconds else "UNLIMITED")
            except DeniedError:
                ends = f", at {clock(allocation.ends_at)}" if allocation.ends_at else ""
                raise BadRequestError(
                    f"sky_max_hours: only an administrator can put off the end of the job {allocation.job}{ends}. "
                    "Ask them, or run down and launch again."
                ) from None
            site.update(allocation.job, Comment=replace(allocation.comment, seconds=seconds).encode())
        return bool(stale)

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        comment = replace(comment_of(machine), record=record).encode()
        self._site(machine.place.region or "").update(int(machine.details["job"]), Comment=comment)

    def access(self, machine: Machine, host: int = 0) -> CommandAccess:
        comment, job, node = comment_of(machine), int(machine.details["job"]), machine.details["node"]
        login, root = self._site(machine.place.region or "").login, comment.root_on(node)
        argv = login.way_to(job, node, root, comment.python)
        variables = {
            "ansible_connection": "skylaunch.cluster.srun",
            "ansible_srun_command": shlex.join(argv),
            "ansible_python_interpreter": comment.python,
            "ansible_remote_tmp": f"{root}/tmp",
        }
        terminal = login.way_to(job, node, root, comment.python, terminal=True)
        shared = f"{machine.details['folder']}/{job}.files"
        return CommandAccess(
            argv, variables, root, terminal_argv=terminal, shared_folder=shared, warm_sign=login.warm_sign
        )

    def node_settings(self, machine: Machine) -> dict[str, Any]:
        return {"head_root": comment_of(machine).root_on(machine.details["node"])}

    @cached_property
    def _ways(self) -> dict[str, ways_in.Way]:
        return ways_in.find(self.context)

    def _site(self, name: str) -> Site:
        name = name if name in self._ways else next((each for each in self._ways if same_name(each, name)), name)
        if name not in self._ways:
            raise UnreachableError(f"No login node is known for the Slurm cluster {name!r}. {ABOUT.credentials_hint}")
        if name not in self._sites:
            self._sites[name] = Site(Login(name, self._ways[name], self.context), self.poll_seconds)
        return self._sites[name]

    def _allowed(self) -> list[Site]:
        """Where new clusters may go. Those that exist are looked for everywhere."""
        names = settings.allowed_clusters(self.context.settings) or list(self._ways)
        if not self._ways:
            raise DeniedError(f"No Slurm cluster is known. {ABOUT.credentials_hint}")
        if unknown := [name for name in names if name not in self._ways]:
            raise InputError(
                f"config.slurm.allowed_clusters: there is no Slurm cluster {unknown[0]!r}. "
                f"The valid ones are: {', '.join(self._ways)}."
            )
        return [self._site(name) for name in names]

    def _settings(self, site: Site, partition: str | None = None) -> settings.Settings:
        return settings.read(self.context.settings, site.name, partition)

    def _ask_each(self, sites: Sequence[Site], question: Callable[[Site], list[T]]) -> list[T]:
        """One that fails is reported and left out, unless all do or the user's input is at fault."""
        answers = outcomes(question, sites)
        failures = [answer for answer in answers if isinstance(answer, Exception)]
        for failure in failures:
            if len(failures) == len(sites) or isinstance(failure, InputError) or not isinstance(failure, SkyError):
                raise failure
            self.context.say(f"A Slurm cluster is left out: {failure}")
        return [item for answer in answers if isinstance(answer, list) for item in answer]

    def _nodes_for(self, site: Site, wanted: Resources) -> list[capacity.Node]:
        survey, named = site.survey(), wanted.zone
        where = "infra"
        if not named and not wanted.accelerator:
            named, where = self._settings(site).cpu_partition, "config.slurm.cpu_partition"
        partition = named and survey.partition_named(named, where)
        return [node for node in survey.nodes if partition in (None, node.partition)]

    def _offers_of(self, site: Site, wanted: Resources, num_nodes: int) -> list[Offer]:
        survey = site.survey()
        if survey.is_too_old:
            raise BadRequestError(_too_old(site), "region")
        if wanted.docker_image and not survey.runs_images:
            if wanted.provider != ABOUT.name:
                return []
            raise NoCapacityError(
                f"resources.image_id: a docker: image needs Apptainer, Pyxis or enroot, and the Slurm cluster "
                f"{site.name} has none. Load one in your ~/.bashrc there, or install what the job needs in setup."
            )
        offers = capacity.offers(site.name, self._nodes_for(site, wanted), self._settings(site), wanted, num_nodes)
        for offer in offers:
            survey.check(self._settings(site, offer.place.zone))
        return offers

    def _in_words(self, site: Site) -> list[str]:
        return [f"{site.name}/{line}" for line in capacity.in_words(site.survey().nodes, self._settings(site))]

    def _offer_like(self, site: Site, spec: Spec) -> Offer:
        """For a cluster that grows, whose record has the GPU's name and not the type of its GRES."""
        wanted = Resources(ABOUT.name, site.name, spec.place.zone, accelerator=spec.offer.accelerator)
        return replace(spec.offer, details=self.offers(wanted, 1)[0].details)

    def _channel(self, machine: Machine) -> Channel:
        return Channel(machine.details["node"], self.access(machine).argv)

    def _await_nodes(self, site: Site, submission: Submission, allocation: Allocation) -> None:
        """A node on which the resident can't start is better found now, while the next place can still be tried."""
        try:
            each(lambda machine: self._channel(machine).run_once(["true"]), site.machines_of([allocation]), _AT_ONCE)
        except ConnectionLostError as error:
            raise submission.failure(allocation, str(error)) from None
        names = allocation.node_list
        ends = f", until {clock(allocation.ends_at)} at the latest" if allocation.ends_at else ""
        self.context.say(f"Slurm has given {names} to the job {allocation.job}{ends}.")

    def _by_allocation(self, machines: Sequence[Machine]) -> list[tuple[Site, Allocation, list[Machine]]]:
        """As Slurm lists them now, without those that are ending."""
        found = []
        for name, key in dict.fromkeys((machine.place.region or "", machine.key) for machine in machines):
            site, there = self._site(name), [machine for machine in machines if machine.place.region == name]
            for allocation in site.allocations(key):
                members = [each for each in there if each.details["job"] == str(allocation.job)]
                if allocation.state != "deleting" and any(each.slot in allocation.slots for each in members):
                    found.append((site, allocation, members))
        return found

    def _shrink(self, site: Site, allocation: Allocation, size: int) -> None:
        def dismiss(machine: Machine) -> None:
            root = comment_of(machine).root_on(machine.details["node"])
            with contextlib.suppress(ConnectionLostError):  # it may leave before it has answered
                self._channel(machine).run_once(["rm", "-f", f"{root}/{DOOR}"])

        machines = site.machines_of([allocation])
        names = [machine.details["node"] for machine in machines]
        each(dismiss, machines[size:], _AT_ONCE)
        site.login.run("sh", "-c", _AWAIT_STEPS, "sh", allocation.job, ",".join(names[size:]), self.poll_seconds)
        site.update(allocation.job, NodeList=",".join(names[:size]))


def _has_partition(site: Site, name: str | None) -> bool:
    return any(same_name(name, partition) for partition in site.survey().partitions)


def _too_old(site: Site) -> str:
    return "{} has Slurm {}, and Skylaunch needs {}.{:02} or later.".format(
        site.name, site.survey().version, *OLDEST_VERSION
    )


def _asked(wanted: Resources, num_nodes: int) -> str:
    parts = [wanted.accelerator, wanted.cpus and f"{wanted.cpus} CPUs", wanted.memory and f"memory {wanted.memory}"]
    size = ", ".join(str(part) for part in parts if part)
    return f"{num_nodes} node(s)" + (f" with {size}" if size else "") + (f" in {wanted.zone}" if wanted.zone else "")
