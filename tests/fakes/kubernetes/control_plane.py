"""A real etcd, API server (with RBAC), scheduler and controller manager, and an administrator's client for them."""

import base64
import json
import os
import socket
import subprocess
import time
from pathlib import Path

import urllib3

from tests.fakes.kubernetes.pki import Authority
from tests.prepare.kubernetes import BIN

CONTROLLERS = (
    "serviceaccount-controller,resourcequota-controller,persistentvolume-binder-controller,"
    "persistentvolumeclaim-protection-controller,persistentvolume-protection-controller"
)


class ApiError(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


def free_ports(count):
    holders = [socket.create_server(("", 0)) for _ in range(count)]
    ports = [holder.getsockname()[1] for holder in holders]
    for holder in holders:
        holder.close()
    return ports


def until(condition, what, timeout=180, pause=0.05):
    deadline = time.monotonic() + timeout
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return answer


def encoded(path):
    return base64.b64encode(Path(path).read_bytes()).decode()


class ControlPlane:
    """Start it from a thread that lives on: its programs end with that thread, however it ends."""

    def __init__(self, folder, address="127.0.0.1"):
        self.folder, self.address = folder, address
        self.authority = Authority(folder)
        self.admin = self.authority.issue("admin", "system:masters")
        self.port, self._etcd_port, self._peer_port = free_ports(3)
        self.url = f"https://{address}:{self.port}"
        self._processes = {}
        self._http = urllib3.PoolManager(
            maxsize=32, ca_certs=str(self.authority.certificate), cert_file=self.admin[0], key_file=self.admin[1]
        )

    def start(self):
        etcd, peer = f"http://127.0.0.1:{self._etcd_port}", f"http://127.0.0.1:{self._peer_port}"
        self._run(
            "etcd", "etcd", data_dir=self.folder / "etcd", listen_client_urls=etcd, advertise_client_urls=etcd,
            listen_peer_urls=peer, initial_advertise_peer_urls=peer, initial_cluster=f"default={peer}",
            unsafe_no_fsync="true", logger="zap", log_level="error",
        )  # fmt: skip
        certificate, key = self.authority.issue("server", addresses=(self.address,))
        self._run(
            "api", "kube-apiserver", etcd_servers=etcd, bind_address=self.address, advertise_address=self.address,
            secure_port=self.port, tls_cert_file=certificate, tls_private_key_file=key,
            client_ca_file=self.authority.certificate, authorization_mode="RBAC",
            service_account_key_file=key, service_account_signing_key_file=key, service_account_issuer=self.url,
            service_cluster_ip_range="10.96.0.0/16", endpoint_reconciler_type="none",
            kubelet_preferred_address_types="InternalIP", kubelet_certificate_authority=self.authority.certificate,
            kubelet_client_certificate=self.admin[0], kubelet_client_key=self.admin[1],
            # Only the node controller would take the taint off again.
            disable_admission_plugins="TaintNodesByCondition", profiling="false",
        )  # fmt: skip
        until(self._is_ready, "the API server")
        user = {"client-certificate-data": encoded(self.admin[0]), "client-key-data": encoded(self.admin[1])}
        (self.folder / "admin.kubeconfig").write_text(json.dumps(self.kubeconfig("admin", user, "default")))

    def start_controllers(self):
        self._run_client("scheduler", "kube-scheduler")
        self._run_client("controllers", "kube-controller-manager", controllers=CONTROLLERS)

    def collect_garbage(self, wanted):
        if wanted and "collector" not in self._processes:
            self._run_client("collector", "kube-controller-manager", controllers="garbage-collector-controller")
        elif not wanted:
            self._end("collector")

    def stop(self):
        for name in reversed(list(self._processes)):
            self._end(name)
        self._http.clear()

    def kubeconfig(self, name, user, namespace):
        cluster = {"server": self.url, "certificate-authority-data": encoded(self.authority.certificate)}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        }

    def call(self, method, path, body=None, allow=()):
        """As the administrator. A status in `allow` gives None."""
        headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
        reply = self._http.request(method, self.url + path, body=body and json.dumps(body), headers=headers)
        if reply.status in allow:
            return None
        if reply.status >= 300:
            raise ApiError(reply.status, reply.data.decode())
        return reply.json()

    def watch(self, path):
        """Events, starting with one for each object that exists, until the server ends."""
        try:
            while True:
                reply = self._http.request("GET", f"{self.url}{path}?watch=true", preload_content=False, retries=False)
                rest = b""
                for chunk in reply.stream():
                    *lines, rest = (rest + chunk).split(b"\n")
                    yield from map(json.loads, lines)
        except urllib3.exceptions.HTTPError:
            return

    def _is_ready(self):
        for name, process in self._processes.items():
            assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-3000:]
        try:
            return self._http.request("GET", f"{self.url}/readyz", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            time.sleep(0.1)
            return False

    def _run_client(self, name, program, **options):
        kubeconfig = self.folder / "admin.kubeconfig"
        limits = {"kube_api_qps": 500, "kube_api_burst": 500}
        self._run(name, program, kubeconfig=kubeconfig, leader_elect="false", secure_port=0, **limits, **options)

    def _run(self, name, program, **options):
        flags = [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
        with (self.folder / f"{name}.log").open("w") as log:
            self._processes[name] = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", BIN / program, *flags],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
                env={"PATH": os.environ["PATH"], "GOGC": "300"},
            )  # fmt: skip

    def _end(self, name):
        if process := self._processes.pop(name, None):
            process.kill()
            process.wait()
