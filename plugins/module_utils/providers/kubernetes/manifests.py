"""The objects of one cluster, as they should be."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...cluster.model import HEAD_SLOT, Spec
from ...cluster.record import CLUSTER_LABEL, SLOT_LABEL
from ...cluster.volumes import own_labels
from ...errors import InputError
from ...task.model import Volume
from . import pods
from .api import Object
from .capacity import GpuChoice, gpu_tolerations
from .merging import merge
from .rendering import render
from .rights import NAMESPACE_RULES
from .settings import NO_IDENTITY, OWN_IDENTITY, Settings, is_object_name

CPU_IMAGE = "docker.io/library/ubuntu:24.04"  # CRI-O does not guess the registry
NVIDIA_IMAGE = "docker.io/nvidia/cuda:12.8.1-runtime-ubuntu24.04"  # the node lends it the driver
_PUBLIC_BALANCER = {"service.beta.kubernetes.io/coreweave-load-balancer-type": "public"}
_STRIP_PREFIX = {"nginx.ingress.kubernetes.io/use-regex": "true", "nginx.ingress.kubernetes.io/rewrite-target": "/$2"}
# Seconds that a pod may be unschedulable: usually, while its volumes are being made, and while nodes are being added.
_PATIENCE, _PATIENCE_WITH_VOLUMES, _PATIENCE_WITH_AUTOSCALER = 5, 120, 900
_VOLUME_OPTIONS = ("sub_path", "size", "type", "labels", "config")
_CLAIM_SETTINGS = ("storage_class_name", "access_mode")
_LABEL_NAME = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_NOT_FOR_CONSOLIDATION = {"karpenter.sh/do-not-disrupt": "true"}  # nothing would bring an evicted pod back
_RESTRICTED = {
    "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [{"securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}}],
}


@dataclass(frozen=True)
class Fit:
    """What a namespace demands of a pod: see `admission`."""

    nvidia_runtime: bool = False
    restricted: bool = False
    is_queued: bool = False
    storage_gib: int | None = None


class Manifests:
    def __init__(self, spec: Spec, settings: Settings, namespace: str) -> None:
        self.spec = spec
        self.settings = settings
        self.namespace = namespace
        self.owner: Object | None = None  # the cluster's role, once it exists

    @property
    def has_identity(self) -> bool:
        """Whether the head gets the right to delete its cluster."""
        return self.settings.remote_identity != NO_IDENTITY

    @property
    def users_account(self) -> str | None:
        chosen = self.settings.remote_identity
        in_pod_config = (self.settings.pod_config.get("spec") or {}).get("serviceAccountName")
        return in_pod_config or (None if chosen in (OWN_IDENTITY, NO_IDENTITY) else chosen)

    @property
    def has_own_image(self) -> bool:
        containers = merge({"containers": [{"name": pods.CONTAINER}]}, self.settings.pod_config.get("spec") or {})
        return self._image(None) != CPU_IMAGE or "image" in containers["containers"][0]

    def patience(self, fit: Fit) -> float:
        if self.settings.provision_timeout is not None:
            return self.settings.provision_timeout
        if fit.is_queued:  # the scheduler's clock would count the time in the queue too
            return -1
        if self.settings.autoscaler:
            return _PATIENCE_WITH_AUTOSCALER
        return _PATIENCE_WITH_VOLUMES if self.spec.volumes else _PATIENCE

    def check(self) -> None:
        """Refuses what the server would, before anything exists."""
        self.checked_labels()
        for volume in self.spec.volumes:
            _check_volume(volume)

    def checked_labels(self) -> dict[str, str]:
        check_labels(self._users_labels)
        return self._users_labels

    def role(self) -> Object:
        names = [pods.name_of(self.spec.key, slot) for slot in range(self.spec.record.num_nodes)]
        further_rules = NAMESPACE_RULES if self.spec.manages_clusters else []
        return self._render("role", owners=None, pods=names, further_rules=further_rules)

    def service_account(self) -> Object:
        return self._render("service_account")

    def role_binding(self) -> Object:
        return self._render("role_binding", account=self.users_account or self.spec.key, namespace=self.namespace)

    def claim_name(self, volume: Volume) -> str:
        return volume.name or f"{self.spec.key}-volume-{self.spec.volumes.index(volume)}"

    def claim(self, volume: Volume) -> Object:
        config = volume.options.get("config") or {}
        usual_mode = "ReadWriteMany" if self.spec.record.num_nodes > 1 else "ReadWriteOnce"
        labels = {**self._users_labels, **(volume.options.get("labels") or {})}
        # A named volume outlives the cluster, so it bears no mark of it.
        belonging = (
            {"labels": {**labels, **own_labels(volume.name, self.spec.record.id.owner)}, "owners": None}
            if volume.name
            else {"labels": {**labels, CLUSTER_LABEL: self.spec.key}}
        )
        return self._render(
            "claim",
            name=self.claim_name(volume),
            size=_bytes(volume.options["size"]),
            access_mode=config.get("access_mode", usual_mode),
            storage_class=config.get("storage_class_name"),
            **belonging,
        )

    def service(self, ports: Sequence[int], balanced: bool) -> Object:
        return self._render(
            "service",
            annotations={**(_PUBLIC_BALANCER if balanced else {}), **self.settings.annotations},
            type="LoadBalancer" if balanced else "ClusterIP",
            selector={CLUSTER_LABEL: self.spec.key, SLOT_LABEL: str(HEAD_SLOT)},
            ports=ports,
        )

    def ingress(self, ports: Sequence[int]) -> Object:
        return self._render(
            "ingress",
            annotations={**_STRIP_PREFIX, **self.settings.annotations},
            ingress_class=self.settings.ingress_class,
            prefixes={port: ingress_prefix(self.namespace, self.spec.key, port) for port in ports},
        )

    def pod(self, slot: int, gpu: GpuChoice | None, fit: Fit) -> Object:
        expires_at = self.spec.lifetime.expires_at
        needs_token = slot == HEAD_SLOT and self.has_identity
        claims = list(dict.fromkeys(map(self.claim_name, self.spec.volumes)))
        mounts = [
            {"volume": f"claim-{claims.index(self.claim_name(volume))}", "path": volume.path, "sub_path": sub_path}
            for volume in self.spec.volumes
            for sub_path in [volume.options.get("sub_path")]
        ]
        usual = self._render(
            "pod",
            name=pods.name_of(self.spec.key, slot),
            owners=None,
            annotations={**_NOT_FOR_CONSOLIDATION, **self.settings.annotations},
            runtime_class="nvidia" if fit.nvidia_runtime else None,
            deadline_seconds=expires_at and max(math.ceil(expires_at - time.time()), 1),
            account=self.users_account or (self.spec.key if self.has_identity else None),
            mount_token=needs_token or (None if self.users_account else False),
            tolerations=gpu_tolerations(gpu.resource) if gpu else [],
            container=pods.CONTAINER,
            image=self._image(gpu),
            mounts=mounts,
            claims={f"claim-{index}": name for index, name in enumerate(claims)},
            **self._sizes(gpu, fit),
        )
        pod = merge(merge(usual, {"spec": _RESTRICTED} if fit.restricted else {}), self.settings.pod_config)
        if pod["spec"].get("runtimeClassName") == "":  # the user's way to decline ours
            pod["spec"] = {key: value for key, value in pod["spec"].items() if key != "runtimeClassName"}
        annotations = {
            pods.CONTEXT_ANNOTATION: self.spec.place.region,
            pods.PATIENCE_ANNOTATION: str(self.patience(fit)),
            pods.EXPIRY_ANNOTATION: expires_at and str(expires_at),
            pods.IDENTITY_ANNOTATION: "true" if needs_token and pod["spec"]["automountServiceAccountToken"] else None,
        }
        # Last, so that no pod_config can hide a pod from `down`.
        pod = merge(
            pod, {"metadata": {"labels": {**self._own_labels, SLOT_LABEL: str(slot)}, "annotations": annotations}}
        )
        return {**pod, "spec": _on_nodes_with(gpu.labels, pod["spec"])} if gpu and gpu.labels else pod

    @property
    def _users_labels(self) -> dict[str, str]:
        return {**self.settings.labels, **self.spec.resources.labels}

    @property
    def _own_labels(self) -> dict[str, str]:
        return self.spec.record.labels()

    def _render(self, template: str, **values: Any) -> Object:
        role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "name": self.spec.key}
        usual = {
            "name": self.spec.key,
            # Without the record, which differs from one launch to the next.
            "labels": {**self._users_labels, CLUSTER_LABEL: self.spec.key},
            "annotations": dict(self.settings.annotations),
            "owners": [{**role, "uid": self.owner["metadata"]["uid"]}] if self.owner else None,
        }
        return render(template, **{**usual, **values})

    def _image(self, gpu: GpuChoice | None) -> str:
        resources = self.spec.resources
        chosen = resources.docker_image or resources.image_in(self.spec.place.region)
        usual = NVIDIA_IMAGE if gpu and gpu.resource.startswith("nvidia") else CPU_IMAGE
        return (chosen or usual).removeprefix("docker:")

    def _sizes(self, gpu: GpuChoice | None, fit: Fit) -> dict[str, dict[str, str]]:
        offer = self.spec.offer

        def scaled(factor: float) -> dict[str, str]:
            cpus = {"cpu": f"{math.ceil(round(offer.cpus * factor * 1000, 6))}m"} if offer.cpus else {}
            return {**cpus, **({"memory": _bytes(offer.memory * factor)} if offer.memory else {})}

        # Kubernetes hands out whole GPUs only.
        gpus = {gpu.resource: str(math.ceil(offer.accelerator.count))} if gpu and offer.accelerator else {}
        factor = self.settings.limit_factor
        storage = {"ephemeral-storage": _bytes(fit.storage_gib)} if fit.storage_gib else {}
        # A request for GPUs follows their limit by itself, also when pod_config changes it.
        return {"requests": {**scaled(1), **storage}, "limits": {**(scaled(factor) if factor else {}), **gpus}}


def check_labels(labels: Mapping[str, str]) -> None:
    for key, value in labels.items():
        if not re.fullmatch(rf"([a-z0-9.-]+/)?{_LABEL_NAME}=({_LABEL_NAME})?", f"{key}={value}", re.ASCII):
            raise InputError(
                f"The label {key}: {value!r} is not valid on Kubernetes. Use at most 63 letters, digits, "
                "'-', '_' and '.', with a letter or digit at each end."
            )


def ingress_prefix(namespace: str, key: str, port: int) -> str:
    return f"/skylaunch/{namespace}/{key}/{port}"


def _bytes(gibibytes: float) -> str:
    return f"{math.ceil(gibibytes * 1024)}Mi"


def _on_nodes_with(labels: Mapping[str, Sequence[str]], pod_spec: Object) -> Object:
    """Any one term lets a node in, so each of the user's terms must also ask for the accelerator."""
    affinity = pod_spec.get("affinity") or {}
    for_nodes = affinity.get("nodeAffinity") or {}
    required = for_nodes.get("requiredDuringSchedulingIgnoredDuringExecution") or {}
    terms = [
        merge(term, {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]})
        for term in required.get("nodeSelectorTerms") or [{}]
        for key, values in labels.items()
    ]
    for_nodes = {**for_nodes, "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {**pod_spec, "affinity": {**affinity, "nodeAffinity": for_nodes}}


def _check_volume(volume: Volume) -> None:
    where = f"volumes: {volume.path}"
    unknown = [key for key in volume.options if key not in _VOLUME_OPTIONS]
    unknown += [f"config.{key}" for key in volume.options.get("config") or () if key not in _CLAIM_SETTINGS]
    if unknown or volume.options.get("type", "k8s-pvc") != "k8s-pvc":
        raise InputError(
            f"{where}: Kubernetes can't honour {', '.join(unknown) or 'this type'}. Give a claim (k8s-pvc) "
            f"with a name or a size, and optionally sub_path, labels, config.{' and config.'.join(_CLAIM_SETTINGS)}."
        )
    if not volume.path.startswith("/"):
        raise InputError(f"{where}: a pod's volume needs an absolute path, such as /data.")
    if not (is_object_name(volume.name) if volume.name else volume.options.get("size")):
        raise InputError(f"{where}: give a size, or the name of a claim in lower-case letters, digits and hyphens.")
