"""Runs an unpacked image through Apptainer."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, Sequence

from . import containers, programs
from .containers import ContainerRequest
from .image_runner import PROGRAMS, PULL_SECONDS, ImageRunner, has_amd_gpus

# A site's own mounts would need their places in the image.
_OPTIONS = ("--writable", "--fakeroot", "--cleanenv", "--no-eval", "--no-mount=home,cwd,bind-paths,hostfs")


class Apptainer(ImageRunner):
    site_settings = r"APPTAINER_(NO_?HTTPS|DOCKER_\w+)"

    def _environment(self) -> dict[str, str]:
        return {**self.env, **{f"APPTAINER_{name}DIR": str(self.scratch) for name in ("TMP", "CACHE", "CONFIG")}}

    def unpack(self, request: ContainerRequest) -> None:
        login = request.login()
        secrets = {"APPTAINER_DOCKER_USERNAME": login[0], "APPTAINER_DOCKER_PASSWORD": login[1]} if login else {}
        words = [self.program, "--quiet", "build", "--force", "--sandbox", "--fix-perms", "--disable-cache"]
        words += [str(self.image), f"docker://{request.full_image()}"]
        programs.run(words, f"pull {request.full_image()}", {**self._environment(), **secrets}, timeout=PULL_SECONDS)

    def command(
        self, mounts: Mapping[str, Path], variables: Mapping[str, str], bash: Sequence[str]
    ) -> tuple[list[str], dict[str, str]]:
        """Makes the places that the mounts need, which Apptainer does not do in an image that can be written to."""
        words = [self.program, "--silent", "exec", *_OPTIONS, f"--pwd={containers.WORKDIR}"]
        hosts = {"/etc/hosts": Path("/etc/hosts")} if Path("/etc/hosts").exists() else {}
        for target, source in sorted({**hosts, **mounts}.items()):
            place = self.inside(target)
            (place if source.is_dir() else place.parent).mkdir(parents=True, exist_ok=True)
            place.touch()
            words.append(containers.mount_option(str(source), target))
        if self.gpus:
            words.append("--rocm" if has_amd_gpus() else "--nv")
            self.inside("/usr/bin/nvidia-smi").parent.mkdir(parents=True, exist_ok=True)
            self.inside("/usr/bin/nvidia-smi").touch()
        passed = {f"APPTAINERENV_{name}": value for name, value in {"APPEND_PATH": PROGRAMS, **variables}.items()}
        return [*words, str(self.image), "bash", "-c", *bash], {**self._environment(), **passed}
