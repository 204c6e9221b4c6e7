"""The vCenters that the user can log in to: Ansible's `VMWARE_*` variables, or SkyPilot's file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...cluster.failures import DeniedError
from ...cluster.provider import Context
from ...task.values import as_boolean
from ..common.api_key import read_user_file
from .about import ABOUT, LOGINS_FILE


@dataclass(frozen=True)
class Login:
    """The fields are those of an entry in the file. `name` is the host, and serves as the region."""

    name: str
    username: str
    password: str = field(repr=False)
    port: int = 443
    skip_verification: bool = False
    clusters: tuple[str, ...] = ()  # none stands for all


def find(context: Context) -> list[Login]:
    environ = context.environ
    if environ.get("VMWARE_HOST"):
        entry = {
            "name": environ["VMWARE_HOST"].strip().removeprefix("https://").removesuffix("/sdk").rstrip("/"),
            "username": environ.get("VMWARE_USER"),
            "password": environ.get("VMWARE_PASSWORD"),
            "port": environ.get("VMWARE_PORT"),
            "skip_verification": as_boolean(environ.get("VMWARE_VALIDATE_CERTS")) is False,
        }
        return _read([entry], "VMWARE_HOST, VMWARE_USER, VMWARE_PASSWORD and VMWARE_PORT")
    if entries := read_user_file(context, LOGINS_FILE, _entries):
        return _read(entries, LOGINS_FILE)
    raise DeniedError(f"No vCenter is known. {ABOUT.credentials_hint}")


def _entries(text: str) -> Any:
    import yaml

    # Every value stays text, so that a password such as 0123 is not read as a number.
    return yaml.load(text, yaml.BaseLoader)["vcenters"]


def _read(entries: Any, where: str) -> list[Login]:
    try:
        return [_login(entry) for entry in entries]
    except (KeyError, TypeError, ValueError, AttributeError):
        raise DeniedError(
            f"{where}: each vCenter needs a name, a username and a password. A port is a number, and clusters a list."
        ) from None


def _login(entry: Mapping[str, Any]) -> Login:
    name, username, password = (str(entry[key] or "") for key in ("name", "username", "password"))
    clusters = entry.get("clusters") or ()
    if not (name and username and password) or isinstance(clusters, str):
        raise ValueError
    names = tuple(each["name"] if isinstance(each, Mapping) else each for each in clusters)
    port = int(entry.get("port") or 443)
    return Login(name, username, password, port, bool(as_boolean(entry.get("skip_verification"))), names)
