"""NVIDIA's container toolkit, without which Docker and Podman can't give a container the GPUs."""

from __future__ import annotations

import json
import shutil
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any

from ..errors import SkyError
from . import programs, stages
from .layout import Layout

REPOSITORY = "https://nvidia.github.io/libnvidia-container"
_STAGE, _INSTALLING = "container-toolkit", "installing"
_NAME = "nvidia-container-toolkit"
_KEY = f"/usr/share/keyrings/{_NAME}.asc"
_CDI_FILE = Path("/etc/cdi/nvidia-skylaunch.json")


def is_missing(layout: Layout) -> bool:
    """If so, that is noted, as Docker must then be started anew."""
    if shutil.which("nvidia-ctk") or shutil.which("nvidia-container-runtime-hook"):
        return False
    stages.mark_done(layout, _STAGE, _INSTALLING)
    return True


def add_repository(mirror: str | None, proxy: str | None) -> None:
    base = (mirror or REPOSITORY).rstrip("/")
    if shutil.which("apt-get"):
        _write_as_root(_KEY, _download(f"{base}/gpgkey", proxy))
        _write_as_root(f"/etc/apt/sources.list.d/{_NAME}.list", f"deb [signed-by={_KEY}] {base}/stable/deb/$(ARCH) /\n")
    else:
        described = _download(f"{base}/stable/rpm/{_NAME}.repo", proxy)
        _write_as_root(f"/etc/yum.repos.d/{_NAME}.repo", described.replace(REPOSITORY, base))


def connect(layout: Layout) -> None:
    """Tells the engine of the GPUs. A machine without Docker is about to get Podman."""
    if not shutil.which("docker"):
        _describe_devices()
    elif stages.is_done(layout, _STAGE, _INSTALLING):
        _restart_docker()
    stages.forget(layout, _STAGE)


def _restart_docker() -> None:
    """It looks for the toolkit only as it starts."""
    root = programs.as_root()
    if programs.output_of([*root, "docker", "ps", "--quiet"]):
        raise SkyError("Docker must be restarted to find NVIDIA's container toolkit. Stop its containers first.")
    programs.run([*root, "nvidia-ctk", "runtime", "configure", "--runtime=docker"], "tell Docker of the GPUs")
    programs.run([*root, "systemctl", "restart", "docker"], "restart Docker", timeout=300)


def _describe_devices() -> None:
    if any(not path.name.startswith(_CDI_FILE.name) for path in _CDI_FILE.parent.glob("nvidia*")):
        return  # the image's own, with which a second one would conflict
    printed = programs.run([*programs.as_root(), "nvidia-ctk", "cdi", "generate", "--format=json"], "describe the GPUs")
    try:
        described = json.loads(printed)
    except ValueError:
        raise SkyError(f"nvidia-ctk did not describe the GPUs: {programs.last_lines(printed, 3)}") from None
    _write_as_root(_CDI_FILE, json.dumps(for_any_podman(described)))


def for_any_podman(described: dict[str, Any]) -> dict[str, Any]:
    """Podman 4, as in Ubuntu 24.04, ignores a file with CDI 0.7's groups. Our containers run as root, and need none."""

    def without_groups(part: dict[str, Any]) -> dict[str, Any]:
        edits = {key: value for key, value in part.get("containerEdits", {}).items() if key != "additionalGids"}
        return {**part, "containerEdits": edits}

    version = "0.5.0" if described["cdiVersion"] == "0.7.0" else described["cdiVersion"]
    return {**without_groups(described), "cdiVersion": version, "devices": [*map(without_groups, described["devices"])]}


def _download(url: str, proxy: str | None) -> str:
    proxies = urllib.request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None)
    try:
        with urllib.request.build_opener(proxies).open(url, timeout=60) as reply:
            return str(reply.read().decode())
    except (OSError, ValueError, HTTPException) as error:
        complaint = f"Could not download {url}: {error}. Without internet, set sky_nvidia_mirror."
        raise SkyError(programs.without_credentials(complaint)) from None


def _write_as_root(path: str | Path, text: str) -> None:
    script = 'umask 022; mkdir -p "${0%/*}" && cat >"$0.new" && mv "$0.new" "$0"'
    programs.run([*programs.as_root(), "sh", "-c", script, path], f"write {path}", stdin=text)
