"""Does the kubelet's part for every node of a test cluster: a test machine for each bound pod.

It runs the first container only, mounts only claims, each as a folder, and enforces no limits.
"""

import datetime
import itertools
import subprocess
import threading
import time
import traceback
from dataclasses import dataclass

from tests.fakes.kubernetes.claims import mount_claims
from tests.fakes.kubernetes.exec_server import ExecServer
from tests.testbed import gpus

# The registry: each image's test-bed root. Any other can't be pulled.
IMAGES = {
    "debian:12": "bare",
    "debian:bookworm": "bare",
    "debian:bookworm-slim": "bare",
    "ubuntu:24.04": "prepared",
    "nvidia/cuda:12.8.1-runtime-ubuntu24.04": "prepared",
}
TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"


def now():
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def short_name(image):
    return image.removeprefix("docker.io/").removeprefix("library/")


def path_of(pod):
    return "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])


@dataclass
class Sandbox:
    pod: dict
    machine: object = None
    user: str = "root"
    has_ended: bool = False
    is_doomed: bool = False
    deadline: int | None = None


class StandIn:
    def __init__(self, plane, bed):
        self.plane, self.bed = plane, bed
        self.images = dict(IMAGES)
        self.dead_nodes = set()  # their pods are neither started nor confirmed as deleted
        self.refuses_short_names = False  # as CRI-O does from 1.34
        self.errors = []
        self.exec = ExecServer(plane.authority, self._popen)
        self._sandboxes = {}  # by uid
        self._addresses = itertools.count(1)
        self._lock = threading.RLock()
        self._timers = []
        self._closed = False
        threading.Thread(target=self._watch, daemon=True).start()

    def sandbox(self, namespace, name):
        for sandbox in reversed(list(self._sandboxes.values())):
            if (sandbox.pod["metadata"]["namespace"], sandbox.pod["metadata"]["name"]) == (namespace, name):
                return sandbox
        raise LookupError(name)

    def end(self, sandbox, container_reason="Error", code=137, **pod_status):
        """Ends a pod's containers and reports it as a kubelet does. The object stays."""
        with self._lock:
            if sandbox.has_ended or self._closed:
                return
            self._release(sandbox)
            ended = {"terminated": {"exitCode": code, "reason": container_reason, "finishedAt": now()}}
            self._report(sandbox.pod, ended, phase="Failed" if code else "Succeeded", **pod_status)

    def close(self):
        with self._lock:
            self._closed = True
            for timer in self._timers:
                timer.cancel()
            for sandbox in self._sandboxes.values():
                self._release(sandbox)
        self.exec.close()

    def _watch(self):
        for event in self.plane.watch("/api/v1/pods"):
            with self._lock:
                if self._closed:
                    return
                try:
                    self._sync(event["object"], gone=event["type"] == "DELETED")
                except Exception:
                    self.errors.append(traceback.format_exc())

    def _sync(self, pod, gone):
        metadata, node = pod["metadata"], pod.get("spec", {}).get("nodeName")
        if gone and metadata["uid"] in self._sandboxes:
            self._release(self._sandboxes.pop(metadata["uid"]))
        if gone or not node or node in self.dead_nodes:
            return
        is_new = metadata["uid"] not in self._sandboxes
        sandbox = self._sandboxes.setdefault(metadata["uid"], Sandbox(pod))
        if metadata.get("deletionTimestamp"):
            if not sandbox.is_doomed:
                sandbox.is_doomed = True
                # Process 1 of a container ignores TERM unless it has a handler, so it lives through its grace period.
                self._later(metadata["deletionGracePeriodSeconds"] if sandbox.machine else 0, self._confirm, sandbox)
            return
        if is_new and pod["status"]["phase"] == "Pending":
            self._start(sandbox)
        if (deadline := pod["spec"].get("activeDeadlineSeconds")) and deadline != sandbox.deadline:
            sandbox.deadline = deadline
            started = datetime.datetime.fromisoformat(pod["status"].get("startTime") or now())
            left = deadline - (datetime.datetime.now(datetime.UTC) - started).total_seconds()
            message = "Pod was active on the node longer than the specified deadline"
            self._later(left, self.end, sandbox, reason="DeadlineExceeded", message=message)

    def _start(self, sandbox):
        pod = sandbox.pod
        container = pod["spec"]["containers"][0]
        if complaint := self._unmountable(pod):
            self._report(pod, {"waiting": {"reason": "ContainerCreating"}}, phase="Pending")
            self._warn(pod, "FailedMount", complaint)
            return
        if obstacle := self._obstacle(pod, container):
            self._report(pod, {"waiting": dict(zip(("reason", "message"), obstacle, strict=True))}, phase="Pending")
            return
        if self.bed and container.get("command"):
            address = self._boot(sandbox, container)
        else:
            address = "10.244.{}.{}".format(*divmod(next(self._addresses), 250))
        self._report(pod, {"running": {"startedAt": now()}}, phase="Running", podIP=address, podIPs=[{"ip": address}])

    def _unmountable(self, pod):
        for volume in pod["spec"].get("volumes", ()):
            name = volume.get("secret", {}).get("secretName")
            path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/secrets/{name}"
            if name and not volume["secret"].get("optional") and not self.plane.call("GET", path, allow=(404,)):
                return f'MountVolume.SetUp failed for volume "{volume["name"]}" : secret "{name}" not found'
        return None

    def _warn(self, pod, reason, message):
        about = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
        event = {
            "metadata": {"name": f"{about['name']}.{time.time_ns():x}"},
            "involvedObject": {"kind": "Pod", **about},
        }
        event |= {"type": "Warning", "reason": reason, "message": message, "lastTimestamp": now()}
        self.plane.call("POST", f"/api/v1/namespaces/{about['namespace']}/events", event)

    def _obstacle(self, pod, container):
        image, security = container["image"], pod["spec"].get("securityContext", {})
        if self.refuses_short_names and not image.startswith("docker.io/"):
            return "ImageInspectError", f"short name mode is enforcing, but image name {image} returns ambiguous list"
        if short_name(image) not in self.images:
            return "ErrImagePull", f'failed to pull and unpack image "{image}": not found'
        if security.get("runAsNonRoot") and not {**security, **container.get("securityContext", {})}.get("runAsUser"):
            return "CreateContainerConfigError", "container has runAsNonRoot and image will run as root"
        return None

    def _boot(self, sandbox, container):
        pod = sandbox.pod
        environment = {"KUBERNETES_SERVICE_HOST": self.plane.address, "KUBERNETES_SERVICE_PORT": str(self.plane.port)}
        environment |= {entry["name"]: entry.get("value", "") for entry in container.get("env", ())}
        security = {**pod["spec"].get("securityContext", {}), **container.get("securityContext", {})}
        sandbox.user = "app" if security.get("runAsUser") else "root"
        image = self.images[short_name(container["image"])]
        options = {"user": sandbox.user, "sudo": False, "sshd": False, "environment": environment}
        machine = self.bed.add(pod["metadata"]["name"], image, **options, **self._gpus(pod, container))
        mount_claims(self.plane, self.bed, pod, machine)
        machine.start()
        sandbox.machine = machine
        machine.path("/etc/hosts").write_text(f"127.0.0.1 localhost\n{machine.ip} {machine.name}\n")
        if any(mount["mountPath"] == TOKEN_FOLDER for mount in container.get("volumeMounts", ())):
            self._mount_token(pod, machine)
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)

        def run_main_process():
            try:
                code = machine.popen([*container["command"], *container.get("args", ())], sandbox.user, **quiet).wait()
            except (RuntimeError, AttributeError):  # the machine is gone already
                code = 137
            self.end(sandbox, "Error" if code else "Completed", code if code >= 0 else 128 - code)

        threading.Thread(target=run_main_process, daemon=True).start()
        return machine.ip

    def _gpus(self, pod, container):
        """GKE mounts its driver beside the search paths. Where there is a runtime class, only that lends one."""
        count = int(container.get("resources", {}).get("limits", {}).get("nvidia.com/gpu", 0))
        if not count:
            return {}
        node = self.plane.call("GET", f"/api/v1/nodes/{pod['spec']['nodeName']}")
        if "cloud.google.com/gke-accelerator" in node["metadata"].get("labels", {}):
            return {"gpus": count, "driver": gpus.MOUNTED_BY_GKE}
        needs_class = self.plane.call("GET", "/apis/node.k8s.io/v1/runtimeclasses/nvidia", allow=(404,))
        has_driver = not needs_class or pod["spec"].get("runtimeClassName") == "nvidia"
        return {"gpus": count, "driver": gpus.INSTALLED if has_driver else None}

    def _mount_token(self, pod, machine):
        namespace = pod["metadata"]["namespace"]
        holder = {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
        account = f"/api/v1/namespaces/{namespace}/serviceaccounts/{pod['spec']['serviceAccountName']}"
        request = {"spec": {"boundObjectRef": holder, "expirationSeconds": 86400}}
        if granted := self.plane.call("POST", f"{account}/token", request, allow=(404, 409)):
            folder = machine.path(TOKEN_FOLDER.removeprefix("/var"))
            folder.mkdir(parents=True)
            (folder / "token").write_text(granted["status"]["token"])
            (folder / "namespace").write_text(namespace)
            (folder / "ca.crt").write_bytes(self.plane.authority.certificate.read_bytes())

    def _report(self, pod, state, **status):
        container, is_ready = pod["spec"]["containers"][0], "running" in state
        about = {"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0}
        status["containerStatuses"] = [{**about, "ready": is_ready, "state": state}]
        status["conditions"] = [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": str(is_ready)}]
        if "terminated" not in state:
            status["startTime"] = now()
        changes = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        self.plane.call("PATCH", f"{path_of(pod)}/status", changes, allow=(404, 409, 422))

    def _confirm(self, sandbox):
        with self._lock:
            if not self._closed:
                self._release(sandbox)
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": sandbox.pod["metadata"]["uid"]}}
                self.plane.call("DELETE", path_of(sandbox.pod), options, allow=(404, 409))

    def _release(self, sandbox):
        sandbox.has_ended = True
        if sandbox.machine:
            sandbox.machine.destroy()

    def _later(self, seconds, action, *arguments, **options):
        if seconds <= 0:
            action(*arguments, **options)
            return
        self._timers.append(timer := threading.Timer(seconds, action, arguments, options))
        timer.daemon = True
        timer.start()

    def _popen(self, namespace, name, command, **pipes):
        sandbox = self.sandbox(namespace, name)
        if sandbox.has_ended or not (sandbox.machine and sandbox.machine.running):
            raise LookupError(name)
        return sandbox.machine.popen(command, sandbox.user, cwd="/", **pipes)
