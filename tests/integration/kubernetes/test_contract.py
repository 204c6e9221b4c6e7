"""The contract suite, with only the namespace role. Faults are put between the client and the server."""

import contextlib
import itertools
import json
import re
import threading

import pytest
import urllib3
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from kubernetes.client.rest import RESTClientObject, RESTResponse

from tests.contract.harness import Killed, SweepHarness
from tests.contract.suite import ApiContract, KillSweep
from tests.fakes.kubernetes.cluster import documented_roles
from tests.fakes.kubernetes.control_plane import until
from tests.integration.kubernetes.support import environment_of


class KubernetesHarness(SweepHarness):
    def __init__(self, kube, new_provider, environ, monkeypatch):
        self.kube, self._new_provider, self._environ = kube, new_provider, environ
        self._writes = []
        self._replies_to_lose = self._calls_to_refuse = 0
        self._page_size = self._cut = self._refusal = None
        self._lock = threading.Lock()
        send = RESTClientObject.request
        monkeypatch.setattr(RESTClientObject, "request", lambda *call, **options: self._relay(send, *call, **options))

    def _relay(self, send, client, method, url, **options):
        with self._lock:
            is_cut, is_sent = self._cut() if self._cut else (False, True)
            if self._calls_to_refuse:
                self._calls_to_refuse -= 1
                return RESTResponse(urllib3.HTTPResponse(b"Too many requests, please try again later.\n", status=429))
        if not is_sent:
            raise Killed
        creates_pod = method == "POST" and "/pods?" in url
        if creates_pod and self._refusal:
            return RESTResponse(urllib3.HTTPResponse(json.dumps(self._refusal).encode(), status=self._refusal["code"]))
        if method != "GET" and "dryRun" not in url:
            self._writes.append(f"{method} {url}")
        if self._page_size:
            url = re.sub(r"limit=\d+", f"limit={self._page_size}", url)
        reply = send(client, method, url, **options)
        if is_cut:
            raise Killed
        with self._lock:
            if creates_pod and "dryRun" not in url and self._replies_to_lose:
                self._replies_to_lose -= 1
                raise urllib3.exceptions.ProtocolError("Connection aborted.")
        return reply

    def provider(self):
        return self._new_provider(self._environ, provision_timeout=0)

    def offer(self):
        return Offer(Place("kubernetes", "test"), cpus=2, memory=2, price=0)

    def next_offer(self):
        self._environ = environment_of(
            self.kube.folder, self.kube.context("member"), self.kube.context("member", "next")
        )
        return Offer(Place("kubernetes", "next"), cpus=2, memory=2, price=0)

    @contextlib.contextmanager
    def refusing_creates(self, status, code):
        self._refusal = {"kind": "Status", "status": "Failure", "reason": code, "message": code, "code": status}
        try:
            yield
        finally:
            self._refusal = None

    def machine_ids(self):
        return [pod["metadata"]["name"] for pod in self.kube.pods()]

    def everything(self):
        return self.kube.left()

    def add_foreign_machine(self, name):
        return self.kube.add_pod(name)["metadata"]["name"]

    def write_calls(self):
        return self._writes

    def lose_next_create_reply(self):
        self._replies_to_lose = 1

    def limit_capacity(self, count):
        self.kube.remove_nodes()
        self.kube.add_node("small", cpus=64 if count is None else 2 * count)

    def limit_rate(self, times):
        self._calls_to_refuse = times

    def limit_page_size(self, size):
        self._page_size = size

    def hide_new_machines(self, seconds):
        """The API server's listings are consistent."""

    def fail_deletes(self, failing):
        rules = documented_roles()["Role"]["rules"]
        if failing:
            rules[0]["verbs"].remove("delete")
        self.kube.call("PATCH", self.kube.path("roles", "skylaunch"), {"rules": rules})
        action = {"verb": "delete", "resource": "pods", "namespace": "ml"}
        review = {"spec": {"user": "system:serviceaccount:ml:member", "resourceAttributes": action}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        until(lambda: self.kube.call("POST", path, review)["status"]["allowed"] != failing, "RBAC to follow")

    @contextlib.contextmanager
    def cut(self, call, after):
        numbers = itertools.count()

        def judge():
            number = next(numbers)
            return number >= call, number < call + after

        self._cut = judge
        try:
            yield
        finally:
            self._cut = None


@pytest.fixture
def harness(kube, new_provider, tmp_path, monkeypatch):
    harness = KubernetesHarness(kube, new_provider, environment_of(tmp_path, kube.context("member")), monkeypatch)
    yield harness
    harness.fail_deletes(False)


class TestKubernetes(ApiContract, KillSweep):
    pass
