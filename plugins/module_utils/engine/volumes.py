"""Makes, grows and deletes a named volume. Only one with our label is ever changed, and only for its owner."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..cluster.provider import About
from ..cluster.volumes import KeepsVolumes, StoredVolume, VolumeStore, label_value
from ..errors import InputError, SkyError
from ..plan.columns import listing
from ..plan.offer import Place
from ..providers import registry
from ..task import values, volume_file
from ..task.infra import Infra
from ..task.volume_file import WantedVolume
from . import locate
from .environment import Environment
from .model import Part
from .request import Request


class NotStoredError(InputError):
    """What was to be deleted is certainly not there."""


def wanted_by(request: Request, **overrides: tuple[Any, str]) -> WantedVolume:
    """`sky_volume`, under the other variables. An override is a key's value, and where that was given."""
    variables = {"size": (request.get("volume_size"), "sky_volume_size"), "infra": (request.get("infra"), "sky_infra")}
    given = {key: pair for key, pair in overrides.items() if not values.is_unset(pair[0])}
    if "volume" not in request.values and "name" not in given:
        raise InputError("sky_volume: name the volume, or give its file.")
    return volume_file.read(request.get("volume"), {**variables, **given})


def store_of(env: Environment, name: str) -> VolumeStore:
    provider = env.provider(name)
    if not isinstance(provider, KeepsVolumes):
        raise InputError(f"{provider.about.title} has no named volumes. They are on {_keepers()}.")
    return provider.volume_store


def keepers(env: Environment, infra: Infra) -> list[About]:
    """The providers to ask."""
    if infra.provider:
        return [about for about in [registry.about(infra.provider)] if about.capabilities.volumes]
    return [about for about in env.usable if about.capabilities.volumes]


def survey(
    env: Environment, infra: Infra, question: Callable[[VolumeStore], list[StoredVolume]]
) -> tuple[list[StoredVolume], locate.Answers[list[StoredVolume]]]:
    answers = locate.ask(env, keepers(env, infra), lambda provider: question(store_of(env, provider.about.name)))
    if infra.provider:
        answers.failures.update(answers.without_sdk)
    return [volume for found in answers.by_provider.values() for volume in found], answers


def is_within(infra: Infra, place: Place) -> bool:
    parts = zip(infra, (place.provider, place.region, place.zone), strict=True)
    return all(not wanted or not actual or wanted.lower() == actual.lower() for wanted, actual in parts)


def as_result(volume: StoredVolume, cluster_names: Mapping[str, str]) -> dict[str, Any]:
    """`cluster_names` is by the last part of each machine's id."""
    return {
        "kind": "volume",
        "name": volume.name,
        "id": volume.id,
        "owner": volume.owner,
        "infra": str(volume.place),
        "size_gib": round(volume.size, 3),
        "created_at": volume.created_at,
        "last_used_at": volume.last_used_at,
        "used_by": list(dict.fromkeys(cluster_names.get(user, user) for user in volume.users)),
    }


def apply(env: Environment, request: Request, wanted: WantedVolume | None = None) -> bool:
    """Returns whether something changed, or would."""
    wanted = wanted or wanted_by(request)
    if not wanted.infra.provider:
        wanted = replace(wanted, infra=wanted.infra._replace(provider=_sole_holder(env, wanted)))
    store = store_of(env, wanted.infra.provider or "")
    for key in wanted.config.keys() - set(store.config_keys):
        advice = values.did_you_mean(key, store.config_keys) or f" Its keys are: {', '.join(store.config_keys)}."
        raise InputError(
            f"{wanted.locate(f'config.{key}')}: a volume on {wanted.infra.provider} has no such key.{advice}"
        )
    store.check(wanted)
    volume = _existing(store, wanted)
    changed = _converge(env, request, store, wanted, volume) if volume else _create(env, request, store, wanted)
    if changed and not env.check_mode:
        volume = _existing(store, wanted)
    if volume:
        env.note(Part("volume", as_result(volume, {})))
    return changed


