"""Plans a task where its named volumes are, so that no failover puts a blank volume in the place of one."""

from __future__ import annotations

from ..cluster.failures import DeniedError
from ..cluster.volumes import StoredVolume
from ..errors import InputError, MissingSdkError, SkyError
from ..parallel import outcomes
from ..plan import fit
from ..plan.choice import Choice
from ..plan.columns import listing
from ..plan.offer import Place
from ..task.infra import Infra
from ..task.model import Resources, Task, Volume
from ..task.volume_file import WantedVolume
from .environment import Environment
from .volumes import store_of


def where_attachable(env: Environment, task: Task, choices: list[Choice]) -> list[Choice]:
    """Those whose machines could have all of the task's volumes."""
    providers = dict.fromkeys(choice.offer.place.provider for choice in choices)
    obstacles = {
        name: why for name in providers if (why := store_of(env, name).why_not_for(task.volumes, task.num_nodes))
    }
    if len(obstacles) == len(providers):
        raise InputError("\n".join(obstacles.values()))
    choices = [choice for choice in choices if choice.offer.place.provider not in obstacles]
    for volume in task.volumes:
        if volume.name and volume.options.get("storage_type") != "instance":
            choices = _beside(env, task, volume, choices, obstacles)
    for name, why in obstacles.items():
        env.say(f"{name} is left out: {why}")
    return choices


def _beside(
    env: Environment, task: Task, volume: Volume, choices: list[Choice], obstacles: dict[str, str]
) -> list[Choice]:
    where = task.locate(f"volumes.{volume.path}")
    found, asked, is_certain = _look_for(env, task, volume.name or "")
    if not found:
        if is_certain and not (volume.options.get("size") or volume.options.get("disk_size")):
            raise InputError(
                f"{where}: there is no volume {volume.name!r} on {listing(asked, 'or')}. "
                "Correct the name, make it with volumes_apply, or give it a size."
            )
        if is_certain and not volume.options.get("auto_delete"):
            env.say(
                f"The volume {volume.name!r} will be new and blank. It outlives the cluster, and bills until deleted."
            )
        return choices
    homes = [place for one in found for place in one.places]
    beside = [choice for choice in choices if any(_reaches(choice.offer.place, home) for home in homes)]
    if not beside:
        why = obstacles.get(homes[0].provider) or "No machine that the task allows is there. Widen `resources`."
        raise InputError(f"{where}: the volume {volume.name!r} is on {listing(homes)}, and can't move. {why}")
    if len(beside) < len(choices):
        env.say(f"The volume {volume.name!r} is on {listing(homes)}, so the task is planned only there.")
    return beside


def _reaches(place: Place, home: Place) -> bool:
    is_near = (place.provider, place.region) == (home.provider, home.region)
    return is_near and (not place.zone or fit.zone_fits(Resources(zone=home.zone), place))


def _look_for(env: Environment, task: Task, name: str) -> tuple[list[StoredVolume], list[str], bool]:
    """The volumes of that name, who was asked, and whether all answered. A provider without offers counts too."""
    keepers = [about for about in env.enabled if about.capabilities.volumes]
    # Without a provider, a region is most likely a cloud's, and so no Kubernetes context.
    wanted = dict.fromkeys(
        Infra(about.name, one.region if one.provider and not about.capabilities.rented else None)
        for about in keepers
        for one in task.resources
        if one.provider in (None, about.name)
    )
    places = [infra for infra in wanted if env.has_credentials(infra.provider or "")]
    answers = outcomes(lambda infra: store_of(env, infra.provider or "").named(WantedVolume(name, infra)), places)
    found = [volume for answer in answers if not isinstance(answer, Exception) for volume in answer]
    failures = {infra: answer for infra, answer in zip(places, answers, strict=True) if isinstance(answer, Exception)}
    for infra, failure in failures.items():
        if not isinstance(failure, SkyError) or isinstance(failure, InputError):
            raise failure
        # Who may not use a provider has put no volume there. One that is silent may hold it.
        if not (found or env.check_mode or isinstance(failure, DeniedError | MissingSdkError)):
            raise SkyError(f"Can't tell whether the volume {name!r} is on {infra.provider}. {failure}")
        if not isinstance(failure, MissingSdkError):
            env.warn(f"Can't look for the volume {name!r} on {infra.provider}. {failure}")
    asked = list(dict.fromkeys(infra.provider or "" for infra in places))
    return found, asked, not failures and len(places) == len(wanted)
