"""What is known of Azure without loading its SDK."""

from __future__ import annotations

import os

from ...cluster.provider import About, Context
from ...plan.offer import Capabilities
from ..common.api_key import user_file
from ..common.options import Options

# The SDK's own name first, then the one that AWX and azure.azcollection use.
SECRET = ("AZURE_CLIENT_SECRET", "AZURE_SECRET")
TENANT = ("AZURE_TENANT_ID", "AZURE_TENANT")
PROOFS = (*SECRET, "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE")


def cli_profile(context: Context) -> str:
    """The file in which `az login` lists the subscriptions."""
    return os.path.join(context.environ.get("AZURE_CONFIG_DIR") or user_file(context, "~/.azure"), "azureProfile.json")


def _has_credentials(context: Context) -> bool:
    return bool(
        Options("config.azure", context.settings).flag("use_instance_identity")
        or any(context.environ.get(name) for name in PROOFS)
        or os.path.isfile(cli_profile(context))
    )


ABOUT = About(
    name="azure",
    title="Azure",
    capabilities=Capabilities(
        stop=True,
        spot=True,
        ports=True,
        narrows_ports=True,
        images=True,
        disk_size=True,
        disk_tiers=True,
        self_stop=True,
        authorize=True,
    ),
    has_credentials=_has_credentials,
    credentials_hint=(
        "Run `az login`, or set AZURE_CLIENT_ID, AZURE_CLIENT_SECRET, AZURE_TENANT_ID and AZURE_SUBSCRIPTION_ID."
    ),
    tested_against="azure-identity and azure-mgmt-core against a fake that checks requests with the SDK's models",
    forgotten_machine="Its watchdog deallocates it, or deletes a spot machine, through the cluster's managed identity.",
    extra="azure",
    node_packages=("azure-identity==1.27.1", "azure-mgmt-core==1.6.0", "jinja2==3.1.6", "pyyaml==6.0.5"),
    settings=(
        "api_endpoint",
        "client_id",
        "labels",
        "metadata_endpoint",
        "remote_identity",
        "ssh_proxy_command",
        "ssh_source_ranges",
        "subscription_id",
        "use_instance_identity",
    ),
    rival_sources=(PROOFS, TENANT, ("AZURE_SUBSCRIPTION_ID", "subscription_id")),
    credential_variables=("AZURE_CLIENT_ID", "AZURE_SUBSCRIPTION_ID", "AZURE_AUTHORITY_HOST", *PROOFS, *TENANT),
)
