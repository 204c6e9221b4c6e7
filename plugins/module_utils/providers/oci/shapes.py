"""What follows from a shape: whether it bills while stopped, and which service limit it counts against."""

from __future__ import annotations

import contextlib
import re

from ...errors import SkyError
from .api import Api

# Oracle's page "Resource Billing for Stopped Instances": these keep their GPUs or NVMe disks, and so their price.
_BILLED_WHILE_STOPPED = re.compile(r"\.DenseIO|\.HPC|^BM\.Optimized|^BM\.GPU|^VM\.GPU(?!\.A10\.)")
# As in standard-a1-core-count, gpu-a10-count, or "your service limit of 1 ... for VM.Standard2.1".
_LIMIT_OF_A_SERIES = re.compile(r"-(core|memory)-|\bgpu[\w-]*-count|\b[VB]M\.")


def name_in(instance_type: str | None) -> str:
    return (instance_type or "").partition("$")[0]


def series_of(shape: str) -> str:
    """`GPU.A10` for both `VM.GPU.A10.2` and `BM.GPU.A10.4`."""
    return re.sub(r"^[VB]M\.|\.([0-9]+|Flex)$", "", shape)


def names_a_series_limit(words: str) -> bool:
    return bool(_LIMIT_OF_A_SERIES.search(words))


class Shapes:
    def __init__(self, api: Api) -> None:
        self.api = api
        self._billed: dict[str, dict[str, bool | None]] = {}  # by region and shape

    def bills_while_stopped(self, region: str | None, shape: str) -> bool:
        """OCI's own word. Without credentials, or for a shape that it does not list, the name decides."""
        said = self._billed_in(region).get(shape) if region else None
        return bool(_BILLED_WHILE_STOPPED.search(shape)) if said is None else said

    def _billed_in(self, region: str) -> dict[str, bool | None]:
        if region not in self._billed:
            listed = []
            with contextlib.suppress(SkyError):
                listed = self.api.items(
                    "list the shapes", region, "/shapes", compartmentId=self.api.compartment(region)
                )
            self._billed[region] = {each["shape"]: each.get("isBilledForStoppedInstance") for each in listed}
        return self._billed[region]
