"""Named volumes on Kubernetes: PersistentVolumeClaims. Each namespace of each context has names of its own."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Mapping, Sequence

from ...cluster.failures import ProviderError
from ...cluster.volumes import USED_LABEL, VOLUME_LABEL, StoredVolume, VolumeStore, own_labels, used_at
from ...errors import InputError
from ...plan.offer import Place
from ...task import values
from ...task.volume_file import WantedVolume
from ...waiting import Say, wait_for
from . import pods
from .about import ABOUT
from .api import CLAIM, POD, Api, ExistsError, Object
from .manifests import check_labels
from .rendering import render
from .settings import is_object_name
from .sites import Sites
from .usage import quantity

_MODES = ("ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadOnlyMany")
_GONE_SECONDS = 120


class Volumes(VolumeStore):
    config_keys = ("namespace", "storage_class_name", "access_mode")

    def __init__(self, sites: Sites, say: Say) -> None:
        self._sites, self._say = sites, say

    def ours(self) -> list[StoredVolume]:
        found = self._sites.labelled(CLAIM, VOLUME_LABEL)
        mounters = {site: self._pods(*site) for site in {(one.context, one.namespace) for one in found}}
        listed = [_stored(one.context, one.item, mounters[one.context, one.namespace]) for one in found]
        return [volume for volume in listed if volume.is_ours]

    def named(self, wanted: WantedVolume) -> list[StoredVolume]:
        def in_context(context: str) -> list[StoredVolume]:
            namespace = self._namespace(wanted, context)
            claim = self._sites.api(context).get(CLAIM, namespace, wanted.name)
            return [_stored(context, claim, self._pods(context, namespace))] if claim else []

        contexts = self._sites.allowed(wanted.infra.region) if is_object_name(wanted.name) else []
        return self._sites.ask_each(contexts, in_context)

    def check(self, wanted: WantedVolume) -> None:
        for key, name in (("name", wanted.name), ("config.namespace", wanted.config.get("namespace", "default"))):
            if not is_object_name(name):
                values.reject(name, wanted.locate(key), "a name in lower-case letters, digits and hyphens")
        if reserved := [key for key in wanted.labels if key.startswith("skylaunch-")]:
            raise InputError(
                f"{wanted.locate('labels')}: names that start with skylaunch- are reserved: {reserved[0]}."
            )
        check_labels(wanted.labels)
        _mode(wanted)

    def place_for(self, wanted: WantedVolume) -> Place:
        return Place(ABOUT.name, self._sites.allowed(wanted.infra.region)[0])

    def create(self, wanted: WantedVolume, place: Place, owner: str) -> None:
        context = place.region or ""
        settings, namespace = self._sites.settings(context), self._namespace(wanted, context)
        claim = render(
            "claim",
            name=wanted.name,
            labels={**settings.labels, **wanted.labels, **own_labels(wanted.name, owner)},
            annotations={**settings.annotations, pods.CONTEXT_ANNOTATION: context},
            owners=None,
            size=f"{wanted.size}Gi",
            access_mode=_mode(wanted),
            storage_class=wanted.config.get("storage_class_name"),
        )
        self._sites.remember(context, namespace)
        with contextlib.suppress(ExistsError):
            self._sites.api(context).create(CLAIM, namespace, claim)

    def grow(self, volume: StoredVolume, size: int) -> None:
        self._patch(volume, {"spec": {"resources": {"requests": {"storage": f"{size}Gi"}}}})

    def put_labels(self, volume: StoredVolume, labels: Mapping[str, str]) -> None:
        self._patch(volume, {"metadata": {"labels": dict(labels)}})

    def delete(self, volume: StoredVolume) -> None:
        api, namespace = self._sites.api(volume.place.region or ""), volume.config["namespace"]
        # The server would accept it, and delete the claim when its last pod has gone.
        if users := _users(volume.name, self._pods(api.context, namespace)):
            raise ProviderError(f"The volume {volume.name} is in use by {', '.join(users)}.")
        api.delete(CLAIM, namespace, volume.name)
        what = f"the claim {volume.id} to go, as it will once no pod mounts it"
        wait_for(lambda: not api.get(CLAIM, namespace, volume.name), what, _GONE_SECONDS, self._say, 1.0)

    def _patch(self, volume: StoredVolume, changes: Object) -> None:
        self._sites.api(volume.place.region or "").patch(CLAIM, volume.config["namespace"], volume.name, changes)

    def _namespace(self, wanted: WantedVolume, context: str) -> str:
        return wanted.config.get("namespace") or self._sites.namespace(context)

    def _pods(self, context: str, namespace: str) -> list[Object]:
        return list(self._sites.api(context).items(POD, namespace))


def note_use(api: Api, namespace: str, names: Iterable[str]) -> None:
    """Kubernetes keeps no time of a claim's last use. A failure to note it stops nothing."""
    for name in names:
        with contextlib.suppress(ProviderError):
            claim = api.get(CLAIM, namespace, name)
            if claim and _stored(api.context, claim, ()).is_ours:
                api.patch(CLAIM, namespace, name, {"metadata": {"annotations": {USED_LABEL: str(int(time.time()))}}})


def _mode(wanted: WantedVolume) -> str:
    return values.choice(wanted.config.get("access_mode", _MODES[0]), wanted.locate("config.access_mode"), _MODES)


def _users(name: str, candidates: Sequence[Object]) -> tuple[str, ...]:
    return tuple(pod["metadata"]["name"] for pod in candidates if name in pods.claims_of(pod))


def _stored(context: str, claim: Object, candidates: Sequence[Object]) -> StoredVolume:
    metadata, spec = claim["metadata"], claim["spec"]
    config = {
        "namespace": metadata["namespace"],
        "storage_class_name": spec.get("storageClassName") or "",
        "access_mode": ",".join(spec["accessModes"]),
    }
    return StoredVolume(
        name=metadata["name"],
        id="{namespace}/{name}".format(**metadata),
        places=(Place(ABOUT.name, context),),
        size=quantity(spec["resources"]["requests"]["storage"]) / 2**30,
        labels=metadata.get("labels") or {},
        config=config,
        users=_users(metadata["name"], candidates),
        created_at=pods.seconds(metadata.get("creationTimestamp")),
        last_used_at=used_at(metadata.get("annotations") or {}),
    )
