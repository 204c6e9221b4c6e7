"""What is known of Seeweb without loading it."""

from __future__ import annotations

from ...cluster.provider import About
from ...plan.offer import Capabilities
from ..common.api_key import BY_REAP, SETTINGS, KeySource, assigned_key

KEY = KeySource(("ECSAPI_TOKEN",), {"~/.seeweb_cloud/seeweb_keys": assigned_key})

ABOUT = About(
    name="seeweb",
    title="Seeweb",
    capabilities=Capabilities(stop=True, stopped_still_bills=True, multi_node=False, ports=True, images=True),
    has_credentials=KEY.exists,
    credentials_hint="Set ECSAPI_TOKEN, or put the line `api_key = KEY` in ~/.seeweb_cloud/seeweb_keys.",
    tested_against="a fake that checks requests and replies with the SDK's models",
    forgotten_machine=f"{BY_REAP} With allow_api_key_on_node, its watchdog deletes it.",
    node_packages=("requests==2.34.2",),
    settings=SETTINGS,
    credential_variables=KEY.variables,
    credential_files=tuple(KEY.files),
)
