"""What is known of DigitalOcean without loading it."""

from __future__ import annotations

from ...cluster.provider import About
from ...plan.offer import Capabilities
from ..common.api_key import BY_REAP, SETTINGS, KeySource


def _doctl_token(text: str) -> str | None:
    import yaml

    config = yaml.safe_load(text) or {}
    context = config.get("context") or "default"
    return config.get("access-token") if context == "default" else config["auth-contexts"][context]


KEY = KeySource(
    ("DIGITALOCEAN_ACCESS_TOKEN", "DIGITALOCEAN_TOKEN"),
    dict.fromkeys(("~/.config/doctl/config.yaml", "~/Library/Application Support/doctl/config.yaml"), _doctl_token),
)

ABOUT = About(
    name="do",
    title="DigitalOcean",
    capabilities=Capabilities(stop=True, stopped_still_bills=True, ports=True, images=True, live_offers=True),
    has_credentials=KEY.exists,
    credentials_hint="Set DIGITALOCEAN_ACCESS_TOKEN, or run `doctl auth init`.",
    tested_against="pydo against a fake that checks requests and replies with the shapes in pydo's reference",
    forgotten_machine=f"{BY_REAP} With allow_api_key_on_node, its watchdog deletes it.",
    extra="do",
    node_packages=("pydo==0.44.0",),
    settings=SETTINGS,
    rival_sources=(KEY.variables,),
    credential_variables=KEY.variables,
    credential_files=tuple(KEY.files),
)
