"""The SSH key that this controller logs in with. Private keys never leave it."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..node.stages import write_private


@dataclass(frozen=True)
class Key:
    identity_file: Path  # the private key, or the public half of one that is in ssh-agent
    public: str


def new_key_pair() -> tuple[str, str]:
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    private = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    return private.decode(), public_half(private.decode())


def public_half(private: str) -> str:
    from cryptography.hazmat.primitives import serialization

    key = serialization.load_ssh_private_key(private.encode(), None).public_key()
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def controller_key(home: Path, named: Path | None = None, awx_environ: Mapping[str, str] | None = None) -> Key:
    """`sky_ssh_key`; under AWX, whose files are thrown away, the agent's key; else one made for this home."""
    if named:
        return _users_key(named)
    folder = home / "keys"
    if awx_environ is not None and (listed := _output("ssh-add", "-L")):
        write_private(folder / "agent.pub", _bare(listed) + "\n")
        return Key(folder / "agent.pub", _bare(listed))
    # A cancelled job's agent ends a moment before its last step does, which must not turn to another key.
    if "SSH_AUTH_SOCK" in (awx_environ or ()) and (folder / "agent.pub").exists():
        return Key(folder / "agent.pub", _bare((folder / "agent.pub").read_text()))
    private, public = folder / "id_ed25519", folder / "id_ed25519.pub"
    if not public.exists():
        candidate = folder / f".candidate-{os.getpid()}"
        write_private(candidate, new_key_pair()[0])
        with contextlib.suppress(FileExistsError):  # a launch beside this one was quicker
            os.link(candidate, private)
        candidate.unlink()
        write_private(public, public_half(private.read_text()) + "\n")
    return Key(private, _bare(public.read_text()))


def _users_key(path: Path) -> Key:
    if not path.is_file():
        raise InputError(f"sky_ssh_key: {path} does not exist. Give the path of a private SSH key.")
    beside = path if path.suffix == ".pub" else path.with_name(path.name + ".pub")
    public = beside.read_text() if beside.is_file() else _output("ssh-keygen", "-y", "-P", "", "-f", str(path))
    if len(public.split()) < 2:
        raise InputError(f"sky_ssh_key: can't read a public key from {path}. Put it beside the key, as {beside}.")
    return Key(path, _bare(public))


def _bare(listed: str) -> str:
    """The first key, without its comment."""
    return " ".join(listed.split()[:2])


def _output(*argv: str) -> str:
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        return ""
    return done.stdout if done.returncode == 0 else ""
