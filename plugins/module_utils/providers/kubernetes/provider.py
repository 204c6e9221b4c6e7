"""Kubernetes: a node is a pod, and each context is a place."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...cluster.abilities import Labelled, OpensPorts, Resizable
from ...cluster.failures import BadRequestError, NoCapacityError, QuotaError
from ...cluster.model import HEAD_SLOT, Access, CommandAccess, Health, Leftover, Lifetime, Machine, Spec
from ...cluster.provider import Context, Provider
from ...cluster.record import Record
from ...cluster.rehearsal import Finding, Rehearses, finding
from ...cluster.volumes import KeepsVolumes
from ...errors import SkyError, WaitTimeoutError
from ...parallel import each
from ...plan.offer import Offer, Place, Stock
from ...task.model import Resources
from ...waiting import wait_for
from . import admission, capacity, exposure, handover, objects, pods, rights, settings
from .about import ABOUT
from .api import ACCOUNT, BINDING, CLAIM, INGRESS, POD, ROLE, SERVICE, Api, ExistsError, Object
from .delays import Delays
from .manifests import Fit, Manifests
from .own_cluster import OWN_CLUSTER, OwnCluster
from .sites import Sites
from .volumes import Volumes, note_use

# In the order of deletion: the role owns the others, and `down` does not count on their being collected.
_OTHER_KINDS = (INGRESS, SERVICE, CLAIM, BINDING, ACCOUNT, ROLE)
_NODES_KEPT_SECONDS = 2.0  # one plan asks once for each of the task's alternatives
_IMAGE_PULL_SECONDS = 1800.0
_NO_LIMIT_SECONDS = 7 * 24 * 3600.0


class KubernetesProvider(Provider, OpensPorts, Labelled, Resizable, Rehearses, KeepsVolumes):
    about = ABOUT
    poll_seconds = 1.0
    boot_timeout = _IMAGE_PULL_SECONDS

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._sites = Sites(context)
        self._own = OwnCluster.from_settings(context.settings, self._sites)
        self._delays = Delays()
        self._namespaces: dict[tuple[str, str], str] = {}  # by context and cluster
        self._nodes: dict[str, tuple[float, list[capacity.Node] | None]] = {}
        self._shapes: dict[tuple[Place, str], tuple[Spec, capacity.GpuChoice | None, Fit]] = {}

    @property
    def volume_store(self) -> Volumes:
        return Volumes(self._sites, self.context.say)

    def check(self) -> Health:
        healths = each(self._check, self._sites.allowed())
        identity = "; ".join(health.identity for health in healths if health.identity)
        return Health(identity or None, tuple(problem for health in healths for problem in health.problems))

    def offers(self, wanted: Resources, num_nodes: int) -> list[Offer]:
        def offers_of(context: str) -> list[Offer]:
            chosen = self._sites.settings(context)
            return capacity.offers(Place(ABOUT.name, context), self._nodes_in_use(context), chosen, wanted)

        if wanted.accelerator and wanted.accelerator.is_tpu:
            return []
        if wanted.region and wanted.provider != ABOUT.name:  # a cloud's region, most likely
            return self._sites.ask_each([name for name in self._sites.allowed() if name == wanted.region], offers_of)
        return self._sites.ask_each(self._sites.allowed(wanted.region), offers_of)

    def stock(self, region: str | None = None) -> list[Stock]:
        def stock_of(context: str) -> list[Stock]:
            place, nodes = Place(ABOUT.name, context), self._nodes_in_use(context)
            if nodes is None:
                self.context.say(f"{place}: availability is unknown, because you may not list nodes.")
                return [Stock(place, "unknown")]
            return capacity.stock(place, nodes, self._sites.settings(context))

        return self._sites.ask_each(self._sites.allowed(region), stock_of)

    def validate(self, spec: Spec) -> list[str]:
        chosen = settings.for_context(self.context.settings, spec.place.region or "")
        Manifests(spec, chosen, chosen.namespace or "").check()
        return []

    def rehearse(self, spec: Spec) -> list[Finding]:
        def try_a_pod() -> str:
            api, manifests = self._site_of(spec)
            admission.dry_run(api, manifests, *self._shape(api, manifests))
            return f"The namespace {manifests.namespace} and its quota admit one such pod. Its image was not pulled."

        return [finding("dry run", try_a_pod)]

    def bootstrap(self, spec: Spec, check_mode: bool = False) -> bool:
        api, manifests = self._site_of(spec)
        manifests.check()
        if not check_mode:
            self._shape(api, manifests)  # a refusal comes before anything exists
            self._sites.remember(api.context, manifests.namespace)
        changed = objects.ensure_identity(api, manifests, check_mode)
        return objects.ensure_claims(api, manifests, check_mode) or changed

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        if self._own and key == self._own.key:
            return self._own.machines()
        found = [one for one in self._sites.find([POD], key, near) if pods.is_node(one.item)]
        machines = [
            self._delays.explained(self._sites.api(one.context), pods.as_machine(one.item, one.place)) for one in found
        ]
        for one, machine in zip(found, machines, strict=True):
            self._namespaces[one.context, machine.key] = one.namespace
        # Racing launches may have made pods of one name in two places.
        uses = Counter(machine.id for machine in machines)
        return [replace(m, id=f"{m.id}@{m.details['uid'][:8]}") if uses[m.id] > 1 else m for m in machines]

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        api, manifests = self._site_of(spec)
        self._nodes.pop(api.context, None)
        gpu, fit = self._shape(api, manifests)
        each(lambda slot: _create_pod(api, manifests.namespace, manifests.pod(slot, gpu, fit)), slots, limit=16)
        note_use(api, manifests.namespace, {volume.name for volume in spec.volumes if volume.name})
        patience = manifests.patience(fit)
        self.boot_timeout = _IMAGE_PULL_SECONDS + (_NO_LIMIT_SECONDS if patience < 0 else patience)

    def delete(self, machines: Sequence[Machine]) -> None:
        if self._own and all(machine.key == self._own.key for machine in machines):
            self._own.delete(machines)
            return
        self._nodes.clear()

        def remove(machine: Machine, grace: int) -> None:
            details = machine.details
            self._api_of(machine).delete(POD, details["namespace"], details["pod"], details["uid"], grace)

        # A job's processes get no signal from Kubernetes, so a longer grace would only be a wait.
        each(lambda machine: remove(machine, grace=1), machines, limit=16)
        # Only its node can confirm a pod's end. One that is dead never will.
        each(lambda machine: remove(machine, grace=0), self._still_there(machines), limit=16)
        for head in (machine for machine in machines if machine.slot == HEAD_SLOT):
            note_use(self._api_of(head), head.details["namespace"], head.details.get("claims", "").split())

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        wanted = lifetime.expires_at
        stale = [machine for machine in machines if machine.expires_at != wanted]
        if any(machine.expires_at and (wanted is None or wanted > machine.expires_at) for machine in stale):
            raise BadRequestError("Kubernetes can only bring a pod's deadline forward. Run down and launch again.")
        for machine in stale:
            seconds = max(math.ceil((wanted or 0) - (machine.started_at or time.time())), 1)
            api, namespace, name = self._api_of(machine), machine.details["namespace"], machine.details["pod"]
            held = ((api.get(POD, namespace, name) or {}).get("spec") or {}).get("activeDeadlineSeconds") or seconds
            changes = {"metadata": {"annotations": {pods.EXPIRY_ANNOTATION: str(wanted)}}}
            api.patch(POD, namespace, name, {**changes, "spec": {"activeDeadlineSeconds": min(seconds, held)}})
        return bool(stale)

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        return [
            Leftover(
                objects.cluster_of(one.item) or "",
                one.kind.name,
                f"{one.namespace}/{one.name}",
                one.place,
                pods.seconds(one.item["metadata"].get("creationTimestamp")),
            )
            for one in self._sites.find(_OTHER_KINDS, key, near)
        ]

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        found = self._sites.find(_OTHER_KINDS, key, near)
        for one in sorted(found, key=lambda one: _OTHER_KINDS.index(one.kind)):
            if not one.item["metadata"].get("deletionTimestamp"):
                self._sites.api(one.context).delete(one.kind, one.namespace, one.name, one.item["metadata"]["uid"])
        return bool(found)

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        return exposure.open_ports(*self._site_of(spec), exactly, check_mode)

    def labels_for(self, spec: Spec) -> Mapping[str, str]:
        return self._site_of(spec)[1].checked_labels()

    def relabel(self, machine: Machine, put: Mapping[str, str], drop: Sequence[str]) -> None:
        changes = {"metadata": {"labels": {**dict.fromkeys(drop), **put}}}
        self._api_of(machine).patch(POD, machine.details["namespace"], machine.details["pod"], changes)

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        self.relabel(machine, record.labels_over(machine.record), ())

    def endpoints(self, machines: Sequence[Machine], ports: Sequence[str]) -> dict[str, str]:
        return exposure.endpoints(self._api_of(machines[0]), machines[0], ports, self.context.say)

    def access(self, machine: Machine, host: int = 0) -> Access:
        api, kubeconfig = self._api_of(machine), self._sites.credentials.kubeconfig
        namespace, pod = machine.details["namespace"], machine.details["pod"]
        program = sys.executable, "-P", str(Path(__file__).with_name("pod_exec.py"))
        target = kubeconfig or "-", api.context, namespace, pod, pods.CONTAINER, handover.offer(api.endpoint) or "-"
        variables = {
            "ansible_connection": "skylaunch.cluster.pod",
            "ansible_pod_name": pod,
            "ansible_pod_namespace": namespace,
            "ansible_pod_container": pods.CONTAINER,
            "ansible_pod_context": api.context,
            **({"ansible_pod_kubeconfig": kubeconfig} if kubeconfig else {}),
        }
        return CommandAccess((*program, *target), variables)

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        if machine.slot != HEAD_SLOT or not machine.details["may_delete_itself"]:
            return None
        return {OWN_CLUSTER: OwnCluster.describe(machine)}

    def _api_of(self, machine: Machine) -> Api:
        return self._sites.api(machine.place.region or "")

    def _site_of(self, spec: Spec) -> tuple[Api, Manifests]:
        """A cluster that exists stays in its namespace, whatever the settings say now."""
        context = spec.place.region or self._sites.allowed()[0]
        if (context, spec.key) not in self._namespaces:
            self.machines(spec.key, Place(ABOUT.name, context))
        namespace = self._namespaces.setdefault((context, spec.key), self._sites.namespace(context))
        return self._sites.api(context), Manifests(spec, self._sites.settings(context), namespace)

    def _shape(self, api: Api, manifests: Manifests) -> tuple[capacity.GpuChoice | None, Fit]:
        """Found once for each attempt."""
        spec, gpu = manifests.spec, None
        known = self._shapes.get((spec.place, spec.key))
        if known and known[0] is spec:
            return known[1:]
        if accelerator := spec.offer.accelerator:
            gpu = capacity.gpu_choice(accelerator.name, capacity.read_nodes(api), manifests.settings)
        fit = admission.fit_for(api, manifests, gpu)
        self._shapes[spec.place, spec.key] = spec, gpu, fit
        return gpu, fit

    def _nodes_in_use(self, context: str) -> list[capacity.Node] | None:
        read_at, nodes = self._nodes.get(context, (-math.inf, None))
        if time.monotonic() - read_at > _NODES_KEPT_SECONDS:
            nodes = capacity.read_nodes_in_use(self._sites.api(context))
            self._nodes[context] = time.monotonic(), nodes
        return nodes

    def _still_there(self, machines: Sequence[Machine]) -> list[Machine]:
        """Those that outlast the wait for their deletion."""
        left = list(machines)

        def are_gone() -> bool:
            clusters = {(machine.key, machine.place) for machine in left}
            listed = {seen.details["uid"] for key, place in clusters for seen in self.machines(key, place)}
            left[:] = [machine for machine in left if machine.details["uid"] in listed]
            return not left

        with contextlib.suppress(WaitTimeoutError):
            wait_for(are_gone, "the pods' nodes to confirm", pods.DELETION_PATIENCE_SECONDS, self.context.say, 1.0)
        return left

    def _check(self, context: str) -> Health:
        try:
            api, namespace = self._sites.api(context), self._sites.namespace(context)
            lacking = rights.missing(api, rights.NAMESPACE_RULES, namespace)
            identity = f"{api.user()} in {context}, namespace {namespace}"
            if rights.missing(api, rights.CLUSTER_RULES, None):
                identity += " (availability unknown: may not list nodes and all pods)"
        except SkyError as error:
            return Health(problems=(str(error),))
        if self._sites.settings(context).remote_identity == settings.NO_IDENTITY:
            lacking = [right for right in lacking if right.split()[1] not in ("roles", "rolebindings")]
        cure = "Ask for the namespace role in docs/providers/kubernetes.md."
        return Health(
            identity, (f"In {context}/{namespace} you may not {', '.join(lacking)}. {cure}",) if lacking else ()
        )


def _create_pod(api: Api, namespace: str, pod: Object) -> None:
    try:
        api.create(POD, namespace, pod)
    except (ExistsError, QuotaError) as error:
        # After a lost reply or a race the pod is there. Quota is checked first, so it may even count against itself.
        found = api.get(POD, namespace, pod["metadata"]["name"])
        if found is None:
            raise (
                error if isinstance(error, QuotaError) else NoCapacityError(f"{error} It was deleted since.")
            ) from None
        objects.refuse_foreign(POD, found, objects.cluster_of(pod))


PROVIDER = KubernetesProvider
