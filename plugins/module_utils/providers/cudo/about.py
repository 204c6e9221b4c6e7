"""What is known of Cudo without loading it."""

from __future__ import annotations

from typing import Any

from ...cluster.provider import About
from ...plan.offer import Capabilities
from ..common.api_key import SETTINGS, KeySource

CONFIG_FILE = "~/.config/cudo/cudo.yml"


def current_context(text: str) -> dict[str, Any]:
    """The context that cudoctl uses, with its key in place of the key's name."""
    import yaml

    config = yaml.safe_load(text)
    (context,) = (each for each in config["contexts"] if each["name"] == config["current-context"])
    return {**context, "key": {each["name"]: each["key"] for each in config["keys"]}[context["key"]]}


KEY = KeySource(("CUDO_API_KEY",), {CONFIG_FILE: lambda text: current_context(text)["key"]})

ABOUT = About(
    name="cudo",
    title="Cudo",
    capabilities=Capabilities(stop=True, ports=True, images=True, disk_size=True),
    has_credentials=KEY.exists,
    credentials_hint="Run `cudoctl init`, or set CUDO_API_KEY and CUDO_PROJECT_ID.",
    tested_against="cudo-compute against a fake that checks requests and replies with the SDK's models",
    forgotten_machine=(
        "With sky_max_hours, Cudo itself ends it. Otherwise it bills until down. "
        "With allow_api_key_on_node, its watchdog stops it."
    ),
    extra="cudo",
    node_packages=("cudo-compute==0.3.6",),
    settings=(*SETTINGS, "project_id"),
    rival_sources=(("CUDO_PROJECT_ID", "project_id"),),
    credential_variables=(*KEY.variables, "CUDO_PROJECT_ID"),
    credential_files=tuple(KEY.files),
    why_only_when_named="Its on-demand platform closed on 31 March 2026.",
)
