"""NVIDIA GPUs for a test machine: device files, and a driver whose library and nvidia-smi count them."""

from tests.prepare._machine_images import on_layer
from tests.testbed import store

# Where a driver's library and programs are.
INSTALLED = ("/usr/lib", "/usr/bin")
MOUNTED_BY_GKE = ("/usr/local/nvidia/lib64", "/usr/local/nvidia/bin")
DEVICES = "/usr/lib/testbed/devices"  # guest/enter makes each that it names
LIBRARY = r"""
#include <glob.h>
#include <stdlib.h>

static int count(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    glob_t found;
    return (visible && !*visible) || glob("/dev/nvidia[0-9]*", 0, NULL, &found) ? 0 : found.gl_pathc;
}

int cuInit(unsigned flags) { return count() ? 0 : 100; }
int cuDeviceGetCount(int *devices) { *devices = count(); return 0; }
int cuGetErrorString(int code, const char **text) { *text = "no CUDA-capable device is detected"; return 0; }
"""
NVIDIA_SMI = """#!/bin/sh
set -- /dev/nvidia[0-9]*
[ -e "$1" ] || { echo "No devices were found"; exit 6; }
for device; do echo "GPU ${device#/dev/nvidia}: NVIDIA test bed (UUID: GPU-${device#/dev/nvidia})"; done
"""


def _compile(folder):
    script = 'printf %s "$0" | gcc -shared -fPIC -o /libcuda.so.1 -x c -'
    on_layer(store.layers("prepared"), folder / "root", "sh", "-c", script, LIBRARY)


def add_gpus(disk, count, driver):
    """Without a driver there are no device files either."""
    if not driver:
        return
    store.build("gpu-driver", [store.current("packages").name, LIBRARY], _compile)
    libraries, programs = driver
    disk.write(f"{libraries}/libcuda.so.1", (store.current("gpu-driver") / "root/libcuda.so.1").read_bytes())
    disk.write(f"{programs}/nvidia-smi", NVIDIA_SMI)
    disk.write(DEVICES, "".join(f"nvidia{name}\n" for name in ("ctl", *range(count))))
