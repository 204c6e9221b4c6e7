"""What is known of Kubernetes without loading its client."""

from __future__ import annotations

from ...cluster.provider import About, Context
from ...plan.offer import Capabilities
from . import sources


def _has_credentials(context: Context) -> bool:
    environ = context.environ
    return bool(
        sources.has_environment_credentials(environ)
        or sources.kubeconfig_paths(environ)
        or sources.is_in_cluster(environ)
    )


ABOUT = About(
    name="kubernetes",
    title="Kubernetes",
    capabilities=Capabilities(
        ports=True,
        node_is_container=True,
        volumes=True,
        self_stop=True,
        launches_others=True,
        boot_script=False,
        rented=False,
        live_offers=True,
    ),
    has_credentials=_has_credentials,
    credentials_hint="Put a kubeconfig at ~/.kube/config, or set KUBECONFIG, or K8S_AUTH_HOST and K8S_AUTH_API_KEY.",
    tested_against="A real control plane (1.34) with RBAC, stand-in nodes, and one real kubelet with containerd",
    forgotten_machine=(
        "Pods run until down, unless an idle rule deletes them or sky_max_hours ends their containers; "
        "reap then removes the objects"
    ),
    extra="kubernetes",
    node_packages=("kubernetes==37.0.3",),
    settings=(
        "allowed_contexts",
        "autoscaler",
        "context_configs",
        "custom_metadata",
        "ingress_class",
        "namespace",
        "pod_config",
        "ports",
        "provision_timeout",
        "remote_identity",
        "set_pod_resource_limits",
    ),
    rival_sources=(("KUBECONFIG", "K8S_AUTH_KUBECONFIG", "K8S_AUTH_HOST"), ("K8S_AUTH_CONTEXT", "K8S_AUTH_HOST")),
    credential_variables=(
        "KUBECONFIG",
        "K8S_AUTH_KUBECONFIG",
        "K8S_AUTH_CONTEXT",
        "K8S_AUTH_HOST",
        "K8S_AUTH_API_KEY",
        "K8S_AUTH_SSL_CA_CERT",
        "K8S_AUTH_VERIFY_SSL",
        "K8S_AUTH_CERT_FILE",
        "K8S_AUTH_KEY_FILE",
        "K8S_AUTH_PROXY",
    ),
    credential_files=(".kube/config",),
)
