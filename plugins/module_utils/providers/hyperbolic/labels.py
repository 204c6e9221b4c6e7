"""A rental's label, which has room for 40 characters. A stored format.

A `MachineName` that fits is the label. Of a longer one, what is the same for every rental is left out.
"""

from __future__ import annotations

import re

from ..common.names import MachineName

_LONGEST = 40
_WHOLE = re.compile(r"sky-(.+)-0-([0-9a-f]+)-([a-z2-7]{5})")
_SHORT = re.compile(r"(.+)-([0-9a-f]+)([a-z2-7]{5})")


def label_for(name: MachineName) -> str:
    whole = str(name)
    return whole if len(whole) <= _LONGEST else _WHOLE.sub(r"\1-\2\3", whole)


def name_in(label: str | None) -> MachineName | None:
    return MachineName.read(label) or MachineName.read(_SHORT.sub(r"sky-\1-0-\2-\3", label or ""))
