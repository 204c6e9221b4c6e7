"""What is known of Oracle Cloud Infrastructure without loading its SDK."""

from __future__ import annotations

import os

from ...cluster.provider import About, Context
from ...plan.offer import Capabilities
from ..common.api_key import user_file

# The names of Oracle's command line, its SDK and SkyPilot.
_FILE_VARIABLES = ("OCI_CLI_CONFIG_FILE", "OCI_CONFIG_FILE", "OCI_CONFIG")


def config_file(context: Context) -> str:
    path = next(filter(None, map(context.environ.get, _FILE_VARIABLES)), "~/.oci/config")
    return user_file(context, path) if path.startswith("~/") else path


ABOUT = About(
    name="oci",
    title="OCI",
    capabilities=Capabilities(
        stop=True, spot=True, ports=True, narrows_ports=True, images=True, disk_size=True, disk_tiers=True
    ),
    has_credentials=lambda context: bool(context.settings.get("on_instance")) or os.path.isfile(config_file(context)),
    credentials_hint="Run `oci setup config`, which writes ~/.oci/config.",
    tested_against="the SDK's signer against a fake that checks requests with the SDK's models",
    forgotten_machine="Where the tenancy lets it have an identity, its watchdog stops it, or terminates a preemptible "
    "one. Otherwise only down and reap end it.",
    extra="oci",
    # No node_packages: the SDK is 250 MB, and a head ends its cluster without it.
    settings=("api_endpoint", "instance_principal", "metadata_endpoint", "oci_config_profile", "region_configs"),
    rival_sources=(_FILE_VARIABLES, ("OCI_CLI_PROFILE", "oci_config_profile")),
    credential_variables=(*_FILE_VARIABLES, "OCI_CLI_PROFILE", "OCI_CLI_KEY_FILE"),
)
