"""Finds a provider's price list: in the user's folder, in the cache, by download, or in SkyPilot's own cache."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from ..errors import InputError
from ..node.stages import replace_file
from ..waiting import Say, say_nothing
from .price_file import PriceFile, parse
from .price_list import PriceList

FORMAT = "v8"  # of the files, and so the name of their folder in the cache
PUBLIC_MIRROR = "https://raw.githubusercontent.com/skypilot-org/skypilot-catalog/master/catalogs"
FRESH_SECONDS = 7 * 3600
RETRY_SECONDS = 15 * 60
SILENCE_SECONDS = 5.0
DOWNLOAD_SECONDS = 60.0
LARGEST_BYTES = 256 * 2**20
# The lists of small markets do halve from one day to the next.
_STEADY_ROWS = 200


def load(
    provider: str, cache_dir: Path, catalog_dir: Path | None = None, mirror: str | None = None, say: Say = say_nothing
) -> PriceList | None:
    """None when there is no list. Only a bad file in `catalog_dir` raises; other trouble becomes a warning."""
    if catalog_dir is not None:
        return _given(provider, catalog_dir)
    path = cache_dir / FORMAT / provider / "vms.csv"
    warnings: list[str] = []
    prices = _stored(provider, path, warnings)
    if prices is None or not 0 <= (prices.age_seconds or 0) < FRESH_SECONDS:
        url = f"{(mirror or PUBLIC_MIRROR).rstrip('/')}/{FORMAT}/{provider}/vms.csv"
        prices = _refreshed(provider, url, path, prices, warnings, say) or prices
    prices = prices or _stored(provider, Path("~/.sky/catalogs").expanduser() / FORMAT / provider / "vms.csv", warnings)
    for warning in warnings:
        say(warning)
    if prices:
        prices.warnings = tuple(warnings)
    return prices


def _given(provider: str, folder: Path) -> PriceList | None:
    if not folder.is_dir():
        raise InputError(f"sky_catalog_dir: {folder} is not a folder. Name one that holds <provider>/vms.csv.")
    path = folder / provider / "vms.csv"
    try:
        return PriceList(provider, parse(path.read_bytes(), str(path)), str(path))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"sky_catalog_dir: {path} can't be read: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{error} Correct or replace the file, or leave out sky_catalog_dir.") from None


def _stored(provider: str, path: Path, warnings: list[str]) -> PriceList | None:
    try:
        file = parse(path.read_bytes(), str(path))
        return PriceList(provider, file, str(path), time.time() - path.stat().st_mtime)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, InputError) as error:
        warnings.append(f"Ignored a price list of {provider}: {error}")
        return None


def _refreshed(
    provider: str, url: str, path: Path, old: PriceList | None, warnings: list[str], say: Say
) -> PriceList | None:
    name = _without_login(url)
    failure = path.with_name("failed.txt")
    with contextlib.suppress(OSError, ValueError):
        failed_name, reason = failure.read_text(encoding="utf-8").split("\n", 1)
        if failed_name == name and 0 <= time.time() - failure.stat().st_mtime < RETRY_SECONDS:
            warnings.append(reason)
            return None
    say(f"Downloading the price list of {provider}")
    try:
        content = _download(url, name)
        file = parse(content, name)
        if old and _looks_cut(content, file, old):
            raise InputError(
                f"{name}: the file seems cut short, with {file.row_count} rows where the last had "
                f"{old.file.row_count}. If that is right, delete {path}."
            )
    except InputError as error:
        warnings.append(f"Could not {'refresh' if old else 'download'} the price list of {provider}: {error}")
        with contextlib.suppress(OSError):
            _replace(failure, f"{name}\n{warnings[-1]}".encode())
        return None
    try:
        _replace(path, content)
        failure.unlink(missing_ok=True)
    except OSError as error:
        warnings.append(f"Could not keep the price list of {provider} in {path.parent}: {error.strerror}.")
    return PriceList(provider, file, str(path), 0.0)


def _looks_cut(content: bytes, file: PriceFile, old: PriceList) -> bool:
    """A cut at a line's end, or inside a last number, leaves valid CSV. Only the good copy can give it away."""
    with contextlib.suppress(OSError):
        before = Path(old.source).read_bytes().rstrip()
        if before.startswith(content.rstrip()) and before != content.rstrip():
            return True
    if file.row_count >= old.file.row_count:
        return False
    halved = old.file.row_count >= _STEADY_ROWS and file.row_count < old.file.row_count / 2
    return halved or not content.rstrip(b"\0").endswith((b"\n", b"\r"))


def _without_login(url: str) -> str:
    scheme, separator, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return scheme + separator + host.rpartition("@")[2] + slash + path


def _download(url: str, name: str) -> bytes:
    import requests
    import urllib3

    deadline = time.monotonic() + DOWNLOAD_SECONDS
    content = bytearray()
    try:
        with requests.get(url, timeout=SILENCE_SECONDS, stream=True) as reply:
            if reply.status_code != 200:
                raise InputError(f"{name}: HTTP {reply.status_code} {reply.reason}.")
            # read1 returns what has arrived, so that a trickle meets the deadline too.
            while chunk := reply.raw.read1(2**16, decode_content=True):
                content += chunk
                if time.monotonic() > deadline:
                    raise InputError(f"{name}: not done after {DOWNLOAD_SECONDS:g} s.")
                if len(content) > LARGEST_BYTES:
                    raise InputError(f"{name}: too large for a price list.")
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise InputError(f"{name}: no answer for {SILENCE_SECONDS:g} s.") from None
    except urllib3.exceptions.HTTPError:
        raise InputError(f"{name}: the download was cut short.") from None
    except ValueError:
        raise InputError(f"{name}: a mirror must be an http:// or https:// address.") from None
    except OSError as error:
        raise InputError(f"{name}: can't connect ({type(error).__name__}).") from None
    return bytes(content)


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, content, mode=0o644)