def _keepers() -> str:
    return listing(name for name in registry.names() if registry.about(name).capabilities.volumes)


def _sole_holder(env: Environment, wanted: WantedVolume) -> str:
    found, answers = survey(env, wanted.infra, lambda store: store.named(wanted))
    if answers.failures:
        raise SkyError(f"Can't tell where the volume {wanted.name!r} is. Say so with sky_infra.\n{answers.trouble}")
    holders = {volume.place.provider for volume in found}
    if len(holders) != 1:
        known = f"it is on {listing(sorted(holders))}" if holders else f"it can be made on {_keepers()}"
        raise InputError(f"{wanted.locate('infra')}: say where the volume {wanted.name!r} belongs; {known}.")
    return holders.pop()


def _existing(store: VolumeStore, wanted: WantedVolume) -> StoredVolume | None:
    named = store.named(wanted)
    there = [volume for volume in named if any(is_within(wanted.infra, place) for place in volume.places)]
    if named and not there:
        raise InputError(
            f"{wanted.locate('infra')}: the volume {wanted.name!r} is on {named[0].place}, and can't move. "
            "Name that place, or choose another name."
        )
    if len(there) > 1:
        raise _ambiguous(wanted.name, there)
    return there[0] if there else None


def _ambiguous(name: str, volumes: Sequence[StoredVolume]) -> InputError:
    each = listing(f"{volume.id} on {volume.place}" for volume in volumes)
    return InputError(
        f"Several volumes are named {name!r}: {each}. Nothing was changed. "
        "Say which with sky_infra or, to delete one, give its id."
    )


def _create(env: Environment, request: Request, store: VolumeStore, wanted: WantedVolume) -> bool:
    if wanted.use_existing:
        raise InputError(
            f"{wanted.locate('use_existing')}: there is no volume {wanted.name!r} on {wanted.infra.provider}. "
            "Correct the name or the place, or remove this key to have it made."
        )
    if not wanted.size:
        raise InputError(f"{wanted.locate('size')}: there is no volume {wanted.name!r} yet. Give a size for it.")
    place = store.place_for(wanted)
    env.differs(f"+ volume {wanted.name} of {wanted.size} GiB on {place}")
    if not env.check_mode:
        store.create(wanted, place, request.owner)
    verb = "Would create" if env.check_mode else "Created"
    env.say(
        f"{verb} the volume {wanted.name!r}, {wanted.size} GiB on {place}. It stays, and bills, until it is deleted."
    )
    return True


def _converge(
    env: Environment, request: Request, store: VolumeStore, wanted: WantedVolume, volume: StoredVolume
) -> bool:
    title = f"volume {volume.name!r} on {volume.place}"
    if not volume.is_ours:
        if not wanted.use_existing:
            raise InputError(
                f"The {title} was not made by Skylaunch, so nothing was changed. "
                "To use it as it is, set `use_existing: true`; or choose another name."
            )
        env.say(f"The {title} exists, with {volume.size:g} GiB. It is not ours, and is left as it is.")
        return False
    for key, value in wanted.config.items():
        if value.lower() != volume.config.get(key, "").lower():
            has = volume.config.get(key) or "none"
            raise InputError(
                f"{wanted.locate(f'config.{key}')}: the {title} has {has}, and that can't be changed here."
            )
    if wanted.size and wanted.size < volume.size:
        raise InputError(f"{wanted.locate('size')}: the {title} has {volume.size:g} GiB, and a volume can't shrink.")
    size = wanted.size if wanted.size and wanted.size > volume.size else None
    labels = {key: value for key, value in wanted.labels.items() if volume.labels.get(key) != value}
    if not (size or labels):
        env.say(f"The {title} is as wanted, with {volume.size:g} GiB.")
        return False
    _require_owner(request, volume)
    if labels:
        env.differs(*(f"+ label {key}={value}" for key, value in labels.items()))
        if not env.check_mode:
            store.put_labels(volume, labels)
        env.say(f"{'Would set' if env.check_mode else 'Set'} the labels {listing(labels)} of the {title}.")
    if size:
        env.differs(f"- size {volume.size:g} GiB", f"+ size {size} GiB")
        if not env.check_mode:
            store.grow(volume, size)
        later = " A cluster that has it mounted may see the room only after its next start." if volume.users else ""
        env.say(f"{'Would grow' if env.check_mode else 'Grew'} the {title} to {size} GiB.{later}")
    return True


