"""The metadata that a machine boots with: its keys, its watchdog, its mounts and its GPU driver."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...cluster.model import Lifetime
from ..common.boot import boot_script
from ..common.mounting import MOUNT
from .failures import Json

DEFAULT_USER = "ubuntu"
SSH_KEYS = "ssh-keys"
OS_LOGIN = "enable-oslogin"
_USER = "skylaunch-user"
_MOUNTS = "skylaunch-mounts"
_DRIVER = "skylaunch-gpu-driver"

# Calls the method $1 on the URL $2 as this machine. A URL that ends in a slash is completed by the machine's name.
_CALL_API = r"""ask() {
    curl -fsS -H 'Metadata-Flavor: Google' \
        "http://${GCE_METADATA_HOST:-metadata.google.internal}/computeMetadata/v1/instance/$1"
}
method=$1 url=$2
case $url in */) name=$(ask name) && [ -n "$name" ] && url=$url$name || exit ;; esac
if [ -n "$KEEP_DISKS" ] && [ "$method" = DELETE ]; then
    method=POST
    case $2 in */) url=$url/stop ;; *) url=$url:stop ;; esac
fi
token=$(ask service-accounts/default/token | sed -n 's/.*"access_token" *: *"\([^"]*\)".*/\1/p')
printf 'Authorization: Bearer %s\n' "$token" | curl -fsS -H @- -H 'Content-Length: 0' -X "$method" "$url"
"""


@dataclass(frozen=True)
class Mount:
    device: str
    path: str
    read_only: bool = False


@dataclass(frozen=True)
class Ending:
    """The API call with which a machine ends itself, where powering off is not enough."""

    method: str
    url: str
    bills_while_off: bool = False


def metadata(
    user: str, public_key: str, os_login: bool, mounts: Sequence[Mount], driver_script: str | None = None
) -> dict[str, str]:
    items = {_USER: user, "enable-guest-attributes": "TRUE"}
    if os_login:
        items[OS_LOGIN] = "TRUE"
    elif public_key:
        items[SSH_KEYS] = key_line(user, public_key)
    if mounts:
        calls = [["sh", "-c", MOUNT, "mount", m.device, m.path, "ro" if m.read_only else "rw", user] for m in mounts]
        items[_MOUNTS] = "\n".join(map(shlex.join, calls))
    if driver_script:
        items[_DRIVER] = driver_script
    return items


def armed(items: Mapping[str, str], lifetime: Lifetime, ending: Ending | None) -> dict[str, str]:
    """`items` with the start-up script, which is made from them alone so that any controller can arm it again."""
    script = boot_script(
        lifetime,
        user_in(items),
        "",
        ["sh", "-c", _CALL_API, "end", ending.method, ending.url] if ending else None,
        power_off=not (ending and ending.bills_while_off),
        commands=[items[name] for name in (_MOUNTS, _DRIVER) if name in items],
    )
    return {**items, "startup-script": script}


def with_key(items: Mapping[str, str], public_key: str) -> dict[str, str]:
    lines = items.get(SSH_KEYS, "").splitlines()
    line = key_line(user_in(items), public_key)
    return dict(items) if line in lines else {**items, SSH_KEYS: "\n".join([*lines, line])}


def key_line(user: str, public_key: str) -> str:
    return f"{user}:{public_key.strip()}"


def user_in(items: Mapping[str, str]) -> str:
    return items.get(_USER, DEFAULT_USER)


def uses_os_login(items: Mapping[str, str]) -> bool:
    return items.get(OS_LOGIN, "").lower() in ("true", "y", "yes", "1")


def as_compute(items: Mapping[str, str]) -> Json:
    return {"items": [{"key": key, "value": value} for key, value in items.items()]}


def from_compute(listed: Json | None) -> dict[str, str]:
    return {item["key"]: item.get("value", "") for item in (listed or {}).get("items", ())}
