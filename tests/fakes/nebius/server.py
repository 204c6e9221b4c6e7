"""A gRPC server for whichever of Nebius's services a subclass answers, built from the SDK's descriptors."""

import json
import re
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import grpc

from tests.fakes.common.server import Refusal, Request

SERVICE_ERROR = "type.googleapis.com/nebius.common.v1.ServiceError"
LOST = {"code": grpc.StatusCode.UNAVAILABLE.value[0], "message": "Connection reset by peer"}


def refusal(code, message, **detail):
    """Its body is a google.rpc.Status."""
    details = [{"@type": SERVICE_ERROR, "service": "compute", **detail}] if detail else []
    return Refusal(code, {"code": grpc.StatusCode[code].value[0], "message": message, "details": details})


def registry():
    from nebius.api.nebius.compute.v1 import InstanceServiceClient

    return InstanceServiceClient.__registry__


def encode(type_name, body):
    """Fails on a field, a type or an enum's value that the descriptor lacks."""
    return registry().message_class(type_name).from_json(json.dumps(body)).SerializeToString()


def check_ids(descriptor, body):
    """Descriptors say which kind of resource an id must name, and which fields only the server may set."""
    for field in descriptor.fields:
        if field.name not in body:
            continue
        value, options = body[field.name], json.loads(field.GetOptions().to_json())
        assert "OUTPUT_ONLY" not in options.get("[nebius.field_behavior]", ()), field.name
        kinds = options.get("[nebius.nid]", {})
        if isinstance(value, str) and kinds.get("resource"):
            assert value.partition("-")[0] in kinds["resource"] or "*" in kinds["resource"], (field.name, value)
        if kinds.get("parentResource") and isinstance(value, dict):
            assert value["parent_id"].partition("-")[0] in kinds["parentResource"], (field.name, value)
        if field.message_type and field.name != "labels":
            for member in value if isinstance(value, list) else [value]:
                if isinstance(member, dict):
                    check_ids(field.message_type, member)


class GrpcFront(grpc.GenericRpcHandler):
    """Passes each call to `api.answer` as a POST to /Service/Method, such as /Instance/Create."""

    def __init__(self, api):
        self.api = api
        self._server = grpc.server(ThreadPoolExecutor(4), handlers=[self])
        self._lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def start(self):
        registry().load_all()  # takes seconds, which must not count against a call's deadline
        self._server.start()

    def stop(self):
        self._server.stop(None).wait()

    def service(self, details):
        return grpc.unary_unary_rpc_method_handler(lambda raw, context: self._serve(details.method, raw, context))

    def _serve(self, path, raw, context):
        try:
            with self._lock:
                status, reply = self._exchange(path, raw, dict(context.invocation_metadata()))
        except Exception:
            self.api.violations.append(f"{path}: {traceback.format_exc()}")
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, self.api.violations[-1][-400:])
        if status:
            context.set_trailing_metadata([("grpc-status-details-bin", reply)])
            context.abort(next(code for code in grpc.StatusCode if code.value[0] == status["code"]), status["message"])
        return reply

    def _exchange(self, path, raw, headers):
        service, name = path.strip("/").split("/")
        described = registry().service_descriptor(service)
        assert "deprecat" not in described.GetOptions().to_json().lower(), f"Nebius is retiring {service}"
        (method,) = [each for each in described.methods if each.name == name]
        message = registry().message_class(method.input_type.full_name).FromString(raw)
        body = json.loads(message.to_json(preserving_proto_field_name=True))
        check_ids(method.input_type, body)
        kind = re.fullmatch(r".*\.(\w+)Service", service)[1]
        answer = self.api.answer(Request("POST", f"/{kind}/{name}", {}, headers, body))
        if answer and answer[0] == 200:
            return None, encode(method.output_type.full_name, answer[1])
        status = {"code": grpc.StatusCode.INVALID_ARGUMENT.value[0], **answer[1]} if answer else LOST
        return status, encode("google.rpc.Status", status)
