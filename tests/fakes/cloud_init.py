"""Stands in for cloud-init on a test machine: checks user data, and turns it into a script to run at each boot."""

import base64
import gzip
import json
import shlex
from functools import cache

import jsonschema
import yaml

from tests.prepare.cloud_init import SCHEMA
from tests.support.needs import can_also_check

# Keys that are valid and change nothing on a test machine.
WITHOUT_EFFECT = {"package_update", "package_upgrade", "disable_root", "ssh_pwauth", "ssh_deletekeys"}
APPLIED = {"bootcmd", "write_files", "ssh_authorized_keys", "ssh_keys", "runcmd"}
ROUGH_SCHEMA = {"properties": {key: {"type": "object" if key == "ssh_keys" else "array"} for key in APPLIED}}
FIRST_BOOT_DONE = "/var/lib/cloud/first-boot-done"


class UserDataError(ValueError):
    """cloud-init would refuse this user data, or this stand-in can't apply it."""


@cache
def _validator():
    has_schema = can_also_check(SCHEMA.exists(), "cloud-init's schema (python -m tests.prepare)")
    return jsonschema.Draft4Validator(json.loads(SCHEMA.read_text()) if has_schema else ROUGH_SCHEMA)


def _text(user_data):
    if isinstance(user_data, str):
        return user_data
    return (gzip.decompress(user_data) if user_data[:2] == b"\x1f\x8b" else user_data).decode()


def check(user_data):
    """The cloud-config as a mapping, or None for a script. Takes text, or bytes that may be gzipped."""
    text = _text(user_data)
    if text.startswith("#!"):
        return None
    if not text.startswith("#cloud-config\n"):
        raise UserDataError("user data must start with #cloud-config or #!")
    config = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    for error in _validator().iter_errors(config):
        raise UserDataError(f"{error.json_path}: {error.message[:300]}")
    if unknown := set(config) - APPLIED - WITHOUT_EFFECT:
        raise UserDataError(f"keys that the stand-in for cloud-init does not know: {sorted(unknown)}")
    return config


def as_script(user_data, default_user="ubuntu"):
    """A shell script for root to run at every boot of a test machine, and nowhere else: it can power off.

    As with cloud-init, `bootcmd` and per-boot scripts run each time; all else, a bare script too, runs once.
    """
    config = check(user_data)
    if config is None:
        config = {"runcmd": [["sh", "-c", _text(user_data)]]}
    once = [line for file in config.get("write_files", []) for line in _write(file)]
    for name, content in config.get("ssh_keys", {}).items():
        kind, half = name.rsplit("_", 1)
        path = f"/etc/ssh/ssh_host_{kind}_key" + (".pub" if half == "public" else "")
        once += _write({"path": path, "content": content, "permissions": "0600"})
    for key in config.get("ssh_authorized_keys", []):
        add = 'umask 077; mkdir -p ~/.ssh; printf "%s\\n" "$1" >>~/.ssh/authorized_keys'
        once.append(shlex.join(["su", default_user, "-c", add, "sh", key]))
    lines = ["#!/bin/sh", *(_line(command) for command in config.get("bootcmd", []))]
    lines += [f"if [ ! -e {FIRST_BOOT_DONE} ]; then :", *once, "fi"]
    lines += ['for script in /var/lib/cloud/scripts/per-boot/*; do [ -x "$script" ] && "$script"; done']
    lines += [f"[ -e {FIRST_BOOT_DONE} ] && exit 0", f"mkdir -p /var/lib/cloud; touch {FIRST_BOOT_DONE}"]
    lines += [_line(command) for command in config.get("runcmd", [])]
    return "\n".join([*lines, "exit 0", ""])


def _line(command):
    return command if isinstance(command, str) else shlex.join(command)


def _write(file):
    content, encoding = file.get("content", "").encode(), file.get("encoding", "")
    content = base64.b64decode(content) if "64" in encoding else content
    content = gzip.decompress(content) if "gz" in encoding else content
    path = shlex.quote(file["path"])
    return [
        f'mkdir -p "$(dirname {path})"',
        f"echo {base64.b64encode(content).decode()} | base64 -d {'>>' if file.get('append') else '>'}{path}",
        f"chmod {shlex.quote(file.get('permissions', '0644'))} {path}",
        f"chown {shlex.quote(file.get('owner', 'root:root'))} {path}",
    ]
