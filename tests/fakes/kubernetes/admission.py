"""What managed clusters and add-ons do to a new pod, as webhooks that the real API server calls."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kubernetes.utils import parse_quantity

from tests.fakes.kubernetes.control_plane import encoded, until

HOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
QUEUE_GATE = {"name": "kueue.x-k8s.io/admission"}


class RefusedError(Exception):
    pass


def autopilot(pod):
    """GKE's "Resource requests in Autopilot": 1 GiB of storage by default, as a limit, and at most 10 without GPUs."""
    resources = pod["spec"]["containers"][0]["resources"]
    storage = resources["requests"].get("ephemeral-storage", "1Gi")
    if parse_quantity(storage) > parse_quantity("10Gi") and "nvidia.com/gpu" not in resources["requests"]:
        raise RefusedError("Total ephemeral-storage requested is higher than the Autopilot maximum of '10Gi'.")
    for bound in "requests", "limits":
        resources.setdefault(bound, {})["ephemeral-storage"] = storage
    pod["metadata"].setdefault("annotations", {})["autopilot.gke.io/resource-adjustment"] = "{}"


def kueue(pod):
    if "kueue.x-k8s.io/queue-name" in pod["metadata"].get("labels", {}):
        pod["spec"]["schedulingGates"] = [QUEUE_GATE]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request, self.server.was_called = review.pop("request"), True
        try:
            self.server.change(pod := request["object"])
            patch = [{"op": "replace", "path": f"/{part}", "value": pod[part]} for part in ("metadata", "spec")]
            verdict = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode())}
        except RefusedError as error:
            verdict = {"allowed": False, "status": {"message": str(error)}}
        body = json.dumps({**review, "response": {"uid": request["uid"], **verdict}}, default=bytes.decode).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def webhook(kube, change):
    """`change` alters each new pod in place, or raises `RefusedError`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*kube.plane.authority.issue("webhook"))
    server.socket, server.change = tls.wrap_socket(server.socket, server_side=True), change
    threading.Thread(target=server.serve_forever, daemon=True).start()
    client = {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": encoded(kube.plane.authority.certificate)}
    hook = {"name": "pods.example.com", "clientConfig": client, "sideEffects": "None", "timeoutSeconds": 30}
    hook["admissionReviewVersions"] = ["v1"]
    hook["rules"] = [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}]

    def is_in_force():
        server.was_called = False
        container = {"name": "main", "image": "debian:12", "resources": {"requests": {"cpu": "1"}}}
        pod = {"metadata": {"name": "trial"}, "spec": {"containers": [container]}}
        kube.call("POST", f"{kube.path('pods')}?dryRun=All", pod)
        return server.was_called

    kube.call("POST", HOOKS, {"metadata": {"name": "pods"}, "webhooks": [hook]})
    try:
        until(is_in_force, "the webhook")
        yield
    finally:
        kube.call("DELETE", f"{HOOKS}/pods")
        until(lambda: not is_in_force(), "the webhook to go")
        server.shutdown()
        server.server_close()
