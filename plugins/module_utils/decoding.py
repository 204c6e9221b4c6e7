"""Turns a file's bytes into text, however it was saved. Libraries tell the encoding."""

from __future__ import annotations

import json


def decode(data: bytes, lenient: bool = False) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Statistics would misread a file as short as `*~`.

    With `lenient` nothing is an error, and stray bytes in UTF-8 equal those in the names that `os.listdir` gives.
    """
    encoding = json.detect_encoding(data)
    on_stray_bytes = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return data.decode(encoding, on_stray_bytes if lenient else "strict")


def decode_spreadsheet(data: bytes) -> str | None:
    """Spreadsheets write Windows' code page too. None for what is not text."""
    from charset_normalizer import from_bytes

    encodings = [json.detect_encoding(data).removesuffix("-sig"), "cp1252", "latin-1"]
    # The threshold is for prose by default, and a table is mostly digits and punctuation.
    found = from_bytes(data, cp_isolation=encodings, threshold=2, preemptive_behaviour=False).best()
    return None if found is None else str(found)
