"""Ends the machine that it runs on, through its provider's API. It travels in user data and stands alone.

`python3 end_self.py ORDERS`, where the file holds the JSON that `ending.Orders` writes.
"""

from __future__ import annotations

import json
import os
import sys
import urllib.request
from typing import Any


def send(method: str, url: str, headers: dict[str, str], body: str | None = None) -> bytes:
    headers = {"Content-Type": "application/json", "User-Agent": "skylaunch", **headers}
    request = urllib.request.Request(url, body.encode() if body else None, headers, method=method)
    with urllib.request.build_opener().open(request, timeout=25) as reply:
        return reply.read()


def end(orders: dict[str, Any]) -> None:
    url, body, search = orders["url"], orders["body"] and json.dumps(orders["body"]), orders["search"]
    if os.environ.get("KEEP_DISKS"):
        url = orders["stop_url"] or url
    if search:
        listed = json.loads(send("GET", search["url"], orders["headers"]))[search["items"]]
        (own,) = [item[search["id"]] for item in listed if search["mark"] in json.dumps(item)]
        url, body = url.replace("{id}", own), body and body.replace("{id}", own)
    send(orders["method"], url, orders["headers"], body)


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        end(json.load(file))
