"""What is known of Hyperbolic without loading it."""

from __future__ import annotations

import json

from ...cluster.provider import About
from ...plan.offer import Capabilities
from ..common.api_key import BY_REAP, SETTINGS, KeySource

KEY = KeySource(
    ("HYPERBOLIC_API_KEY",),
    {"~/.hyperbolic/config.json": lambda text: json.loads(text).get("api_key"), "~/.hyperbolic/api_key": str.strip},
)

ABOUT = About(
    name="hyperbolic",
    title="Hyperbolic",
    capabilities=Capabilities(multi_node=False, boot_script=False, ports=True, authorize=True, live_offers=True),
    has_credentials=KEY.exists,
    credentials_hint="Set HYPERBOLIC_API_KEY, or run `hyperbolic auth KEY`.",
    tested_against="a fake written from Hyperbolic's Go SDK, which checks requests against that SDK's fields",
    forgotten_machine=f"{BY_REAP} With allow_api_key_on_node, the idle rule ends it once a launch has set it up.",
    node_packages=("requests==2.34.2",),
    settings=SETTINGS,
    credential_variables=KEY.variables,
    credential_files=tuple(KEY.files),
    experimental=True,
)
