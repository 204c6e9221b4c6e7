"""What is known of Lambda without loading it."""

from __future__ import annotations

from ...cluster.provider import About
from ...plan.offer import Capabilities
from ..common.api_key import BY_REAP, SETTINGS, KeySource, assigned_key

KEY = KeySource(("LAMBDA_API_KEY", "LAMBDA_CLOUD_API_KEY"), {"~/.lambda_cloud/lambda_keys": assigned_key})

ABOUT = About(
    name="lambda",
    title="Lambda",
    capabilities=Capabilities(ports=True, images=True),
    has_credentials=KEY.exists,
    credentials_hint="Set LAMBDA_API_KEY, or put the line `api_key = KEY` in ~/.lambda_cloud/lambda_keys.",
    tested_against="a fake that checks requests and replies with a client generated from Lambda's API description",
    forgotten_machine=f"{BY_REAP} With allow_api_key_on_node, its watchdog deletes it.",
    node_packages=("requests==2.34.2",),
    settings=SETTINGS,
    rival_sources=(KEY.variables,),
    credential_variables=KEY.variables,
    credential_files=tuple(KEY.files),
)
