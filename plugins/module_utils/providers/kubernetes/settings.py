"""`config.kubernetes`, checked and resolved for one context."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...task.values import as_boolean
from ..common.options import Options, refusal
from .about import ABOUT
from .merging import merge

PORT_MODES = ("loadbalancer", "ingress", "podip")
OWN_IDENTITY, NO_IDENTITY = "SERVICE_ACCOUNT", "NO_UPLOAD"
_AUTOSCALERS = ("gke", "karpenter", "coreweave", "nebius", "generic")
_DNS_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_DNS_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_WHERE = "config.kubernetes"
_FOR_ALL_CONTEXTS = ("allowed_contexts", "context_configs")


@dataclass(frozen=True)
class Settings:
    namespace: str | None = None
    autoscaler: bool = False
    provision_timeout: float | None = None  # negative is no limit
    ports: str = "loadbalancer"
    ingress_class: str = "nginx"
    remote_identity: str = OWN_IDENTITY
    limit_factor: float | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    pod_config: Mapping[str, Any] = field(default_factory=dict)


def is_object_name(name: object) -> bool:
    return isinstance(name, str) and bool(_DNS_NAME.fullmatch(name))


def allowed_contexts(section: Mapping[str, Any], known: list[str]) -> list[str] | None:
    """None where the user did not say."""
    allowed = section.get("allowed_contexts")
    if allowed is None or allowed == "all":
        return known if allowed else None
    if not isinstance(allowed, list | tuple):
        raise refusal(f"{_WHERE}.allowed_contexts", allowed, "a list of context names, or the word all")
    return list(dict.fromkeys(map(str, allowed)))


def for_context(section: Mapping[str, Any], context: str) -> Settings:
    own = Options(_WHERE, section).section("context_configs").section(context)
    own.only([key for key in ABOUT.settings if key not in _FOR_ALL_CONTEXTS])
    options = Options(_WHERE, merge(section, own.given))
    namespace = options.text("namespace")
    if namespace and not _DNS_LABEL.fullmatch(namespace):
        raise options.refusal("namespace", "a name of lower-case letters, digits and hyphens")
    timeout = options.given.get("provision_timeout")
    if timeout is not None and not _is_number(timeout):
        raise options.refusal("provision_timeout", "a number of seconds, or -1")
    metadata = options.section("custom_metadata").only(["labels", "annotations"])
    return Settings(
        namespace=namespace,
        autoscaler=bool(options.one_of("autoscaler", _AUTOSCALERS)),
        provision_timeout=timeout,
        ports=options.one_of("ports", PORT_MODES) or Settings.ports,
        ingress_class=options.text("ingress_class") or Settings.ingress_class,
        remote_identity=_identity(options.given.get("remote_identity"), context),
        limit_factor=_limit_factor(options, "set_pod_resource_limits"),
        labels=metadata.labels(),
        annotations=metadata.labels("annotations"),
        pod_config=_pod_config(options.section("pod_config")),
    )


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _identity(value: Any, context: str) -> str:
    identity = (value.get(context) if isinstance(value, Mapping) else value) or OWN_IDENTITY
    if identity not in (OWN_IDENTITY, NO_IDENTITY) and not is_object_name(identity):
        names = f"a service account's name, {OWN_IDENTITY} or {NO_IDENTITY}"
        raise refusal(f"{_WHERE}.remote_identity", identity, f"{names}; your own kubeconfig is never copied to a pod")
    return str(identity)


def _limit_factor(options: Options, name: str) -> float | None:
    value = options.given.get(name) or False
    factor = value if _is_number(value) and value >= 1 else as_boolean(value)
    if factor is None:
        raise options.refusal(name, "true, false, or a factor of at least 1")
    return float(factor) or None


def _pod_config(config: Options) -> Mapping[str, Any]:
    """Checks the parts that we read ourselves. The API server checks the rest."""
    metadata = config.only(["metadata", "spec", "apiVersion", "kind"]).section("metadata")
    for key in ("name", "generateName", "namespace"):
        if key in metadata.given:
            raise metadata.refusal(key, "none: set sky_cluster or namespace")
    for key in ("labels", "annotations"):
        metadata.section(key)
    spec = config.section("spec")
    spec.section("nodeSelector")
    affinity = spec.section("affinity").section("nodeAffinity")
    affinity.section("requiredDuringSchedulingIgnoredDuringExecution").sections("nodeSelectorTerms")
    for key in ("containers", "tolerations", "volumes"):
        spec.sections(key)
    return config.given
