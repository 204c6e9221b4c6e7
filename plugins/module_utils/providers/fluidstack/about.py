"""What is known of Fluidstack without loading it."""

from __future__ import annotations

from ...cluster.provider import About
from ...plan.offer import Capabilities
from ..common.api_key import BY_REAP, SETTINGS, KeySource

KEY = KeySource(("FLUIDSTACK_API_KEY",), {"~/.fluidstack/api_key": str.strip})

ABOUT = About(
    name="fluidstack",
    title="Fluidstack",
    capabilities=Capabilities(stop=True, multi_node=False, boot_script=False, live_offers=True),
    has_credentials=KEY.exists,
    credentials_hint="Set FLUIDSTACK_API_KEY, or put the key in ~/.fluidstack/api_key.",
    tested_against="the SDK of 2024 against a fake that checks requests and replies with that SDK's types",
    forgotten_machine=f"{BY_REAP} With allow_api_key_on_node, the idle rule ends it once a launch has set it up.",
    extra="fluidstack",
    node_packages=("fluidstack==0.0.8",),
    settings=SETTINGS,
    credential_variables=KEY.variables,
    credential_files=tuple(KEY.files),
    experimental=True,
)
