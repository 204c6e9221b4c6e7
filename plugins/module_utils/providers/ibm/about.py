"""What is known of IBM Cloud without loading its SDK."""

from __future__ import annotations

from collections.abc import Callable

from ...cluster.provider import About
from ...plan.offer import Capabilities
from ..common.api_key import KeySource
from ..common.options import Options

CREDENTIALS_FILE = "~/.ibm/credentials.yaml"  # SkyPilot's


def field_of(name: str) -> Callable[[str], str | None]:
    def read(text: str) -> str | None:
        import yaml

        return (yaml.safe_load(text) or {}).get(name)

    return read


KEY = KeySource(("IBMCLOUD_API_KEY", "IC_API_KEY"), {CREDENTIALS_FILE: field_of("iam_api_key")})

ABOUT = About(
    name="ibm",
    title="IBM Cloud",
    capabilities=Capabilities(stop=True, spot=True, ports=True, narrows_ports=True, images=True, disk_size=True),
    has_credentials=lambda context: (
        Options("config.ibm", context.settings).flag("use_instance_identity") or KEY.exists(context)
    ),
    credentials_hint=f"Set IBMCLOUD_API_KEY, or write iam_api_key in {CREDENTIALS_FILE}.",
    tested_against="ibm-cloud-sdk-core against a fake that checks requests with the models of ibm-vpc",
    forgotten_machine="Where the account lets it have an identity, its watchdog stops it, or deletes a spot instance. "
    "Otherwise only down and reap end it.",
    extra="ibm",
    node_packages=("ibm-cloud-sdk-core==3.28.0", "jinja2==3.1.6", "pyyaml==6.0.5"),
    settings=(
        "api_endpoint",
        "iam_endpoint",
        "metadata_endpoint",
        "remote_identity",
        "resource_group_id",
        "ssh_source_ranges",
        "trusted_profile_id",
        "use_instance_identity",
    ),
    rival_sources=(KEY.variables,),
    credential_variables=KEY.variables,
    credential_files=tuple(KEY.files),
)
