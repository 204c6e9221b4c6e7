"""A Kubernetes test cluster: the real control plane, stand-in nodes, and users with the manual's roles."""

import re
import shutil
import tempfile
import threading
from pathlib import Path

import yaml

from tests.fakes.kubernetes.control_plane import ControlPlane, until
from tests.fakes.kubernetes.stand_in import StandIn
from tests.prepare.kubernetes import HOME
from tests.support.needs import need, need_programs
from tests.support.paths import REPOSITORY

RBAC = "/apis/rbac.authorization.k8s.io/v1"
KINDS = {
    "pods": "/api/v1",
    "services": "/api/v1",
    "serviceaccounts": "/api/v1",
    "persistentvolumeclaims": "/api/v1",
    "resourcequotas": "/api/v1",
    "secrets": "/api/v1",
    "configmaps": "/api/v1",
    "ingresses": "/apis/networking.k8s.io/v1",
    "roles": RBAC,
    "rolebindings": RBAC,
}
# "member" holds the manual's namespace role; "viewer" holds its cluster role too.
USERS = ("member", "viewer")
BALANCER_ADDRESS = "192.0.2.10"  # reserved for documentation: nothing answers there


def need_kubernetes():
    need_programs("setpriv")
    need((HOME / "ready").exists(), "Kubernetes' programs: python -m tests.prepare kubernetes")


def documented_roles():
    manual = (REPOSITORY / "docs/providers/kubernetes.md").read_text()
    blocks = re.findall(r"```yaml\n(apiVersion: rbac.*?)```", manual, re.DOTALL)
    return {role["kind"]: role for role in map(yaml.safe_load, blocks)}


def write_kubeconfig(path, *configs):
    """Joins what `KubeCluster.context` returns. The first is the current context."""
    lists = {key: [item for config in configs for item in config[key]] for key in ("clusters", "users", "contexts")}
    Path(path).write_text(yaml.safe_dump({**configs[0], **lists}))
    return str(path)


