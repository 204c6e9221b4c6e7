"""The real Kubernetes control plane, from conda-forge. Its kubelet is started only inside a virtual machine."""

import subprocess

from tests.support.paths import CACHE

VERSION = "1.34.3"
HOME = CACHE / f"kubernetes-{VERSION}"
BIN = HOME / "bin"


def prepare():
    if (HOME / "ready").exists():
        return
    packages = [f"kubernetes-server={VERSION}", "etcd=3.4.16"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", HOME, *channel, *packages], check=True)
    (HOME / "ready").touch()
