"""What is known of AWS without loading boto3."""

from __future__ import annotations

import os

from ...cluster.provider import About, Context
from ...plan.offer import Capabilities
from ..common.options import Options

# Any one of these is a source of credentials.
_SOURCES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_WITH_A_KEY = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN")
_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}


def settings_file(context: Context, variable: str) -> str:
    """Where the AWS tools look for their credentials file or their config file."""
    path = context.environ.get(variable) or _FILES[variable]
    if path.startswith("~/") and context.environ.get("HOME"):
        return os.path.join(context.environ["HOME"], path[2:])
    return os.path.expanduser(path)


def _has_credentials(context: Context) -> bool:
    return bool(
        context.settings.get("profile")
        or Options("config.aws", context.settings).flag("use_instance_identity")
        or any(context.environ.get(name) for name in _SOURCES)
        or any(os.path.isfile(settings_file(context, variable)) for variable in _FILES)
    )


ABOUT = About(
    name="aws",
    title="AWS",
    capabilities=Capabilities(
        stop=True,
        spot=True,
        ports=True,
        narrows_ports=True,
        images=True,
        disk_size=True,
        disk_tiers=True,
        volumes=True,
        self_stop=True,
        launches_others=True,
        authorize=True,
    ),
    has_credentials=_has_credentials,
    credentials_hint=(
        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run `aws configure` or `aws sso login`. "
        "On an EC2 machine with a role, set config.aws.use_instance_identity."
    ),
    tested_against="boto3 against moto, behind a layer that checks requests against botocore's service models",
    forgotten_machine="Its watchdog powers it off, which stops it, or terminates a spot instance.",
    extra="aws",
    node_packages=("boto3==1.45.8", "botocore==1.45.8", "jinja2==3.1.6", "pyyaml==6.0.5"),
    settings=(
        "api_endpoint",
        "disk_encrypted",
        "labels",
        "post_provision_runcmd",
        "prioritize_reservations",
        "profile",
        "regions",
        "remote_identity",
        "security_group_name",
        "specific_reservations",
        "ssh_proxy_command",
        "ssh_source_ranges",
        "ssh_user",
        "subnet_names",
        "use_instance_identity",
        "use_internal_ips",
        "vpc_name",
        "vpc_names",
    ),
    rival_sources=(
        (*_SOURCES, *_WITH_A_KEY, "profile", "use_instance_identity"),
        *((file, "AWS_ACCESS_KEY_ID", *_WITH_A_KEY) for file in _FILES),
    ),
    credential_variables=(
        *_SOURCES,
        *_WITH_A_KEY,
        "AWS_ROLE_ARN",
        *_FILES,
    ),
    credential_files=tuple(_FILES.values()),
)
