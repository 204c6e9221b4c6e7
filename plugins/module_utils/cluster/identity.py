"""A cluster is an owner and a name. Its key stands for both wherever a provider wants a safe name."""

from __future__ import annotations

import base64
import hashlib
import re
from dataclasses import dataclass

_SLUG_LENGTH = 12
_NAME_HASH_LENGTH = 7
_OWNER_HASH_LENGTH = 6
# Set on a jobs controller. A pod has no other way to learn what the user calls its context.
OWN_REGION_VARIABLE = "SKYLAUNCH_OWN_REGION"
KEY_PATTERN = re.compile(rf"sky-[a-z0-9-]{{1,{_SLUG_LENGTH}}}-[a-z2-7]{{{_NAME_HASH_LENGTH + _OWNER_HASH_LENGTH}}}")


def slug(text: str, length: int) -> str:
    """A readable remnant of `text` in lower-case letters, digits and inner hyphens."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:length].strip("-") or "x"


def short_hash(text: str, length: int) -> str:
    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()
    return base64.b32encode(digest).decode().lower()[:length]


def is_owned_by(key: str, owner: str) -> bool:
    return key.endswith(short_hash(owner, _OWNER_HASH_LENGTH))


@dataclass(frozen=True)
class ClusterId:
    owner: str
    name: str

    @property
    def key(self) -> str:
        """At most 30 characters, valid as a DNS label, a label's value and a resource name. A stored format."""
        return self._stem + short_hash(self.owner, _OWNER_HASH_LENGTH)

    def shares_name_with(self, key: str) -> bool:
        """Whether `key` belongs to a cluster of this name, whoever owns it."""
        return key[:-_OWNER_HASH_LENGTH] == self._stem

    @property
    def _stem(self) -> str:
        return f"sky-{slug(self.name, _SLUG_LENGTH)}-{short_hash(self.name, _NAME_HASH_LENGTH)}"
