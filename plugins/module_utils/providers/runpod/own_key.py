"""How a pod ends itself, with the key that RunPod gives to that pod alone.

RunPod's docs show only that this key stops its pod through runpodctl. Users report that REST v2 takes it too, and that
it is at times refused a deletion. So each way is tried, and a pod that may not delete itself stops.
"""

from __future__ import annotations

import shlex

from ..common.container import OwnKey

# The watchdog allows a minute for all of it.
_CURL = 'curl -fsS -m 10 --retry 2 --retry-max-time 8 -H "Authorization: Bearer $key"'
_TOOL = 'RUNPOD_API_KEY="$key" timeout 5 runpodctl'


def own_key(endpoint: str) -> OwnKey:
    url = shlex.quote(f"{endpoint}/v2/pods/") + '"$id"'
    # RunPod chooses the version of runpodctl, whose commands have two spellings that use different APIs.
    stop = (
        f"""{_CURL} -H "Content-Type: application/json" -d '{{"action": "stop"}}' -o /dev/null {url}/action"""
        f' || {_TOOL} pod stop "$id" || {_TOOL} stop pod "$id"'
    )
    delete = f'{_CURL} -X DELETE {url} || {_TOOL} pod delete "$id" || {_TOOL} remove pod "$id" || {stop}'
    return OwnKey("RUNPOD_POD_ID", "RUNPOD_API_KEY", stop, delete)
