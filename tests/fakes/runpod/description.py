"""Checks a request against RunPod's own description of the operation, once `python -m tests.prepare` has fetched it."""

import json
from functools import cache

import jsonschema

from tests.prepare.runpod import OPERATIONS
from tests.support.needs import can_also_check

# RunPod's API reference gained pages after the package was published.
LATER_PARAMETERS = {"listPods": {"cursor"}}


@cache
def operations():
    if not can_also_check(OPERATIONS.exists(), "RunPod's API description (python -m tests.prepare)"):
        return None
    return {each["operationId"]: each for each in json.loads(OPERATIONS.read_text())}


def check_request(operation_id, request, parts):
    if operations() is None:
        return
    operation = operations()[operation_id]
    assert (request.method, request.path) == (operation["method"], operation["path"].format(**parts))
    assert operation["hasBody"] == (request.body is not None)
    parameters = {each["name"]: each for each in operation["params"] if each["location"] == "query"}
    given = {**parts, **({"body": request.body} if operation["hasBody"] else {})}
    for name in request.query.keys() - LATER_PARAMETERS.get(operation_id, set()):
        is_list = parameters[name].get("explode") is False
        given[name] = request.query[name].split(",") if is_list else request.query[name]
    jsonschema.Draft202012Validator(operation["inputSchema"]).validate(given)
