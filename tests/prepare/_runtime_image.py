"""A layer with uv and Ray's environment, as a launch installs them. A provider's SDK is left to the launch."""

import shutil
import zipfile

from ansible_collections.skylaunch.cluster.plugins.module_utils.node import pins

from tests.prepare._machine_images import on_layer
from tests.testbed import store

FOLDER = "/opt/node"
PYTHON_VERSION = "3.11"
# The owner is a machine's first user.
INSTALL = """
set -e
export UV_NO_CACHE=1
cd "$1"
chmod +x bin/*
bin/uv venv --no-project --relocatable --python "$2" runtime
shift 2
bin/uv pip install --python runtime/bin/python --no-index --find-links /wheels "$@"
chown -hR 1000:1000 .
"""


def _build(folder):
    root, wheels = folder / "root", store.HOME / "quick-wheels"
    shutil.copytree(wheels, root / "wheels")
    programs = root / FOLDER.lstrip("/") / "bin"
    programs.mkdir(parents=True)
    with zipfile.ZipFile(next(wheels.glob(f"{pins.UV.replace('==', '-')}-*.whl"))) as wheel:
        for member in filter(lambda name: ".data/scripts/" in name, wheel.namelist()):
            (programs / member.rpartition("/")[2]).write_bytes(wheel.read(member))
    on_layer(store.layers("prepared"), root, "sh", "-c", INSTALL, "sh", FOLDER, PYTHON_VERSION, *pins.RUNTIME_PACKAGES)
    shutil.rmtree(root / "wheels")


def prepare():
    store.build("runtime", [store.current("packages").name, pins.UV, pins.RUNTIME_PACKAGES, INSTALL], _build)
