"""The rights that a launch needs. The manual's two roles grant exactly these."""

from __future__ import annotations

from ...parallel import each
from .api import Api, Object

_KEEP = ["get", "list", "create", "patch", "delete"]
NAMESPACE_RULES: list[Object] = [
    {"apiGroups": [""], "resources": ["pods", "services", "serviceaccounts", "persistentvolumeclaims"], "verbs": _KEEP},
    {"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["get", "create"]},
    {"apiGroups": ["networking.k8s.io"], "resources": ["ingresses"], "verbs": _KEEP},
    {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["roles", "rolebindings"], "verbs": _KEEP},
]
# A launch works without these, so `check` does not ask for them.
OPTIONAL_RULES: list[Object] = [{"apiGroups": [""], "resources": ["events"], "verbs": ["list"]}]
CLUSTER_RULES: list[Object] = [{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]}]


def missing(api: Api, rules: list[Object], namespace: str | None) -> list[str]:
    """Such as `create pods/exec`."""
    needed = [
        (verb, resource, rule["apiGroups"][0])
        for rule in rules
        for resource in rule["resources"]
        for verb in rule["verbs"]
    ]
    granted = each(lambda need: api.may(need[0], need[1], namespace, need[2]), needed, limit=8)
    return [f"{need[0]} {need[1]}" for need, is_granted in zip(needed, granted, strict=True) if not is_granted]
