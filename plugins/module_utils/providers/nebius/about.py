"""What is known of Nebius without loading it."""

from __future__ import annotations

import os

from ...cluster.provider import About, Context
from ...plan.offer import Capabilities
from ..common.api_key import SETTINGS, KeySource, user_file

TOKEN = KeySource(("NEBIUS_IAM_TOKEN",), {"~/.nebius/NEBIUS_IAM_TOKEN.txt": str.strip})
KEY_FILE = "~/.nebius/credentials.json"
PROFILES_FILE = "~/.nebius/config.yaml"


def _has_credentials(context: Context) -> bool:
    files = (os.path.isfile(user_file(context, path)) for path in (KEY_FILE, PROFILES_FILE))
    return TOKEN.exists(context) or "service_account_key" in context.settings or any(files)


ABOUT = About(
    name="nebius",
    title="Nebius",
    capabilities=Capabilities(
        stop=True,
        spot=True,
        ports=True,
        narrows_ports=True,
        images=True,
        disk_size=True,
        disk_tiers=True,
        self_stop=True,
    ),
    has_credentials=_has_credentials,
    credentials_hint=(
        "Set NEBIUS_IAM_TOKEN to what `nebius iam get-access-token` prints, "
        f"or put a service account's key in {KEY_FILE}."
    ),
    tested_against="the Nebius SDK against a fake gRPC server that is built from the SDK's descriptors",
    forgotten_machine="Its watchdog powers it off, which stops it. Its disk bills until down or reap.",
    extra="nebius",
    node_packages=("nebius==0.6.29",),
    settings=(
        *SETTINGS,
        "tenant_id",
        "domain",
        "region_configs",
        "disk_encrypted",
        "use_internal_ips",
        "use_static_ip_address",
        "ssh_proxy_command",
    ),
    rival_sources=((*TOKEN.variables, "NEBIUS_PROFILE"),),
    credential_variables=TOKEN.variables,
    credential_files=(KEY_FILE, *TOKEN.files, "~/.nebius/NEBIUS_TENANT_ID.txt", PROFILES_FILE),
)
