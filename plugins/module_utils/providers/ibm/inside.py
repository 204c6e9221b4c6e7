"""Ends the instance that it runs on, with its trusted profile. It travels in user data and stands alone.

`python3 inside.py ORDERS`
"""

from __future__ import annotations

import json
import os
import sys
import urllib.request
from typing import Any

METADATA = "http://169.254.169.254"


def _send(opener: Any, method: str, url: str, headers: dict[str, str], body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json", **headers}, method=method)
    with opener.open(request, timeout=15) as reply:
        return json.loads(reply.read() or "null")


def end(orders: dict[str, Any]) -> None:
    def ask(method: str, path: str, body: object = None, **headers: str) -> Any:
        url = f"{orders['metadata']}{path}?version=2022-03-01"
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return _send(without_proxy, method, url, {"Metadata-Flavor": "ibm", **headers}, body)

    own = f"Bearer {ask('PUT', '/instance_identity/v1/token', {'expires_in': 300})['access_token']}"
    instance = f"/instances/{ask('GET', '/metadata/v1/instance', Authorization=own)['id']}"
    token = ask("POST", "/instance_identity/v1/iam_token", {}, Authorization=own)["access_token"]

    def call(method: str, path: str, body: object = None) -> None:
        url = f"{orders['url']}{path}?version={orders['version']}&generation=2"
        _send(urllib.request.build_opener(), method, url, {"Authorization": f"Bearer {token}"}, body)

    if orders["delete"] and not os.environ.get("KEEP_DISKS"):
        call("DELETE", instance)
        # Last, as it is the only way out to the API. If the instance goes first, `down` or `reap` releases it.
        call("DELETE", f"/floating_ips/{orders['address']}")
    else:
        call("POST", f"{instance}/actions", {"type": "stop"})


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        end(json.load(file))
