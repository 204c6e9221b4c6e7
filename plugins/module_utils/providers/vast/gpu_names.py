"""Vast's names for GPUs, and those that tasks use."""

from __future__ import annotations

import re

from ... import sdk
from ...task.accelerators import canonical_name

_FORMS = ("", " PCIE", " SXM", " SXM4", " NVL")
# Models that come in two sizes: the larger one's name, and the megabytes above which a card is that one.
_LARGER = {"A100": ("A100-80GB", 60_000), "V100": ("V100-32GB", 24_000)}
_AMD = re.compile(r"MI\d|RX\d|RADEON|PRO[WV]\d")


def accelerator_name(gpu_name: str, megabytes: float) -> str:
    """`H100 SXM` is an H100, `RTX 6000Ada` an RTX6000-Ada, `RTX PRO 6000 WS` an RTXPRO6000."""
    model = re.sub(r"(?<=PRO 6000) (S|WS|Max-Q)$", "", gpu_name)
    name = re.sub(r"^Tesla |^Instinct| (PCIE|SXM\d?|NVL)$| ", "", model).replace("Ada", "-Ada")
    larger, above = _LARGER.get(name, (name, 0))
    return canonical_name(larger if megabytes > above else name)


def spellings(name: str) -> list[str]:
    """Those that the SDK lists for it, and those that Vast may give a model that is newer than the SDK."""
    model = re.sub(r"-\d+GB$", "", name)
    constants = vars(sdk.require("vastai.data.query", "vast")).items()
    known = [value for key, value in constants if key[0].isupper() and isinstance(value, str)]
    listed = [each for each in known if accelerator_name(each, 0) == canonical_name(model)]
    model = model.replace("-Ada", "Ada").replace("-ADA", "Ada")
    model = re.sub(r"(?<=\d)TI$", " Ti", re.sub(r"^([RG]TX)", r"\1 ", model).replace(" PRO", " PRO "))
    return list(dict.fromkeys([*listed, *(model + form for form in _FORMS)]))


def is_amd(name: str) -> bool:
    return bool(_AMD.match(name.upper()))
