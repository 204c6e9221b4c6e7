"""Reads a small text file, however an editor saved it."""

from __future__ import annotations

import os
import re
import stat

from ..decoding import decode
from ..errors import InputError
from .limits import MOST_BYTES


def too_large(origin: str) -> InputError:
    return InputError(f"{origin} is larger than 1 MiB. Move long scripts and data to the workdir or to file_mounts.")


def _refuse_special(path: str, origin: str) -> None:
    """Opening a pipe waits for ever, and each step of a launch would read other text from it."""
    mode = os.stat(path).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or path == os.devnull):
        raise InputError(f"{origin} is a pipe, a socket or a device. Give a regular file of at most 1 MiB.")


def read(path: str, origin: str) -> str:
    try:
        _refuse_special(os.path.expanduser(path), origin)
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(MOST_BYTES + 1)
    except FileNotFoundError:
        looked_at = os.path.abspath(os.path.expanduser(path))
        raise InputError(f"{origin}: there is no such file. Check the path; it stands for {looked_at}.") from None
    except OSError as error:
        raise InputError(f"{origin} can't be read: {error.strerror}. Give the path of a readable file.") from None
    except ValueError:
        raise InputError(f"{origin!r} holds a character that no path can. Remove it.") from None
    if len(data) > MOST_BYTES:
        raise too_large(origin)
    try:
        return tidy(decode(data))
    except UnicodeDecodeError as error:
        line = decode(error.object[: int(error.start)], lenient=True).count("\n") + 1
        encoding = error.encoding.upper()
        raise InputError(f"{origin}, line {line}: this is not {encoding} text. Save it as UTF-8.") from None


def tidy(text: str) -> str:
    """Unix line ends, no byte-order marks (joined files have several) and no DOS end-of-file mark."""
    text = re.sub(r"\r\r?\n|\r", "\n", text) if "\r" in text else text
    return re.sub("(?m)^\ufeff+", "", text).rstrip("\x1a")
