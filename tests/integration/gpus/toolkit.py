"""A signed repository in the layout of NVIDIA's, with a stand-in for its container toolkit."""

import hashlib
import json
import subprocess

from tests.prepare._machine_images import describe
from tests.support.needs import need_programs

# As from version 1.19.1, with the groups of CDI 0.7, which Podman 4 can't read (nvidia-container-toolkit 1860).
DEVICES = {
    "cdiVersion": "0.7.0",
    "kind": "nvidia.com/gpu",
    "devices": [{"name": "all", "containerEdits": {"deviceNodes": [{"path": "/dev/nvidia0"}], "additionalGids": [44]}}],
    "containerEdits": {
        "deviceNodes": [{"path": "/dev/nvidiactl"}],
        "mounts": [{"hostPath": "/usr/bin/nvidia-smi", "containerPath": "/usr/bin/nvidia-smi", "options": ["bind"]}],
    },
}
_PROGRAM = f"""#!/bin/sh
[ "$*" = "cdi generate --format=json" ] || exit 1
echo 'INFO[0000] Generated CDI spec with version 0.7.0' >&2
echo '{json.dumps(DEVICES)}'
"""
_CONTROL = "Package: nvidia-container-toolkit\nVersion: 1.19.1\nArchitecture: all\nMaintainer: tests\nDescription: x\n"


def _run(*argv):
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def publish(folder, scratch):
    need_programs("gpg", "gpgconf", "dpkg-deb")
    for path, text in {"DEBIAN/control": _CONTROL, "usr/bin/nvidia-ctk": _PROGRAM}.items():
        (file := scratch / "package" / path).parent.mkdir(parents=True)
        file.write_text(text)
        file.chmod(0o755)
    place = f"stable/deb/{_run('dpkg', '--print-architecture').strip()}"
    (flat := folder / place).mkdir(parents=True)
    _run("dpkg-deb", "--build", scratch / "package", flat / "toolkit.deb")
    listing = describe(flat / "toolkit.deb").replace("pool/", "").encode()
    (flat / "Packages").write_bytes(listing)
    described = f"{hashlib.sha256(listing).hexdigest()} {len(listing)} Packages"
    (flat / "Release").write_text(f"Date: Mon, 01 Jan 2024 00:00:00 UTC\nSHA256:\n {described}\n")
    (home := scratch / "gpg").mkdir(mode=0o700)
    gpg = ("gpg", "--batch", "--homedir", home)
    try:
        _run(*gpg, "--passphrase=", "--quick-generate-key", "tests", "ed25519")
        _run(*gpg, "--output", flat / "InRelease", "--clearsign", flat / "Release")
        (folder / "gpgkey").write_text(_run(*gpg, "--armor", "--export"))
    finally:
        _run("gpgconf", "--homedir", home, "--kill", "gpg-agent")
