"""What is known of RunPod without loading it."""

from __future__ import annotations

from ...cluster.provider import About
from ...plan.offer import Capabilities
from ..common.api_key import KeySource


def _stored_key(text: str) -> str | None:
    """The SDK keeps it in a profile, and runpodctl at the top."""
    import tomllib

    config = tomllib.loads(text)
    return config.get("default", {}).get("api_key") or config.get("apikey") or config.get("apiKey")


KEY = KeySource(("RUNPOD_API_KEY",), {"~/.runpod/config.toml": _stored_key})
VOLUME_PATH = "/workspace"

ABOUT = About(
    name="runpod",
    title="RunPod",
    capabilities=Capabilities(
        stop=True,
        multi_node=False,
        ports=True,
        node_is_container=True,
        disk_size=True,
        self_stop=True,
        stop_keeps_only=VOLUME_PATH,
    ),
    has_credentials=KEY.exists,
    credentials_hint="Set RUNPOD_API_KEY, or run `runpod config`.",
    tested_against="a fake that checks requests with the schemas of RunPod's REST API v2",
    forgotten_machine=(
        "Its watchdog deletes it with the pod's own key, or stops it if it has a volume or may not delete itself. "
        "Should RunPod refuse that key, reap ends it."
    ),
    settings=("api_endpoint", "volume_size"),
    credential_variables=KEY.variables,
    credential_files=tuple(KEY.files),
)
