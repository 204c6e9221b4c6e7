"""What is known of Google Cloud without loading its client."""

from __future__ import annotations

from pathlib import Path

from ...cluster.provider import About, Context
from ...plan.offer import Capabilities
from ..common.options import Options

KEY_FILE_VARIABLES = ("GOOGLE_APPLICATION_CREDENTIALS", "GCP_SERVICE_ACCOUNT_FILE", "GCE_CREDENTIALS_FILE_PATH")
KEY_TEXT_VARIABLE = "GCP_SERVICE_ACCOUNT_CONTENTS"
ACCESS_TOKEN_VARIABLE = "GCP_ACCESS_TOKEN"  # for gcp_mig alone: a token does not last as long as a cluster
PROJECT_VARIABLES = ("GCP_PROJECT", "GOOGLE_CLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT", "GCE_PROJECT")
ENDPOINT_VARIABLE = "GCP_API_ENDPOINT"
_DEFAULT_CREDENTIALS = "application_default_credentials.json"


def gcloud_folder(context: Context) -> Path:
    home = Path(context.environ.get("HOME") or "/nonexistent")
    return Path(context.environ.get("CLOUDSDK_CONFIG") or home / ".config/gcloud")


def credentials_file(context: Context) -> Path | None:
    """The file that is named, even if it is missing; otherwise gcloud's, if it exists."""
    for named in (context.settings.get("credentials_file"), *map(context.environ.get, KEY_FILE_VARIABLES)):
        if named:
            return Path(str(named)).expanduser()
    usual = gcloud_folder(context) / _DEFAULT_CREDENTIALS
    return usual if usual.is_file() else None


def uses_machine_identity(context: Context) -> bool:
    return Options("config.gcp", context.settings).flag("use_machine_identity")


def _has_credentials(context: Context) -> bool:
    return bool(credentials_file(context) or context.environ.get(KEY_TEXT_VARIABLE) or uses_machine_identity(context))


ABOUT = About(
    name="gcp",
    title="GCP",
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
        "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a service account's "
        "key file. Set GCP_PROJECT to choose the project."
    ),
    tested_against="Google's client, with a fake server that checks each request against the discovery documents",
    forgotten_machine="A watchdog powers a VM off, and deletes a TPU or a machine of a managed instance group",
    extra="gcp",
    node_packages=("google-api-python-client==2.204.1", "google-auth==2.63.7", "jinja2==3.1.6"),
    settings=(
        "api_endpoint",
        "credentials_file",
        "enable_gpu_direct",
        "enable_gvnic",
        "force_enable_external_ips",
        "instance_tags",
        "labels",
        "managed_instance_group",
        "placement_policy",
        "prioritize_reservations",
        "project_id",
        "remote_identity",
        "specific_reservations",
        "ssh_proxy_command",
        "ssh_source_ranges",
        "subnet_names",
        "use_internal_ips",
        "use_machine_identity",
        "user_data",
        "vpc_name",
    ),
    rival_sources=((*KEY_FILE_VARIABLES, KEY_TEXT_VARIABLE, "credentials_file"), (*PROJECT_VARIABLES, "project_id")),
    credential_variables=(*KEY_FILE_VARIABLES, KEY_TEXT_VARIABLE, *PROJECT_VARIABLES, ENDPOINT_VARIABLE),
    credential_files=(f".config/gcloud/{_DEFAULT_CREDENTIALS}",),
)
