"""What the volumes of AWS and GCP have in common: each lives in one zone."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ...errors import InputError
from ...plan.offer import Place
from ...task import values
from ...task.volume_file import WantedVolume

LARGEST_GIB = 65_536


def check_size(wanted: WantedVolume) -> None:
    if (wanted.size or 0) > LARGEST_GIB:
        raise InputError(f"{wanted.locate('size')}: a disk holds at most {LARGEST_GIB} GiB. Ask for less.")


def numbers(wanted: WantedVolume, fields: Mapping[str, str]) -> dict[str, int]:
    """Those that its `config` gives. `fields` has the provider's name for each key."""
    given = {key: wanted.config[key] for key in fields if key in wanted.config}
    return {fields[key]: values.whole_number(text, wanted.locate(f"config.{key}"), 1) for key, text in given.items()}


def zone_for(wanted: WantedVolume, example: Place, region_of: Callable[[str], str]) -> Place:
    """The user chooses it: every task that uses the volume must find its machines there."""
    region, zone = (part and part.lower() for part in wanted.infra[1:])
    if not zone:
        raise InputError(
            f"{wanted.locate('infra')}: a new volume needs a zone, and its tasks will run only there. "
            f"Name one that has the machines you want, as in {example.provider}/{example.region}/{example.zone}."
        )
    if region not in (None, region_of(zone)):
        raise InputError(f"{wanted.locate('infra')}: {region} has no zone {zone}. Correct one of them.")
    return Place(example.provider, region_of(zone), zone)
