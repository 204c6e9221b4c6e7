"""A real registry that wants a password, with a small image in it, and real Podman to pull from it.

with Registry(tmp_path) as registry:            # Registry(tmp_path, bed.gateway_ip) for test machines
    with podman_here(tmp_path, registry) as env: ...  # variables that give this machine's Podman a store of its own
    install_podman(machine, registry)           # or Podman on a test machine
    registry.image, registry.login              # for `image_id: docker:...`, and the task's secrets

The image has bash and the programs in tests/prepare/containers.py, and IMAGE_VARIABLE=from-the-image. Its own user is
not root. `DockerHub` stands in for docker.io, and has debian:12.
"""

import contextlib
import hashlib
import io
import json
import platform
import socket
import subprocess
import tarfile
import time

import requests

from tests.support.needs import need, need_programs, need_root
from tests.testbed import store
from tests.testbed.servers import _Site

USER = "_json_key"
PASSWORD = '{\n  "key": "s3cret pass"\n}'
_BCRYPT_OF_PASSWORD = "$2b$04$abcdefghijklmnopqrstuu7eNmdW9mnDNWuCvzr0bXGmJJN99hcIy"
# Containers here get no cgroups of their own, but crun still wants a layout that it knows, and an empty one is.
_CGROUPS = "/sys/fs/cgroup"
_OCI = "application/vnd.oci.image"


class Registry:
    part, repository, tag = "container-image", "team/tiny", "1"
    wants_password = True
    prefix = None  # the registry that it stands in for

    def __init__(self, folder, host="127.0.0.1"):
        need_root()
        need(store.has(self.part), "the registry and its image: python -m tests.prepare containers")
        self.folder = folder / "registry"
        with socket.create_server((host, 0)) as free:
            self.server = f"{host}:{free.getsockname()[1]}"
        self.image = f"{self.server}/{self.repository}:{self.tag}"
        values = {"USERNAME": USER, "PASSWORD": PASSWORD, "SERVER": self.server}
        self.login = {f"SKYPILOT_DOCKER_{name}": value for name, value in values.items()}

    def __enter__(self):
        self.folder.mkdir()
        (self.folder / "users").write_text(f"{USER}:{_BCRYPT_OF_PASSWORD}\n")
        settings = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self.folder)}},
            "http": {"addr": self.server},
            "auth": {"htpasswd": {"realm": "tests", "path": str(self.folder / "users")}},
        }
        if not self.wants_password:
            del settings["auth"]
        (self.folder / "settings.yml").write_text(json.dumps(settings))
        with (self.folder / "log").open("w") as log:
            argv = [store.current("podman") / "docker-registry", "serve", self.folder / "settings.yml"]
            self._process = subprocess.Popen(["setpriv", "--pdeathsig=KILL", *argv], stdout=log, stderr=log)
        self._session = requests.Session()
        self._session.auth, self._session.trust_env = (USER, PASSWORD), False
        self._await_start()
        self._push()
        return self

    def __exit__(self, *exception):
        self._session.close()
        self._process.kill()
        self._process.wait()

    def _await_start(self):
        while self._process.poll() is None:
            try:
                return self._session.get(f"http://{self.server}/v2/").raise_for_status()
            except requests.ConnectionError:
                time.sleep(0.02)
        raise RuntimeError((self.folder / "log").read_text())

    def _upload(self, kind, content):
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        place = self._session.post(f"http://{self.server}/v2/{self.repository}/blobs/uploads/").headers["Location"]
        self._session.put(place, params={"digest": digest}, data=content).raise_for_status()
        return {"mediaType": f"{_OCI}.{kind}", "digest": digest, "size": len(content)}

    def _layer(self):
        return (store.current(self.part) / "layer.tar").read_bytes()

    def _config(self):
        variables = ["PATH=/usr/bin", "IMAGE_VARIABLE=from-the-image"]
        return {"Env": variables, "Entrypoint": ["/not-for-us"], "User": "nobody"}

    def _push(self):
        layer = self._upload("layer.v1.tar", self._layer())
        config = {
            "os": "linux",
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "config": self._config(),
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        }
        described = self._upload("config.v1+json", json.dumps(config).encode())
        self._session.put(
            f"http://{self.server}/v2/{self.repository}/manifests/{self.tag}",
            data=json.dumps({"schemaVersion": 2, "config": described, "layers": [layer]}),
            headers={"Content-Type": f"{_OCI}.manifest.v1+json"},
        ).raise_for_status()


