"""AWS's wire formats, read by botocore's service models, and the way through to moto."""

import importlib
import json
import os
import re
from functools import cache
from urllib.parse import urlencode
from xml.sax.saxutils import escape

import botocore.parsers
import botocore.serialize
import botocore.session
from moto.core.request import Request
from moto.core.serialize import get_serializer_class
from moto.core.utils import get_service_model

# moto's own images take long to load, and none is a current Ubuntu.
os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"

SESSION = botocore.session.Session()
_MOTO = {"ec2": "EC2Response", "iam": "IamResponse"}
# All other codes are sent with status 400.
_STATUS = {
    "AuthFailure": 401,
    **dict.fromkeys(["UnauthorizedOperation", "AccessDenied", "InvalidClientTokenId", "ExpiredToken"], 403),
    "NoSuchEntity": 404,
    **dict.fromkeys(["EntityAlreadyExists", "DeleteConflict", "LimitExceeded"], 409),
    "DryRunOperation": 412,
    **dict.fromkeys(["InternalError", "InsufficientInstanceCapacity"], 500),
    **dict.fromkeys(["RequestLimitExceeded", "Unavailable", "ServiceUnavailable"], 503),
}


class Refusal(Exception):
    def __init__(self, code, message=""):
        super().__init__(code, message)
        self.code, self.message, self.status = code, message or code, _STATUS.get(code, 400)


@cache
def model(service):
    return SESSION.get_service_model({"servicequotas": "service-quotas"}.get(service, service))


def decode(service, request):
    """The operation's name and parameters. Refuses what the service model does not allow."""
    if target := request.headers.get("X-Amz-Target"):
        name, params = target.split(".")[-1], json.loads(request.get_data() or "{}")
        shape = model(service).operation_model(name).input_shape
    else:
        form = request.form.to_dict()
        name = form.pop("Action")
        form.pop("Version")
        shape = model(service).operation_model(name).input_shape
        tree = {}
        for path, value in form.items():
            *parents, leaf = path.split(".")
            node = tree
            for part in parents:
                node = node.setdefault(part, {})
            node[leaf] = value
        params = _from_query(shape, tree, service == "ec2") if shape else {}
    if shape:
        _check(shape, params, name)
    return name, params


def _from_query(shape, node, ec2):
    if shape.type_name == "structure":
        names = {_query_name(name, member, ec2): name for name, member in shape.members.items()}
        if unknown := set(node) - set(names):
            raise Refusal("UnknownParameter", f"The parameter {min(unknown)} is not recognized")
        return {names[key]: _from_query(shape.members[names[key]], value, ec2) for key, value in node.items()}
    if shape.type_name == "list":
        items = node.get("member", node) if node else {}
        return [_from_query(shape.member, items[index], ec2) for index in sorted(items, key=int)]
    return {"integer": int, "long": int, "boolean": "true".__eq__}.get(shape.type_name, str)(node)


def _query_name(name, member, ec2):
    given = member.serialization.get("name", name)
    return member.serialization.get("queryName", given[0].upper() + given[1:]) if ec2 else given


def _check(shape, value, where):
    limits = shape.metadata
    if shape.type_name == "structure":
        if odd := (set(shape.required_members) - set(value)) | (set(value) - set(shape.members)):
            raise Refusal("MissingParameter", f"{where}: {min(odd)} is missing or unknown")
        for name, item in value.items():
            _check(shape.members[name], item, f"{where}.{name}")
        return
    if shape.type_name == "list":
        for item in value:
            _check(shape.member, item, where)
    size = len(value) if isinstance(value, (str, list)) else value
    valid = limits.get("min", size) <= size <= limits.get("max", size)
    valid &= value in limits.get("enum", [value])
    # Python can't read Unicode classes.
    if isinstance(value, str) and "\\p{" not in limits.get("pattern", "\\p{"):
        valid &= bool(re.fullmatch(limits["pattern"], value))
    if not valid:
        raise Refusal("InvalidParameterValue", f"Value ({value}) for parameter {where} is invalid")


def encode(service, name, result):
    """Status, headers and body."""
    protocol = model(service).protocol
    if protocol == "json":
        return 200, {"Content-Type": "application/x-amz-json-1.1"}, json.dumps(result)
    operation = get_service_model(service).operation_model(name)
    reply = get_serializer_class(service, protocol)(operation_model=operation).serialize(result)
    return 200, {"Content-Type": "text/xml"}, reply["body"]


def encode_refusal(service, refusal):
    if service in ("ssm", "ec2-instance-connect", "servicequotas"):
        body = json.dumps({"__type": refusal.code, "message": refusal.message})
        return refusal.status, {"Content-Type": "application/x-amz-json-1.1"}, body
    error = f"<Error><Code>{refusal.code}</Code><Message>{escape(refusal.message)}</Message></Error>"
    wrapped = {"ec2": f"<Response><Errors>{error}</Errors><RequestID>1</RequestID></Response>", "s3": error}
    return refusal.status, {"Content-Type": "text/xml"}, wrapped.get(service, f"<ErrorResponse>{error}</ErrorResponse>")


def ask_moto(account, region, action, params):
    service, name = action.split(":")
    operation = model(service).operation_model(name)
    sent = botocore.serialize.create_serializer(model(service).protocol).serialize_to_request(params, operation)
    host = f"ec2.{region}.amazonaws.com" if service == "ec2" else "iam.amazonaws.com"
    headers = {**sent["headers"], "x-moto-account-id": account}
    request = Request.from_primitives("POST", f"https://{host}/", headers, urlencode(sent["body"]))
    responder = getattr(importlib.import_module(f"moto.{service}.responses"), _MOTO[service])
    status, headers, body = responder.dispatch(request, request.url, request.headers)
    reply = {"status_code": status, "headers": headers, "body": body.encode() if isinstance(body, str) else body}
    result = botocore.parsers.create_parser(model(service).protocol).parse(reply, operation.output_shape)
    if status >= 300:
        raise Refusal(result["Error"]["Code"], result["Error"]["Message"])
    del result["ResponseMetadata"]
    return result
