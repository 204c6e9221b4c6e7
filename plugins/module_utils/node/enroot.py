"""Runs an unpacked image through enroot, which is what Pyxis calls.

Pyxis itself starts a container only with a Slurm step, and a node's jobs all run in one step that is already there.
"""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Mapping, Sequence

from ..errors import InputError, SkyError
from . import cleanup, containers, programs, stages
from .containers import ContainerRequest
from .image_runner import PROGRAMS, PULL_SECONDS, ImageRunner, has_amd_gpus

# Whatever the site's enroot.conf says. The home would cover /root, and a login shell would reset the image's PATH.
_TURNED_OFF = ("MOUNT_HOME", "LOGIN_SHELL", "UNSHARE_NET", "UNSHARE_PID", "UNSHARE_IPC", "UNSHARE_UTS")
_CARRIER = "SKYLAUNCH_CARRIED_"
# In place of the image's own command script, which would run its entrypoint.
_RC = f'cd {containers.WORKDIR} && exec "$@"\n'
# enroot reads a variable as one line and strips its quotes, so each travels escaped, as the value of a carrier.
_UNPACK_VARIABLES = f"""
for __sky_carrier in "${{!{_CARRIER}@}}"; do
    printf -v __sky_variable %b "${{!__sky_carrier}}"
    export "$__sky_variable" 2>/dev/null
    unset "$__sky_carrier"
done
export "PATH=$PATH:{PROGRAMS}"
"""
_SILENT_REFUSAL = (
    "The registry refused, and enroot does not say why. Check the login and the image's name. "
    "An image in OCI format may have to be pushed in Docker's."
)
_FIT_FOR_FSTAB = re.compile(r"[\w/.@+-]+", re.ASCII)


def address(image: str) -> str:
    """Of an image with its registry, in the form that enroot 3 reads too: there a digest stands as the tag."""
    registry, _slash, path = image.partition("/")
    if registry in ("docker.io", "index.docker.io"):
        registry, path = "registry-1.docker.io", path if "/" in path else f"library/{path}"
    return f"docker://{registry}#{re.sub(r'(:[^@]*)?@', ':', path)}"


def credentials(image: str, user: str, password: str) -> str:
    """A netrc file. enroot hands a line's sixth word to a shell if it starts with `$`, so none does."""
    if re.search(r"\s", user):
        raise InputError("SKYPILOT_DOCKER_USERNAME has white space in it, which enroot can't pass on.")
    if re.search(r'\s|^["#]', password):  # only then, as curl reads quotes from 7.84 on
        escapes = {"\n": "n", "\r": "r", "\t": "t"}
        password = '"' + re.sub(r'[\n\r\t"$\\]', lambda found: "\\" + escapes.get(found[0], found[0]), password) + '"'
    host = re.split("[:#]", address(image)[len("docker://") :])[0]
    # The second is for the server that the registry names for its tokens.
    return "".join(f"{where} login {user} \npassword {password}\n" for where in (f"machine {host}", "default"))


def _link(link: Path, target: str | Path) -> None:
    with contextlib.suppress(FileExistsError):
        link.symlink_to(target)


class Enroot(ImageRunner):
    site_settings = r"ENROOT_\w+|XDG_CONFIG_HOME|SLURM_JOB_ID"

    def _environment(self) -> dict[str, str]:
        paths = {"DATA": self.folder, "RUNTIME": self.folder / "run", "CACHE": self.scratch, "TEMP": self.scratch}
        ours = {f"ENROOT_{name}_PATH": str(path) for name, path in paths.items()}
        ours.update({f"ENROOT_{name}": "n" for name in _TURNED_OFF})
        return {**self.env, **ours, "TERM": "dumb", "PARALLEL_HOME": str(self.scratch)}

    def unpack(self, request: ContainerRequest) -> None:
        """Without a login in the task, the account's own credentials for enroot hold."""
        image, login, env = request.full_image(), request.login(), self._environment()
        packed = self.scratch / "image.sqsh"
        try:
            if login:
                stages.write_private(self.scratch / ".credentials", credentials(image, *login[:2]))
                env["ENROOT_CONFIG_PATH"] = str(self.scratch)
            pull = [self.program, "import", "--output", str(packed), address(image)]
            programs.run(pull, f"pull {image}", env, timeout=PULL_SECONDS)
            create = [self.program, "create", "--name", self.image.name, str(packed)]
            programs.run(create, f"unpack {image}", env, timeout=PULL_SECONDS)
        except SkyError as error:
            if "Using credentials" not in str(error).splitlines()[-1]:
                raise
            raise SkyError(f"{error}\n{_SILENT_REFUSAL}") from None
        finally:
            cleanup.remove_tree(self.scratch)
        stages.write_private(self.folder / "rc", _RC)
        (self.folder / "tmp").mkdir()

    def _mount(self, source: Path, target: str) -> str:
        """enroot splits a mount at spaces and colons, and follows links on both sides."""
        name = f"mount-{stages.digest_of([str(source), target])}"
        if not _FIT_FOR_FSTAB.fullmatch(str(source)):
            _link(self.folder / name, source)
            source = self.folder / name
        if not _FIT_FOR_FSTAB.fullmatch(target):
            _link(self.inside(PROGRAMS) / name, target)
            target = f"{PROGRAMS}/{name}"
        return f"{source}:{target}:none:x-create=auto,rbind"

    def _for_nvidias_hook(self) -> dict[str, str]:
        """These win over the image's. A CUDA image asks for the driver, and would not start on a node without one."""
        if not self.gpus or has_amd_gpus():
            return {"NVIDIA_VISIBLE_DEVICES": "void"}
        of_the_image = self.inside("/etc/environment").read_text(errors="replace")
        chosen = re.search(r"^NVIDIA_DRIVER_CAPABILITIES=(.+)", of_the_image, re.MULTILINE)
        capabilities = chosen[1] if chosen else "compute,utility"
        return {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": capabilities}

    def command(
        self, mounts: Mapping[str, Path], variables: Mapping[str, str], bash: Sequence[str]
    ) -> tuple[list[str], dict[str, str]]:
        carriers = {
            f"{_CARRIER}{number}": f"{name}={value}".replace("\\", "\\\\").replace("\n", "\\n")
            for number, (name, value) in enumerate(variables.items())
        }
        words = [self.program, "start", "--root", "--rw", "--rc", str(self.folder / "rc")]
        # enroot's own /tmp is in memory, and would lose what `setup` left there.
        for target, source in sorted({"/tmp": self.folder / "tmp", **mounts}.items()):
            words += ["--mount", self._mount(source, target)]
        for name in carriers:
            words += ["--env", name]
        words += [self.image.name, "bash", "-c", _UNPACK_VARIABLES + bash[0], *bash[1:]]
        return words, {**self._environment(), **self._for_nvidias_hook(), **carriers}
