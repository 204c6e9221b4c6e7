"""What a region says of its VM sizes: their abilities, their family, and whether this subscription may use them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..common.calls import SoldOutError
from .arm import Arm, Json

_WHY_RESTRICTED = {
    "NotAvailableForSubscription": "Ask Azure's support for access, or choose another region.",
    "QuotaId": "This kind of subscription, such as a trial, can't have it.",
}


@dataclass(frozen=True)
class Size:
    name: str
    family: str  # the name of its quota
    able: Mapping[str, str]
    restriction: str | None  # why the whole region is closed to it


class Sizes:
    """A region's list is some megabytes, so it is read once."""

    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        self._by_region: dict[str, dict[str, Size]] = {}

    def find(self, region: str, name: str) -> Size | None:
        if region not in self._by_region:
            path = f"/subscriptions/{self._arm.subscription}/providers/Microsoft.Compute/skus"
            skus = self._arm.items("list the sizes", path, {"$filter": f"location eq '{region}'"})
            sizes = [_size(sku) for sku in skus if sku["resourceType"] == "virtualMachines"]
            self._by_region[region] = {size.name.lower(): size for size in sizes}
        return self._by_region[region].get(name.lower())

    def usable(self, region: str, name: str) -> Size:
        if not (size := self.find(region, name)):
            raise SoldOutError(f"Azure has no size {name} in {region}.")
        if size.restriction is not None:
            cure = _WHY_RESTRICTED.get(size.restriction, "")
            raise SoldOutError(f"This subscription may not use {name} in {region} ({size.restriction}). {cure}".strip())
        return size


def _size(sku: Json) -> Size:
    # We name no zone, so a restriction of some zones leaves the others.
    closed = [one.get("reasonCode", "") for one in sku.get("restrictions", ()) if one.get("type") == "Location"]
    able = {each["name"]: each["value"] for each in sku.get("capabilities", ())}
    return Size(sku["name"], sku.get("family") or sku["name"], able, closed[0] if closed else None)
