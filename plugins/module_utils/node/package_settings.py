"""The settings that send a job's pip and uv to the same packages."""

from __future__ import annotations

import configparser
import json
import os
from pathlib import Path
from typing import Mapping
from urllib.parse import urlsplit

PIP, UV = "pip/pip.conf", "uv/uv.toml"  # in a folder that XDG_CONFIG_DIRS names
_OPTIONS = ("index-url", "extra-index-url", "find-links", "trusted-host", "no-index")
_FILES = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf")


def machine_options(environ: Mapping[str, str]) -> dict[str, str]:
    """Where the machine's owner has told pip to look. uv reads none of it, nor does a job with a home of its own."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read([*map(os.path.expanduser, _FILES), environ.get("PIP_CONFIG_FILE", "")])
    except (configparser.Error, UnicodeError):
        parser.clear()
    entries = [
        entry for section in ("global", "install") if parser.has_section(section) for entry in parser.items(section)
    ]
    entries += [(name[4:].lower(), value) for name, value in environ.items() if name.startswith("PIP_") and value]
    options = {name.replace("_", "-"): " ".join(value.split()) for name, value in entries}
    if options.get("no-index", "").lower() not in ("1", "true", "yes", "on"):
        options.pop("no-index", None)
    if for_uv := environ.get("UV_DEFAULT_INDEX") or environ.get("UV_INDEX_URL"):
        options.setdefault("index-url", for_uv)
    return {name: options[name] for name in _OPTIONS if options.get(name)}


def _toml(options: Mapping[str, object]) -> str:
    return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in options.items() if value)


def _for_uv(pip: Mapping[str, str]) -> dict[str, object]:
    lists = {name: pip.get(name, "").split() for name in ("extra-index-url", "find-links")}
    return {"index-url": pip.get("index-url"), "no-index": "no-index" in pip, **lists}


def files(
    index_url: str | None, proxy: str | None, wheel_dir: str | None, environ: Mapping[str, str]
) -> dict[str, str]:
    """What the launch names holds for all of uv. The machine's own holds for `uv pip`, and leaves lock files be."""
    named = {"index-url": index_url, "find-links": wheel_dir and Path(wheel_dir).absolute().as_uri()}
    named["no-index"] = "true" if wheel_dir and not index_url else None
    if index_url and index_url.startswith("http:"):
        named["trusted-host"] = urlsplit(index_url).hostname
    given = {name: value for name, value in named.items() if value}
    machine = {} if given else machine_options(environ)
    pip = {**machine, **given, **({"proxy": proxy} if proxy else {})}
    found = {PIP: "[global]\n" + "".join(f"{name} = {value}\n" for name, value in pip.items())}
    # uv reads only the first of the system's files.
    if given or proxy or not any(map(os.path.exists, ("/etc/uv/uv.toml", "/etc/xdg/uv/uv.toml"))):
        network = {"http-proxy": proxy, "https-proxy": proxy}
        trusted = {"allow-insecure-host": machine.get("trusted-host", "").split()}
        found[UV] = _toml({**_for_uv(given), **network, **trusted}) + "[pip]\n" + _toml(_for_uv(machine))
    return found
