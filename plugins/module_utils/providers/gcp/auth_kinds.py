"""The sign-in options of the collection google.cloud, as settings and variables that `Login` understands."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...cluster.provider import Context
from ...errors import InputError
from .about import ACCESS_TOKEN_VARIABLE, KEY_FILE_VARIABLES, KEY_TEXT_VARIABLE

KINDS = ("application", "machineaccount", "serviceaccount", "accesstoken")
_KIND_VARIABLE = "GCP_AUTH_KIND"
_APPLICATION_VARIABLE, *_SERVICE_ACCOUNT_VARIABLES = (*KEY_FILE_VARIABLES, KEY_TEXT_VARIABLE)
# The first kind is the one that each option implies.
_KINDS_OF = {
    "credentials_file": ("serviceaccount", "application"),
    "service_account_contents": ("serviceaccount",),
    "access_token": ("accesstoken",),
}


def signed_in(context: Context, options: Mapping[str, Any]) -> Context:
    """An option wins over any variable. With no kind at all, the credentials are looked for as for a cluster."""
    given = [name for name in _KINDS_OF if options.get(name)]
    if len(given) > 1:
        raise InputError(f"{given[1]}: {given[0]} gives credentials too. Leave one of them out.")
    kind = options.get("auth_kind") or (_KINDS_OF[given[0]][0] if given else context.environ.get(_KIND_VARIABLE))
    if kind and kind not in KINDS:
        raise InputError(f"{_KIND_VARIABLE}: {kind!r} is not known. Set auth_kind to one of {', '.join(KINDS)}.")
    if given and kind not in _KINDS_OF[given[0]]:
        raise InputError(f"auth_kind: {kind} does not use {given[0]}. Set it to {_KINDS_OF[given[0]][0]}.")

    secrets = {KEY_TEXT_VARIABLE: "service_account_contents", ACCESS_TOKEN_VARIABLE: "access_token"}
    ignored = _SERVICE_ACCOUNT_VARIABLES if kind == "application" else ()
    environ = {name: value for name, value in context.environ.items() if name not in ignored}
    environ |= {variable: options[name] for variable, name in secrets.items() if name in given}
    if kind == "serviceaccount" and not given:
        if any(map(environ.get, _SERVICE_ACCOUNT_VARIABLES)):
            environ.pop(_APPLICATION_VARIABLE, None)
        elif not environ.get(_APPLICATION_VARIABLE):
            raise InputError("auth_kind: serviceaccount needs service_account_file or service_account_contents.")
    if kind == "accesstoken" and not environ.get(ACCESS_TOKEN_VARIABLE):
        raise InputError(f"auth_kind: accesstoken needs access_token, or {ACCESS_TOKEN_VARIABLE}.")
    settings = {
        "credentials_file": options.get("credentials_file"),
        "key_text_source": "service_account_contents" if "service_account_contents" in given else None,
        "use_machine_identity": kind == "machineaccount",
        "use_access_token": kind == "accesstoken",
    }
    return replace(context, settings={**context.settings, **settings}, environ=environ)
