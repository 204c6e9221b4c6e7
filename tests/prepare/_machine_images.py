"""The disks of test machines: a bare Debian, a layer with a node's packages, and those packages for the mirrors."""

import hashlib
import json
import os
import shutil
import subprocess

from tests.testbed import store

ARCHIVE = "http://deb.debian.org/debian"
PACKAGES = [
    "python3", "rsync", "ca-certificates", "curl", "wget", "netcat-openbsd", "gcc", "libc6-dev", "patch", "pciutils",
    "fuse3", "git",
]  # fmt: skip
ON_MIRRORS_ONLY = ["rclone", "hello", "tree", "dnf", "createrepo-c", "rpm"]  # for buckets, and tests of installs
MORE_ON_MIRRORS = ["haproxy"]  # no image is built on these, so adding one rebuilds none
INSTALL = ["apt-get", "install", "--yes", "--no-install-recommends"]
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive", "LANG": "C.UTF-8"}
FAST_DPKG = "force-unsafe-io\npath-exclude=/usr/share/doc/*\npath-exclude=/usr/share/locale/*\n"

# Runs in a mount namespace of its own, so that a killed build leaves no mount. Arguments: lower, upper, command.
ON_LAYER = """
set -e
lower=$1 upper=$2; shift 2
mkdir -p "$upper" "$upper.work" "$upper.root"
mount -t overlay overlay -o "lowerdir=$lower,upperdir=$upper,workdir=$upper.work" "$upper.root"
mount -t proc proc "$upper.root/proc"
exec chroot "$upper.root" "$@"
"""


def quietly(*argv, **options):
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{argv} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def on_layer(lowers, upper, *argv):
    """Run a command in the layers `lowers`, top first. What it writes goes to `upper`."""
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    namespaces = ["unshare", "--mount", "--pid", "--fork"]
    below = ":".join(map(str, lowers))
    return quietly(*namespaces, "sh", "-c", ON_LAYER, "sh", below, upper, *argv, env={**ENVIRONMENT, **proxies})


def build_bare(folder):
    root = folder / "root"
    quietly("unshare", "--mount", "debootstrap", "--variant=minbase", "--include=openssh-server,sudo,procps",
            store.SUITE, root, ARCHIVE)  # fmt: skip
    (root / "etc/dpkg/dpkg.cfg.d/testbed").write_text(FAST_DPKG)
    for pattern in (
        "var/cache/apt/archives/*.deb",
        "var/cache/apt/*.bin",
        "var/lib/apt/lists/*_*",
        "etc/ssh/ssh_host_*",
    ):
        for path in root.glob(pattern):
            path.unlink()


def describe(package):
    content = package.read_bytes()
    control = quietly("dpkg-deb", "--field", package)
    return (
        f"{control}Filename: pool/{package.name}\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
    )


def fill_pool(folder, packages):
    root, lowers = folder / "root", [store.current("bare") / "root"]
    on_layer(lowers, root, "apt-get", "update", "-o", "Acquire::Languages=none")
    on_layer(lowers, root, *INSTALL, "--download-only", *packages)
    (folder / "pool").mkdir()
    index = {}
    for package in sorted(root.glob("var/cache/apt/archives/*.deb")):
        copy = shutil.copy(package, folder / "pool" / package.name.replace("%", "."))
        index[package.name.partition("_")[0]] = describe(copy)
    (folder / "index.json").write_text(json.dumps(index))


def build_more_packages(folder):
    fill_pool(folder, MORE_ON_MIRRORS)
    shutil.rmtree(folder / "root")


def build_packages(folder):
    fill_pool(folder, [*PACKAGES, *ON_MIRRORS_ONLY])
    root = folder / "root"
    on_layer([store.current("bare") / "root"], root, *INSTALL, *PACKAGES)
    for downloads in ("var/cache/apt", "var/lib/apt/lists"):
        shutil.rmtree(root / downloads)


def prepare():
    store.build("bare", [store.SUITE, FAST_DPKG], build_bare)
    store.build("packages", [store.current("bare").name, PACKAGES, ON_MIRRORS_ONLY], build_packages)
    store.build("more-packages", [store.current("bare").name, MORE_ON_MIRRORS], build_more_packages)