def _require_owner(request: Request, volume: StoredVolume) -> None:
    if volume.owner not in (None, label_value(request.owner)):
        raise InputError(
            f"The volume {volume.name!r} belongs to {volume.owner}, so nothing was changed. "
            f"To act on it all the same, set sky_owner={volume.owner}."
        )


def _deletable(env: Environment, request: Request, wanted: WantedVolume) -> StoredVolume:
    """By its name or its id."""
    namespace = wanted.config.get("namespace")

    def is_meant(volume: StoredVolume) -> bool:
        is_there = is_within(wanted.infra, volume.place) and namespace in (None, volume.config.get("namespace"))
        return wanted.name in (volume.name, volume.id) and is_there

    listed, answers = survey(env, wanted.infra, lambda store: store.ours() + store.named(wanted))
    found = list({(volume.place, volume.id): volume for volume in listed if is_meant(volume)}.values())
    ours = [volume for volume in found if volume.is_ours]
    if len(ours) > 1:
        raise _ambiguous(wanted.name, ours)
    if answers.failures:  # that provider may hold the one that is meant
        raise SkyError(
            f"Nothing was deleted, as not every provider answered. Name the volume's place with sky_infra, "
            f"or try again.\n{answers.trouble}"
        )
    if found and not ours:
        raise InputError(f"The volume {wanted.name!r} on {found[0].place} was not made by Skylaunch, and is spared.")
    if not ours:
        asked = ", ".join(answers.by_provider) or "no provider, as none that has volumes is enabled"
        places = dict.fromkeys(one.place for one in listed if one.name == wanted.name)
        hint = f"One of that name is on {listing(places)}." if places else f"Asked: {asked}."
        similar = "" if places else values.did_you_mean(wanted.name, (one.name for one in listed))
        raise NotStoredError(f"Nothing was deleted: the volume {wanted.name!r} was not found. {hint}{similar}")
    _require_owner(request, ours[0])
    if ours[0].users:
        users = as_result(ours[0], _cluster_names(env, ours[0].place))["used_by"]
        raise InputError(
            f"The volume {wanted.name!r} is in use by {listing(users)}, and is spared. "
            "A stopped cluster holds its volumes too: run down on it first."
        )
    return ours[0]


def _cluster_names(env: Environment, place: Place) -> dict[str, str]:
    try:
        machines = env.provider(place.provider).machines(None, place)
    except SkyError:  # this only adds to a refusal
        return {}
    return {one.id.rpartition("/")[2]: f"the cluster {one.record.id.name!r}" for one in machines if one.record}


def delete(env: Environment, request: Request, wanted: WantedVolume | None = None) -> bool:
    """Returns whether there was one."""
    try:
        delete_existing(env, request, wanted or wanted_by(request))
    except NotStoredError as absence:
        env.say(str(absence))
        return False
    return True


def delete_existing(env: Environment, request: Request, wanted: WantedVolume) -> None:
    """With all that it holds."""
    volume = _deletable(env, request, wanted)
    env.differs(f"- volume {volume.name} on {volume.place}")
    if not env.check_mode:
        store_of(env, volume.place.provider).delete(volume)
    verb = "Would delete" if env.check_mode else "Deleted"
    env.say(f"{verb} the volume {volume.name!r}, {volume.size:g} GiB on {volume.place}.")
