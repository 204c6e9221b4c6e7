"""Finds the credentials and the project, and keeps an access token fresh."""

from __future__ import annotations

import base64
import configparser
import json
import threading
from pathlib import Path
from typing import Any

from ... import sdk
from ...cluster.failures import DeniedError, UnreachableError
from ...cluster.provider import Context
from .about import (
    ABOUT,
    ACCESS_TOKEN_VARIABLE,
    KEY_TEXT_VARIABLE,
    PROJECT_VARIABLES,
    credentials_file,
    gcloud_folder,
    uses_machine_identity,
)
from .failures import SIGN_IN, Json

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_LOADERS = {
    "service_account": ("google.oauth2.service_account", "from_service_account_info"),
    "authorized_user": ("google.oauth2.credentials", "from_authorized_user_info"),
}


class Login:
    """The machine's own identity is used only on request, so that a laptop never probes a metadata address."""

    def __init__(self, context: Context) -> None:
        self._lock = threading.Lock()
        self._info: Json = {}
        if uses_machine_identity(context):
            self._source = "this machine's service account"
            self._credentials = sdk.require("google.auth.compute_engine", "gcp").Credentials()
        elif context.settings.get("use_access_token"):
            self._source = "the access token"
            token = context.environ[ACCESS_TOKEN_VARIABLE].strip()
            self._credentials = sdk.require("google.oauth2.credentials", "gcp").Credentials(token)
        else:
            self._source, text = _read(context)
            self._credentials = self._parse(text)
        self.project = _project(context, self._info)

    def _parse(self, text: str | bytes) -> Any:
        auth = sdk.require("google.auth", "gcp")
        try:
            self._info = dict(json.loads(text))
            if self._info.get("type") not in _LOADERS:
                return auth.load_credentials_from_dict(self._info, scopes=[SCOPE])[0]
            module, loader = _LOADERS[self._info["type"]]
            credentials = getattr(sdk.require(module, "gcp").Credentials, loader)(self._info)
            return credentials.with_scopes([SCOPE]) if credentials.requires_scopes else credentials
        except (ValueError, TypeError, auth.exceptions.GoogleAuthError):
            # The library's own message may quote the key.
            raise DeniedError(f"There are no valid GCP credentials in {self._source}. {SIGN_IN}") from None

    def headers(self, http: Any) -> dict[str, str]:
        errors = sdk.require("google.auth.exceptions", "gcp")
        with self._lock:
            if not self._credentials.valid:
                try:
                    self._credentials.refresh(sdk.require("google_auth_httplib2", "gcp").Request(http))
                except errors.GoogleAuthError as error:
                    if isinstance(error, errors.TransportError) or error.retryable:
                        raise UnreachableError(f"Can't reach Google to sign in: {error.args[0]}") from error
                    raise DeniedError(f"GCP rejected {self._source}: {error.args[0]} {SIGN_IN}") from error
            headers: dict[str, str] = {}
            self._credentials.apply(headers)
            return headers

    def forget_token(self) -> None:
        with self._lock:
            self._credentials.token = None

    @property
    def email(self) -> str | None:
        """Known for a person only after the first call."""
        if known := getattr(self._credentials, "service_account_email", None) or self._info.get("account"):
            return str(known)
        if token := getattr(self._credentials, "id_token", None):
            return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")).get("email")
        return None


def _read(context: Context) -> tuple[str, str | bytes]:
    if (text := context.environ.get(KEY_TEXT_VARIABLE)) and not context.settings.get("credentials_file"):
        return context.settings.get("key_text_source") or KEY_TEXT_VARIABLE, text
    path = credentials_file(context)
    if path is None:
        raise DeniedError(f"There are no GCP credentials. {ABOUT.credentials_hint}")
    try:
        return f"the key file {path}", path.read_bytes()
    except OSError as error:
        raise DeniedError(f"Can't read the GCP key file {path}: {error.strerror}. {SIGN_IN}") from error


def _project(context: Context, info: Json) -> str:
    named = [context.settings.get("project_id"), *map(context.environ.get, PROJECT_VARIABLES), info.get("project_id")]
    project = next(filter(None, named), None) or _gcloud_project(gcloud_folder(context)) or info.get("quota_project_id")
    if not project:
        raise DeniedError("The GCP credentials name no project. Set GCP_PROJECT, or config.gcp.project_id.")
    return str(project)


def _gcloud_project(folder: Path) -> str | None:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        active = (folder / "active_config").read_text().strip() if (folder / "active_config").exists() else "default"
        parser.read(folder / "configurations" / f"config_{active}", encoding="utf-8-sig")
    except (OSError, ValueError, configparser.Error):
        return None
    return parser.get("core", "project", fallback=None)
