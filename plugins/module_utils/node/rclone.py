"""Runs rclone on one bucket. It keeps to the options of version 1.53, which Ubuntu 22.04 has."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from typing import Mapping, Sequence

from ..errors import SkyError
from . import stores
from .stores import Access

MARK_FILE = ".skylaunch-cluster"  # in a bucket that ends with a cluster
_FROM_THE_MACHINE = re.compile(r"PATH|HOME|USER|TMPDIR|SSL_CERT_\w+|(?i:(https?|no)_proxy)")
_NOT_FOUND, _NOTHING_TO_DO = 3, 9
_DENIED = re.compile(
    r"\b40[13]\b|AccessDenied|Forbidden|InvalidAccessKeyId|SignatureDoesNotMatch|NoCredentialProviders|credentials|token",
    re.IGNORECASE,
)
_SECRET = re.compile(r"(KEY|KEY_ID|TOKEN|SECRET|ACCOUNT_CONTENTS)$")
_QUICK = ("--low-level-retries=2", "--retries=1", "--contimeout=10s", "--timeout=30s")
_QUESTION_SECONDS = 180


class DeniedError(SkyError):
    """The store refused the credentials, or there were none."""


class NoBucketError(SkyError):
    """The store says that there is no such bucket."""


def is_installed(environ: Mapping[str, str]) -> bool:
    return shutil.which("rclone", path=environ.get("PATH")) is not None


class Rclone:
    def __init__(self, access: Access, environ: Mapping[str, str], anonymous: bool = False) -> None:
        self.location = access.location
        variables = access.variables(environ)
        self.endpoint = stores.endpoint(self.location.store, variables)
        machine = {name: value for name, value in environ.items() if _FROM_THE_MACHINE.fullmatch(name)}
        self.env = {
            **machine,
            "RCLONE_CONFIG": os.devnull,
            "TZ": "UTC",
            **stores.rclone_variables(self.location, variables, anonymous),
        }
        self._secrets = [value for name, value in variables.items() if _SECRET.search(name) and len(value) > 5]

    @classmethod
    def admitted(cls, access: Access, environ: Mapping[str, str]) -> Rclone:
        """With credentials if they work, else without, as public buckets allow."""
        signed = cls(access, environ)
        try:
            signed.knock()
            return signed
        except DeniedError:
            unsigned = cls(access, environ, anonymous=True)
            if not stores.has_credentials(access.location.store, access.given) and unsigned.is_open():
                return unsigned
            raise

    def knock(self) -> None:
        """Lists a folder that is not there, which is quick in a bucket of any size."""
        self.names(".skylaunch-knock")

    def is_open(self) -> bool:
        try:
            self.knock()
        except SkyError:
            return False
        return True

    def names(self, below: str = "") -> list[str]:
        return self.ask("lsf", self.location.for_rclone(below)).splitlines()

    def objects(self, timeout: float | None = None) -> list[tuple[str, int, str]]:
        """The name, size and time of upload of each."""
        words = [
            "lsf",
            "--recursive",
            "--files-only",
            "--use-server-modtime",
            "--format=stp",
            self.location.for_rclone(),
        ]
        rows = (
            line.split(";", 2)
            for line in os.fsdecode(self._run(words, "list", timeout=timeout).stdout).split("\n")[:-1]
        )
        return [(name, int(size), uploaded) for size, uploaded, name in rows]

    def is_object(self) -> bool:
        """Asked for an object, rclone lists its name alone. So it does for a folder with one object of its own name."""
        name = self.location.path.rpartition("/")[2]
        return bool(name) and self.names() == [name] and not self.names(name)

    def create(self) -> None:
        self._run(["mkdir", *_QUICK, f"{stores.REMOTE}:{self.location.bucket}"], "create", checks_bucket=True)

    def ask(self, verb: str, target: str, stdin: bytes = b"") -> str:
        done = self._run([verb, *_QUICK, target], "reach", stdin, _QUESTION_SECONDS)
        return done.stdout.decode(errors="replace")

    def purge(self, last: str) -> None:
        """Deletes the bucket. The object `last` stays until all others have gone."""
        whole = f"{stores.REMOTE}:{self.location.bucket}"
        self._run(["delete", f"--exclude=/{last}", whole], "empty")
        self._run(["purge", whole], "delete")

    def copy(self, verb: str, source: str, target: str, *options: str, stdin: bytes = b"") -> bool:
        """Returns whether something was copied."""
        words = [verb, "--error-on-no-transfer", "--transfers=16", "--checkers=32", *options, "--", source, target]
        return self._run(words, "fill" if target.startswith(f"{stores.REMOTE}:") else "copy", stdin).returncode == 0

    def gist(self, log: str) -> str:
        """The last complaint in a log, on one line."""
        last = re.split(r"(?m)^(?:<\d>|\d{4}/\d\d/\d\d \S+ )", log.strip())[-1]
        for secret in self._secrets:
            last = last.replace(secret, "****")
        return re.sub(r"(?i)(sig|signature|credential)=[^&\s]+", r"\1=****", " ".join(last.split()))[:600]

    def _run(
        self,
        words: Sequence[str],
        what: str,
        stdin: bytes = b"",
        timeout: float | None = None,
        checks_bucket: bool = False,
    ) -> subprocess.CompletedProcess[bytes]:
        env = {
            name: value for name, value in self.env.items() if not (checks_bucket and name.endswith("NO_CHECK_BUCKET"))
        }
        url = self.location.url
        try:
            done = subprocess.run(
                ["rclone", *words], input=stdin, env=env, capture_output=True, timeout=timeout, check=False
            )
        except subprocess.TimeoutExpired:
            raise SkyError(f"can't {what} {url}: no answer in {timeout:.0f} s.") from None
        except FileNotFoundError:
            raise SkyError(f"can't {what} {url} without rclone. Install it, as with apt install rclone.") from None
        if done.returncode in (0, _NOTHING_TO_DO):
            return done
        said = self.gist(done.stderr.decode(errors="replace"))
        if done.returncode == _NOT_FOUND and what == "reach":
            raise NoBucketError(f"there is no bucket {url}. Check its name, or create it.")
        kind = DeniedError if _DENIED.search(said.replace(self.location.bucket, "")) else SkyError
        raise kind(f"can't {what} {url}: {said}")
