"""What is known of Vast without loading it."""

from __future__ import annotations

from ...cluster.provider import About
from ...plan.offer import Capabilities
from ..common.api_key import KeySource

KEY = KeySource(("VAST_API_KEY",), dict.fromkeys(("~/.config/vastai/vast_api_key", "~/.vast_api_key"), str.strip))

ABOUT = About(
    name="vast",
    title="Vast",
    capabilities=Capabilities(
        stop=True,
        spot=True,
        multi_node=False,
        ports=True,
        node_is_container=True,
        disk_size=True,
        self_stop=True,
        authorize=True,
        live_offers=True,
    ),
    has_credentials=KEY.exists,
    credentials_hint="Set VAST_API_KEY, or run `vastai set api-key KEY`.",
    tested_against="vastai against a fake that checks requests and replies with the SDK's data classes",
    forgotten_machine="Its watchdog stops it with the instance's own key, or deletes a spot instance.",
    extra="vast",
    settings=("api_endpoint", "datacenter_only", "min_cuda_version", "min_download_mbps", "min_reliability"),
    credential_variables=KEY.variables,
    credential_files=tuple(KEY.files),
)
