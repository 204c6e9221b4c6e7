"""What makes a virtual machine a Kubernetes node: the plugins of the pods' network, and a disk with the pods' image."""

import os
import shutil

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId

from tests.prepare import _runtime_image, kubernetes
from tests.prepare._machine_images import on_layer, quietly
from tests.support.ansible import USER
from tests.support.runtime_image import move_into_place
from tests.testbed import store

ONLY_WHEN_NAMED = True  # CI runs no test that needs it
PLUGINS = ["loopback", "ptp", "host-local"]
CLUSTER = "train"  # the image has its runtime
_KEY = ClusterId(USER, CLUSTER).key
FETCH = r"""
mkdir -p /var/cache/apt/archives/partial /var/lib/apt/lists/partial
apt-get update -o Acquire::Languages=none
apt-get download containernetworking-plugins
dpkg-deb --extract containernetworking-plugins_*.deb /plugins
"""
# The image is a test machine's root. Without its apt sources, a launch that lacked a package would fail at once.
COPY = rf"""
rm /etc/apt/sources.list
mkdir /image
tar --create --one-file-system --exclude=./image -C / . | tar --extract -C /image
chown -hR 0:0 /image{_runtime_image.FOLDER}
python3 -m compileall -qq -x '/ray/(air|data|llm|rllib|serve|train|tune)/' /image{_runtime_image.FOLDER} || true
"""


def _build(folder):
    fetched, copied = folder / "scratch/fetched", folder / "scratch/copied"
    on_layer(store.layers("prepared"), fetched, "sh", "-ec", FETCH)
    for name in PLUGINS:
        (fetched / "plugins/usr/lib/cni" / name).rename(folder / name)
    on_layer(store.layers("runtime"), copied, "bash", "-o", "pipefail", "-ec", COPY)
    image = copied / "image"
    move_into_place(image / _runtime_image.FOLDER.lstrip("/"), image / "root", _KEY)
    quietly("mkfs.ext4", "-q", "-d", image, folder / "image", "2G")
    shutil.rmtree(folder / "scratch")


def prepare():
    if os.geteuid() != 0:
        return
    if not store.has("runtime"):
        raise SystemExit("First run: python -m tests.prepare testbed containers vm")
    kubernetes.prepare()
    store.build("kubelet", [store.current("runtime").name, PLUGINS, _KEY, FETCH, COPY], _build)