class KubeCluster:
    """With a test bed each pod that has a command is a machine. Without one, pods only claim to run."""

    def __init__(self, bed=None, name="test", namespace="ml", collect_garbage=True):
        self.bed, self.name, self.namespace = bed, name, namespace
        self._collect_garbage = collect_garbage
        self.assigns_addresses = threading.Event()  # clear it to keep load balancers and ingresses waiting
        self.assigns_addresses.set()
        self.nodes = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="kube-"))
        self.plane = ControlPlane(self.folder, self.bed.gateway_ip if self.bed else "127.0.0.1")
        self.call, self.url = self.plane.call, self.plane.url
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        if self.nodes:
            self.nodes.close()
        self.plane.stop()
        shutil.rmtree(self.folder)

    def _start(self):
        self.plane.start()
        self.plane.start_controllers()
        self.plane.collect_garbage(self._collect_garbage)
        self.nodes = StandIn(self.plane, self.bed)
        self._fixtures = set()
        self.add_namespace(self.namespace)
        role = documented_roles()["ClusterRole"]
        self.call("POST", f"{RBAC}/clusterroles", role)
        self.call("POST", f"{RBAC}/clusterrolebindings", self._binding(role, ["viewer"]))
        self.add_node("node-1")
        for kind in ("services", "ingresses"):
            threading.Thread(target=self._assign_addresses, args=[kind], daemon=True).start()
        self.environment = {"KUBECONFIG": write_kubeconfig(self.folder / "kubeconfig", self.context())}

    def add_namespace(self, name, usable=True):
        """With `usable`, both users hold the manual's namespace role in it."""
        before = set(self._all_objects())
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}}, allow=(409,))
        for user in USERS if name == self.namespace else ():
            self.call("POST", self.path("serviceaccounts"), {"metadata": {"name": user}})
        if usable:
            role = documented_roles()["Role"]
            self.call("POST", self.path("roles", namespace=name), role, allow=(409,))
            self.call("POST", self.path("rolebindings", namespace=name), self._binding(role, USERS), allow=(409,))
        until(lambda: self.get("serviceaccounts", "default", name), "the controller manager")
        self._fixtures |= set(self._all_objects()) - before

    def publish_authority(self):
        """A real kubelet mounts this beside a pod's token. The controller that makes it does not run here."""
        data = {"ca.crt": self.plane.authority.certificate.read_text()}
        self.call("POST", self.path("configmaps"), {"metadata": {"name": "kube-root-ca.crt"}, "data": data})
        self._fixtures.add(f"configmaps/{self.namespace}/kube-root-ca.crt")

    def add_node(self, name, cpus=64, memory="256Gi", gpus=0, labels=None, resource="nvidia.com/gpu", **spec):
        """`spec` is the node's own: taints, unschedulable."""
        room = {"cpu": str(cpus), "memory": memory, "pods": "110", "ephemeral-storage": "1Ti"}
        status = {
            "capacity": {**room, **({resource: str(gpus)} if gpus else {})},
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.nodes.exec.port}},
        }
        self.call(
            "POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": labels}, "spec": spec, "status": status}
        )

    def remove_nodes(self):
        self.call("DELETE", "/api/v1/nodes")

    def add_pod(self, name, node=None, namespace=None, gpus=0, cpus=0, labels=None, **spec):
        """Someone else's pod. It reserves resources, and is no machine."""
        resources = {"requests": {"cpu": str(cpus)}, "limits": {"nvidia.com/gpu": str(gpus)}}
        spec = {
            "nodeName": node,
            "containers": [{"name": "main", "image": "debian:12", "resources": resources}],
            **spec,
        }
        pod = {"metadata": {"name": name, "labels": labels}, "spec": spec}
        return self.call("POST", self.path("pods", namespace=namespace), pod)

    def token(self, user="viewer"):
        request = {"spec": {"expirationSeconds": 86400}}
        return self.call("POST", f"{self.path('serviceaccounts', user)}/token", request)["status"]["token"]

    def context(self, user="viewer", name=None, namespace=None):
        return self.plane.kubeconfig(name or self.name, {"token": self.token(user)}, namespace or self.namespace)

    def awx_environment(self, user="member"):
        """What AWX's "OpenShift or Kubernetes API Bearer Token" credential sets."""
        return {
            "K8S_AUTH_HOST": self.url,
            "K8S_AUTH_API_KEY": self.token(user),
            "K8S_AUTH_VERIFY_SSL": "True",
            "K8S_AUTH_SSL_CA_CERT": str(self.plane.authority.certificate),
        }

    def path(self, kind, name=None, namespace=None):
        return f"{KINDS[kind]}/namespaces/{namespace or self.namespace}/{kind}" + (f"/{name}" if name else "")

    def get(self, kind, name, namespace=None):
        return self.call("GET", self.path(kind, name, namespace), allow=(404,))

    def pods(self):
        """Of all namespaces."""
        return self.call("GET", "/api/v1/pods")["items"]

    def machine(self, pod, namespace=None):
        return self.nodes.sandbox(namespace or self.namespace, pod).machine

    def kill_for_memory(self, pod, namespace=None):
        self.nodes.end(self.nodes.sandbox(namespace or self.namespace, pod), "OOMKilled")

    def evict(self, pod, namespace=None):
        """As a kubelet does under pressure."""
        sandbox = self.nodes.sandbox(namespace or self.namespace, pod)
        self.nodes.end(sandbox, reason="Evicted", message="The node was low on resource: ephemeral-storage.")

    def consolidate(self):
        """Evicts the pods that Karpenter's `IsEvictable` admits."""
        for metadata in [pod["metadata"] for pod in self.pods()]:
            if metadata.get("annotations", {}).get("karpenter.sh/do-not-disrupt") != "true":
                eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": metadata["name"]}}
                self.call("POST", f"{self.path('pods', metadata['name'], metadata['namespace'])}/eviction", eviction)

    def drop_streams(self):
        return self.nodes.exec.drop_connections()

    def versions(self):
        """Each object that tests or the product made, with a number that every write to it changes."""
        assert not self.nodes.errors, self.nodes.errors[0]
        return {name: version for name, version in self._all_objects().items() if name not in self._fixtures}

    def left(self):
        """Empty when nothing of any cluster is left."""
        return sorted(self.versions())

    def reset(self):
        """Back to one plain node and nothing else."""
        self.nodes.dead_nodes.clear()
        self.assigns_addresses.set()
        for name in self.left():
            kind, namespace, name = name.split("/")
            self.call("DELETE", self.path(kind, name, namespace), {"gracePeriodSeconds": 0}, allow=(404,))
        until(lambda: not self.left(), "the objects to go")
        self.remove_nodes()
        self.add_node("node-1")

    def _all_objects(self):
        found = {}
        for kind, prefix in KINDS.items():
            for item in self.call("GET", f"{prefix}/{kind}?fieldSelector=metadata.namespace!=kube-system")["items"]:
                name = "{}/{namespace}/{name}".format(kind, **item["metadata"])
                if not re.fullmatch(r".*/kube-(public|node-lease)/.*|.*/default/(default|kubernetes)", name):
                    found[name] = item["metadata"]["resourceVersion"]
        return found

    def _binding(self, role, users):
        return {
            "metadata": {"name": role["metadata"]["name"]},
            "roleRef": {"kind": role["kind"], "name": role["metadata"]["name"]},
            "subjects": [{"kind": "ServiceAccount", "name": user, "namespace": self.namespace} for user in users],
        }

    def _assign_addresses(self, kind):
        for event in self.plane.watch(f"{KINDS[kind]}/{kind}"):
            item = event["object"]
            is_waiting = event["type"] == "ADDED" and item["spec"].get("type", "LoadBalancer") == "LoadBalancer"
            if is_waiting and self.assigns_addresses.wait():
                path = self.path(kind, item["metadata"]["name"], item["metadata"]["namespace"])
                status = {"status": {"loadBalancer": {"ingress": [{"ip": BALANCER_ADDRESS}]}}}
                self.call("PATCH", f"{path}/status", status, allow=(404,))
