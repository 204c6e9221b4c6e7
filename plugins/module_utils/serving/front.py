"""A service's endpoint as its clients meet it: the port, and who is let in."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from ..errors import InputError
from ..task.service_model import Service, Tls

_PEM = re.compile(rb"-----BEGIN ([A-Z0-9 ]+)-----.*?-----END \1-----", re.DOTALL)


@dataclass(frozen=True)
class Front:
    port: int
    bind: str = "0.0.0.0"
    policy: str = Service.policy
    token_digest: str | None = field(default=None, repr=False)
    source_ranges: tuple[str, ...] = ()  # none lets everyone in
    tls_pem: str | None = field(default=None, repr=False)
    stream_timeout_seconds: float = Service.stream_timeout_seconds
    hold_seconds: float = 600  # a request waits this long for a replica


def digest_of(token: str) -> str:
    """All that the balancer knows of the bearer token."""
    if not re.fullmatch(r"[!-~]{1,4096}", token.strip()):
        raise InputError(
            "sky_service_token must be ASCII with no spaces, and at most 4096 characters. "
            "Make one with: openssl rand -hex 32"
        )
    return hashlib.sha256(token.strip().encode()).hexdigest()


def read_tls(tls: Tls, where: str = "service.tls") -> str:
    """The certificates and the key in one text, once they are seen to belong together."""
    import ssl

    certificates, key = _blocks(tls.certfile, f"{where}.certfile"), _blocks(tls.keyfile, f"{where}.keyfile")

    def refuse_password() -> NoReturn:
        raise InputError(f"{where}.keyfile: the key has a password. Remove it with: openssl pkey -in KEY -out NEW")

    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(Path(tls.certfile).expanduser(), Path(tls.keyfile).expanduser(), refuse_password)
    except ssl.SSLError as error:
        raise InputError(
            f"{where}: {tls.certfile} and {tls.keyfile} are not a usable certificate and its key "
            f"({error.reason or 'unreadable'}). Name the certificate in `certfile`, and its key in `keyfile`."
        ) from None
    return "".join(f"{block}\n" for block in dict.fromkeys([*certificates, *key]))


def _blocks(path: str, where: str) -> list[str]:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(2**20)
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", "no such home")
        cure = "Give its variable a value in `envs`." if "$" in path else "Name a file on this machine."
        # A slip may have put the key itself where its path belongs.
        shown = "the path" if "-----" in path else path
        raise InputError(f"{where}: {shown} can't be read ({reason}). {cure}") from None
    if blocks := [match[0].decode(errors="replace") for match in _PEM.finditer(content)]:
        return blocks
    raise InputError(f"{where}: {path} is not in PEM form. Name a file that has a line -----BEGIN ...-----.")
