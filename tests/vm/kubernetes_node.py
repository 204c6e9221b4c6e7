"""Joins a virtual machine to a test cluster, with a real kubelet and containerd. Neither ever runs on the host."""

import contextlib
import io
import json
import tarfile

from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.kubernetes.manifests import CPU_IMAGE

from tests.fakes.kubernetes.control_plane import until
from tests.prepare import kubelet
from tests.prepare.kubernetes import BIN
from tests.support.containers import Folder, Registry
from tests.testbed import store
from tests.vm.steps import STEP_SECONDS

NAME = "virtual"
POD_NETWORK = "10.244.0.0/24"
_SETTINGS = "/etc/kubernetes"
_REGISTRIES = "/etc/containerd/registries"
_MARK = "the-pods-layer"


class PodImage(Registry):
    """Stands in for docker.io and the default image. Its one layer is empty but for a mark: see `_add_pod_image`."""

    repository, tag = "library/ubuntu", "24.04"
    wants_password = False

    def _layer(self):
        with tarfile.open(fileobj=(layer := io.BytesIO()), mode="w") as tar:
            tar.addfile(tarfile.TarInfo(_MARK))
        return layer.getvalue()

    def _config(self):
        return {"Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]}


class SandboxImage(Registry):
    """What holds a pod's namespaces open."""

    wants_password = False

    def _config(self):
        return {"Entrypoint": ["/usr/bin/sleep", "infinity"]}


def _containerd_files(pods, sandboxes):
    cri = 'plugins."io.containerd.grpc.v1.cri"'
    network = {
        "type": "ptp",
        "ipMasq": True,
        "ipam": {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": "10.77.0.0/16"}]},
    }
    return {
        "/etc/containerd/config.toml": (
            f'version = 2\n[{cri}]\nsandbox_image = "{sandboxes.image}"\n'
            f'[{cri}.cni]\nbin_dir = "/usr/local/bin"\n'
            f'[{cri}.registry]\nconfig_path = "{_REGISTRIES}"\n'
            f'[{cri}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
            "options = {SystemdCgroup = true}\n"
        ),
        # As `server`, and not as a mirror, so that no other host is ever asked. containerd 1.6 needs the table.
        **{
            f"{_REGISTRIES}/{name}/hosts.toml": f'server = "http://{registry.server}"\n[host]\n'
            for name, registry in {"docker.io": pods, sandboxes.server: sandboxes}.items()
        },
        "/etc/cni/net.d/pods.conflist": json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [network]}),
    }


def _kubelet_files(plane, machine):
    certificate, key = plane.authority.issue(NAME, addresses=(machine.ip,))
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "systemd",
        "resolvConf": "",
        "tlsCertFile": f"{_SETTINGS}/node.crt",
        "tlsPrivateKeyFile": f"{_SETTINGS}/node.key",
        "authentication": {"x509": {"clientCAFile": f"{_SETTINGS}/ca.crt"}},
        "runtimeRequestTimeout": "15m",
    }
    copied = {"node.crt": certificate, "node.key": key, "ca.crt": plane.authority.certificate}
    copied["kubeconfig"] = plane.folder / "admin.kubeconfig"
    texts = {name: (plane.folder / path).read_text() for name, path in copied.items()}
    return {f"{_SETTINGS}/{name}": text for name, text in {**texts, "kubelet.json": json.dumps(settings)}.items()}


def _install(machine, folder, names):
    site = Folder(machine.bed.gateway_ip, folder)
    with contextlib.closing(site):
        for name in names:
            machine.run(["curl", "--silent", "--fail", "--output", f"/usr/local/bin/{name}", site.url + name])
    machine.run(["chmod", "+x", *(f"/usr/local/bin/{name}" for name in names)])


def _add_pod_image(machine):
    """Unpacking a Debian root would take seven minutes of emulation, so a disk that has one covers the pulled layer."""
    machine.run(["ctr", "--namespace=k8s.io", "images", "pull", f"--hosts-dir={_REGISTRIES}", CPU_IMAGE])
    [layer] = machine.run(["find", "/var/lib/containerd", "-name", _MARK, "-printf", "%h\\n"]).stdout.split()
    machine.run(["mount", "--read-only", "/dev/disk/by-id/pods", layer])


def _is_ready(cluster):
    node = cluster.call("GET", f"/api/v1/nodes/{NAME}", allow=(404,))
    return node and any(one["type"] == "Ready" and one["status"] == "True" for one in node["status"]["conditions"])


@contextlib.contextmanager
def real_node(cluster, folder):
    """Yields the machine, which is then the cluster's only node."""
    bed, plane = cluster.bed, cluster.plane
    machine = bed.boot(NAME, image="vm", filled_volumes={"pods": store.current("kubelet") / "image"})
    cluster.remove_nodes()
    cluster.nodes.dead_nodes.add(NAME)  # to the stand-in, which leaves its pods alone
    cluster.publish_authority()
    for name in "pods", "sandboxes":
        (folder / name).mkdir()
    with PodImage(folder / "pods", bed.gateway_ip) as pods, SandboxImage(folder / "sandboxes", bed.gateway_ip) as boxes:
        assert machine.wait_until("systemctl is-active --quiet multi-user.target")
        _install(machine, BIN, ["kubelet"])
        _install(machine, store.current("kubelet"), kubelet.PLUGINS)
        for path, text in {**_containerd_files(pods, boxes), **_kubelet_files(plane, machine)}.items():
            machine.run(["install", "-D", "--mode=600", "/dev/stdin", path], input=text)
        # Or the kubelet takes a third of the one processor, even while Ray starts.
        machine.run(["systemctl", "set-property", "--runtime", "system.slice", "CPUWeight=15"])
        machine.run(["systemctl", "start", "containerd"])
        _add_pod_image(machine)
        options = [f"--config={_SETTINGS}/kubelet.json", f"--kubeconfig={_SETTINGS}/kubeconfig"]
        options += [f"--node-ip={machine.ip}", "--housekeeping-interval=30s"]
        machine.run(
            ["systemd-run", "--unit=kubelet", "--property=Restart=always", "--setenv=GOGC=400", "kubelet", *options]
        )
        try:
            until(lambda: _is_ready(cluster), "the kubelet", STEP_SECONDS, pause=2)
            yield machine
        finally:
            # pytest shows it after a failure.
            print(machine.run(["journalctl", "--unit=kubelet", "--unit=containerd", "--lines=80"], check=False).stdout)
