"""Where a node gets Python packages, and how it gets uv from there with nothing but the standard library."""

from __future__ import annotations

import base64
import hashlib
import html
import http.client
import os
import re
import shutil
import tempfile
import urllib.error
import urllib.request
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit, urlunsplit

from ..errors import SkyError
from ..waiting import retry
from . import package_settings, pins
from .programs import without_credentials

PYPI = "https://pypi.org/simple"
_SILENCE_SECONDS = 30


def _may_pass(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code == 429 or error.code >= 500
    return isinstance(error, (OSError, http.client.HTTPException))


def _machine_index() -> str | None:
    for_uv = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
    return for_uv or package_settings.machine_options(os.environ).get("index-url")


@dataclass(frozen=True)
class PackageSource:
    index_url: str | None = None
    proxy: str | None = None
    wheel_dir: str | None = None

    @property
    def index(self) -> str:
        return self.index_url or _machine_index() or PYPI

    @property
    def offline(self) -> bool:
        return bool(self.wheel_dir) and not self.index_url

    def proxy_variables(self) -> dict[str, str]:
        names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
        return dict.fromkeys(names, self.proxy) if self.proxy else {}

    def uv_options(self) -> list[str]:
        """Addresses may hold passwords, so those go in the environment and not here."""
        return ["--no-index"] * self.offline + ([f"--find-links={self.wheel_dir}"] if self.wheel_dir else [])

    def download(self, url: str, target: Path) -> str:
        """Returns the address that answered, after redirects."""
        parts = urlsplit(url)
        credentials, _at, host = parts.netloc.rpartition("@")
        if not credentials and urlsplit(self.index).netloc.endswith("@" + host):
            credentials = urlsplit(self.index).netloc.rpartition("@")[0]
        proxies = {"http": self.proxy, "https": self.proxy} if self.proxy else None
        opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies))

        def fetch() -> str:
            request = urllib.request.Request(urlunsplit(parts._replace(netloc=host)))
            if credentials:
                pair = unquote(credentials if ":" in credentials else credentials + ":")
                request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(pair.encode()).decode())
            with opener.open(request, timeout=_SILENCE_SECONDS) as reply, target.open("wb") as file:
                shutil.copyfileobj(reply, file)
                if getattr(reply, "length", None):
                    raise http.client.IncompleteRead(b"", reply.length)
                return str(reply.url)

        try:
            return retry(fetch, _may_pass, tries=4)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise SkyError(
                without_credentials(f"Could not download {url}: {getattr(error, 'reason', error)}. ")
                + "A site without internet can name a package index, a proxy or a folder of wheels."
            ) from None

    def _uv_wheel(self, scratch: Path) -> Path:
        name = pins.UV.replace("==", "-")
        fits = re.compile(rf"{re.escape(name)}-py3-none-.*manylinux[^/]*_{os.uname().machine}\b.*\.whl")
        for wheel in sorted(Path(self.wheel_dir).glob("*.whl")) if self.wheel_dir else ():
            if fits.fullmatch(wheel.name):
                return wheel
        if not self.offline:
            page = self.download(self.index.rstrip("/") + "/uv/", scratch / "page")
            for link in re.findall(r"""href=["']([^"']+)""", (scratch / "page").read_text(errors="replace")):
                url, checksum = urldefrag(urljoin(page, html.unescape(link)))
                if fits.fullmatch(unquote(urlsplit(url).path).rpartition("/")[2]):
                    self.download(url, scratch / "uv.whl")
                    found = "sha256=" + hashlib.sha256((scratch / "uv.whl").read_bytes()).hexdigest()
                    if checksum.startswith("sha256=") and checksum != found:
                        raise SkyError(f"The download of {pins.UV} does not match the index's checksum. Try again.")
                    return scratch / "uv.whl"
        where = self.wheel_dir if self.offline else without_credentials(self.index)
        raise SkyError(f"{where} has no wheel of {pins.UV} for Linux on {os.uname().machine}. Add it there.")

    def install_uv(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as temporary:
            scratch = Path(temporary)
            try:
                with zipfile.ZipFile(self._uv_wheel(scratch)) as wheel:
                    for member in wheel.namelist():
                        if member.endswith((".data/scripts/uv", ".data/scripts/uvx")):
                            program = Path(wheel.extract(member, scratch))
                            program.chmod(0o755)
                            program.replace(folder / program.name)
            except zipfile.BadZipFile as error:
                raise SkyError(f"The wheel of {pins.UV} is damaged: {error}.") from None
