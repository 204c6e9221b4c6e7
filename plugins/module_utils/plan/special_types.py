"""Instance types that are cheap for a reason which a price list does not show. A task gets one only by naming it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from itertools import filterfalse

INTERNAL = "internal"

_KINDS: Mapping[str, Mapping[str, str]] = {
    # A flex type has a baseline of 40% of its CPUs, though EC2 does not list it as burstable.
    "aws": {"burstable": r"t\d+[a-z]*\.|[a-z0-9]+-flex\."},
    "azure": {
        "burstable": r"Standard_B\d",
        "shared-core": r"(Basic|Standard)_A0$",
        "confidential": r"Standard_(DC|EC|NCC)\d",
    },
    "do": {"shared-core": r"s-\d|\d+[mg]b$"},
    # The hosts of Cloud TPUs are listed among the machine types.
    "gcp": {"shared-core": r"(e2|f1|g1)-(micro|small|medium)$", INTERNAL: r".*-tpu$"},
    "ibm": {"shared-core": r"nxf-", "confidential": r"[a-z]x\d+dc-"},
    "oci": {"shared-core": r".*\.Micro\b"},
}
_ANY_KIND = {provider: re.compile("|".join(kinds.values())) for provider, kinds in _KINDS.items()}


def kind_of(provider: str, instance_type: str | None) -> str | None:
    """`burstable`, `shared-core`, `confidential` or `internal`. None for an ordinary type."""
    kinds = _KINDS.get(provider, {})
    return next((kind for kind, pattern in kinds.items() if re.match(pattern, instance_type or "")), None)


def ordinary(provider: str, instance_types: Iterable[str]) -> Iterable[str]:
    return filterfalse(_ANY_KIND[provider].match, instance_types) if provider in _ANY_KIND else instance_types
