"""What unpacked_image.py needs of a program that runs containers without root."""

from __future__ import annotations

import abc
import os
from pathlib import Path
from typing import Mapping, Sequence

from ..errors import SkyError
from .containers import ContainerRequest

PULL_SECONDS = 3600
PROGRAMS = "/.skylaunch"  # last on a job's PATH


def has_amd_gpus() -> bool:
    return os.path.exists("/dev/kfd")


class ImageRunner(abc.ABC):
    site_settings: str  # a pattern for the variables of the account's login that the program gets

    def __init__(self, folder: Path, program: str, env: Mapping[str, str], gpus: bool) -> None:
        self.folder, self.program, self.env, self.gpus = folder, program, env, gpus
        self.image = folder / "image"
        self.scratch = folder / "scratch"

    def inside(self, path: str) -> Path:
        """An image's links lead to its own root, and followed from here they would lead out of it."""
        image = self.image.resolve()
        found = Path(os.path.realpath(image / path.lstrip("/")))
        if image not in found.parents:
            raise SkyError(f"Nothing can be put at {path} in the image, where that lies behind an absolute link.")
        return found

    @abc.abstractmethod
    def unpack(self, request: ContainerRequest) -> None:
        """Makes `image`. Only `scratch` exists."""

    @abc.abstractmethod
    def command(
        self, mounts: Mapping[str, Path], variables: Mapping[str, str], bash: Sequence[str]
    ) -> tuple[list[str], dict[str, str]]:
        """The words and the environment that run `bash -c` with those words as the image's root, in the workdir.

        `mounts` has, for each path in the container, what it shows. No value of `variables` is among the words.
        """