class Folder(_Site):
    """Serves a folder's files, and a page of links to them."""

    def __init__(self, host, folder):
        self.folder = folder
        super().__init__((host, 0))
        self.url = "http://{}:{}/".format(*self.address)

    def answer(self, path):
        if path == "/":
            return "".join(f'<a href="{file.name}">{file.name}</a>' for file in self.folder.iterdir()).encode()
        file = self.folder / path.lstrip("/")
        return file if file.is_file() else None


class DockerHub(Registry):
    """The image's apt source is `mirror`, which has the packages in tests/prepare/containers.py."""

    part, repository, tag = "container-debian", "library/debian", "12"
    wants_password = False
    prefix = "docker.io"

    def __enter__(self):
        self.image, self.login = "debian:12", {}
        self.mirror = Folder(self.server.partition(":")[0], store.current(self.part))
        return super().__enter__()

    def __exit__(self, *exception):
        self.mirror.close()
        super().__exit__(*exception)

    def _layer(self):
        layer, source = io.BytesIO(super()._layer()), f"deb [trusted=yes] {self.mirror.url} ./\n".encode()
        with tarfile.open(fileobj=layer, mode="a") as tar:
            entry = tarfile.TarInfo("etc/apt/sources.list")
            entry.size = len(source)
            tar.addfile(entry, io.BytesIO(source))
        return layer.getvalue()

    def _config(self):
        path = "/opt/image/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        return {"Env": [f"PATH={path}", 'IMAGE_VARIABLE=from "the" image']}


def _settings(registry, data, run):
    """For a machine without systemd, writable cgroups or the right to raise limits."""
    return {
        "containers.conf": (
            '[containers]\ncgroups = "disabled"\ndefault_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]\n'
            f'[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\nruntime = "crun"\ntmp_dir = "{run}/tmp"\n'
            'lock_type = "file"\n'
        ),
        "storage.conf": f'[storage]\ndriver = "vfs"\ngraphroot = "{data}"\nrunroot = "{run}/store"\n',
        "registries.conf": (
            f'[[registry]]\nprefix = "{registry.prefix or registry.server}"\n'
            f'location = "{registry.server}"\ninsecure = true\n'
        ),
    }


@contextlib.contextmanager
def _empty_folder_at(path):
    """Seen only in this test process's own mount namespace."""
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", path], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


@contextlib.contextmanager
def podman_here(folder, registry):
    need_programs("podman", "crun")
    folder = folder / "podman"
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    run = store.HOME / "podman-run"  # Podman wants a short path
    run.mkdir(exist_ok=True)
    for name, text in _settings(registry, run / "data", run).items():
        (folder / name).write_text(text)
    with _empty_folder_at(run), _empty_folder_at(_CGROUPS):
        yield {
            # Docker is tried first, and must not find a daemon that the machine may have.
            "DOCKER_HOST": f"unix://{run}/docker.sock",
            "DOCKER_CONFIG": str(folder),
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "CONTAINERS_REGISTRIES_CONF": str(folder / "registries.conf"),
        }


def install_podman(machine, registry):
    layer = store.current("podman") / "root"
    subprocess.run(["cp", "-a", layer / "usr", machine.path("/")], check=True)
    subprocess.run(["cp", "-a", layer / "etc/containers", machine.path("/etc")], check=True)
    for name, text in _settings(registry, "/var/lib/containers/storage", "/run/containers").items():
        machine.path(f"/etc/containers/{name}").write_text(text)
    machine.run(["mount", "-t", "tmpfs", "tmpfs", _CGROUPS])  # until the machine stops
