"""Downloads a file mount whose source is a URL."""

from __future__ import annotations

import base64
import filecmp
import http.client
import os
import shutil
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from ..errors import SkyError
from ..waiting import retry
from . import places, sent_lists, trees
from .keepsakes import Keepsakes
from .layout import Layout
from .stages import digest_of, read_record, write_record

_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_NOT_MODIFIED = 304


def _may_pass(error: Exception) -> bool:
    return not isinstance(error, urllib.error.HTTPError) or error.code == 429 or error.code >= 500


def _fetch(url: str, conditions: dict[str, str], proxy: str | None, file: Path) -> dict[str, str] | None:
    """Returns the conditions for the next time, or None if the server has nothing new."""
    parts = urllib.parse.urlsplit(url)
    login, _at, host = parts.netloc.rpartition("@")
    plain = urllib.parse.quote(parts._replace(netloc=host).geturl(), safe="%/:?#[]@!$&'()*+,;=")
    request = urllib.request.Request(plain, headers={"User-Agent": "skylaunch", **conditions})
    if login:
        request.add_unredirected_header(
            "Authorization", f"Basic {base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()}"
        )
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None)
    )
    try:
        with opener.open(request, timeout=60) as response, file.open("wb") as output:
            shutil.copyfileobj(response, output, 2**20)
            if getattr(response, "length", 0):
                raise OSError("the connection was closed before the end")
            return {ask: response.headers[told] for told, ask in _CONDITIONS.items() if told in response.headers}
    except urllib.error.HTTPError as error:
        error.close()
        if error.code == _NOT_MODIFIED:
            return None
        raise


def ensure(
    layout: Layout, destination: str, url: str, where: str, proxy: str | None, check_mode: bool, keepsakes: Keepsakes
) -> bool:
    path = (places.find if check_mode else places.file)(layout, destination)
    record = layout.root / "web-files" / digest_of(destination)
    known = read_record(record)
    is_intact = known.get("url") == digest_of(url) and known.get("entry") == trees.entry_of(str(path))
    if check_mode:
        return not is_intact
    in_place = not os.access(path.parent, os.W_OK)
    fresh = (layout.root if in_place else path.parent) / f".skylaunch-{digest_of(destination)}"
    try:
        conditions = retry(lambda: _fetch(url, known["conditions"] if is_intact else {}, proxy, fresh), _may_pass, 3)
        if conditions is None:
            return False
        changed = not (path.is_file() and filecmp.cmp(fresh, path, shallow=False))
        if changed:
            if known.get("entry") != trees.entry_of(str(path)):
                keepsakes.make_way(str(path), in_place)
            sent_lists.note_fetch(layout)
        if changed and in_place:
            shutil.copyfile(fresh, path)
        elif changed:
            os.replace(fresh, path)
    except (OSError, http.client.HTTPException) as error:
        parts = urllib.parse.urlsplit(url)  # its login and its query may be secret
        raise SkyError(
            f"{where}: can't download {parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}: {error}"
        ) from None
    finally:
        fresh.unlink(missing_ok=True)
    write_record(record, {"url": digest_of(url), "entry": trees.entry_of(str(path)), "conditions": conditions})
    return changed
