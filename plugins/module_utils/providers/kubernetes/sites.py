"""Where clusters may be launched, and where they are looked for: contexts, and the namespaces in each."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ...cluster.failures import DeniedError, ProviderError
from ...cluster.identity import KEY_PATTERN
from ...cluster.provider import Context
from ...cluster.record import CLUSTER_LABEL
from ...errors import InputError
from ...node.stages import read_record, write_private
from ...parallel import outcomes
from ...plan.offer import Place
from . import settings
from .about import ABOUT
from .api import Api, ForbiddenError, Kind, Object
from .credentials import Credentials
from .objects import cluster_of
from .pods import CONTEXT_ANNOTATION, annotation

T = TypeVar("T")
MEMORY_FORMAT = 1


@dataclass(frozen=True)
class Found:
    context: str
    kind: Kind
    item: Object

    @property
    def name(self) -> str:
        return self.item["metadata"]["name"]

    @property
    def namespace(self) -> str:
        return self.item["metadata"]["namespace"]

    @property
    def place(self) -> Place:
        return Place(ABOUT.name, self.context)


class Sites:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.credentials = Credentials(context.environ)
        self._memory_file = context.home / "kubernetes-namespaces.json"
        self._apis: dict[str, Api] = {}
        self._narrow: set[tuple[str, Kind]] = set()  # may be listed in single namespaces only
        self._may_delete: dict[tuple[str, str], bool] = {}  # in namespaces that a search came upon
        self._passed_over: set[str] = set()

    def api(self, context: str) -> Api:
        return self._apis.setdefault(context, Api(context, partial(self.credentials.endpoint, context)))

    def settings(self, context: str) -> settings.Settings:
        return settings.for_context(self._context.settings, context)

    def namespace(self, context: str) -> str:
        """Where a new cluster goes."""
        return self.settings(context).namespace or self.api(context).endpoint.namespace

    def allowed(self, named: str | None = None) -> list[str]:
        """The contexts to launch in: the one that is named, else `allowed_contexts`, else the current one."""
        known = self._known()
        listed = settings.allowed_contexts(self._context.settings, known)
        if named:
            choices = known if listed is None else [name for name in listed if name in known]
            matches = [name for name in choices if name == named] or [c for c in choices if c.lower() == named.lower()]
            if not matches:
                source = "Your credentials have" if listed is None else "config.kubernetes.allowed_contexts allows"
                raise DeniedError(f"The context {named!r} can't be used. {source}: {', '.join(choices)}.", "region")
            return matches[:1]
        if listed is None:
            return known[:1]
        if not any(name in known for name in listed):
            raise InputError(f"config.kubernetes.allowed_contexts names none of your contexts: {', '.join(known)}.")
        return [name for name in listed if name in known]

    def ask_each(self, contexts: Sequence[str], ask: Callable[[str], list[T]], needed: Sequence[str] = ()) -> list[T]:
        """All at once. A context that fails is reported and left out, unless it is `needed` or none is left."""
        answers = outcomes(ask, contexts)
        for context, answer in zip(contexts, answers, strict=True):
            if isinstance(answer, Exception):
                if context in needed or not isinstance(answer, ProviderError):
                    raise answer
                if all(isinstance(other, Exception) for other in answers):
                    raise answer
                if context not in self._passed_over:
                    self._context.say(f"Left out the context {context}: {answer}")
                self._passed_over.add(context)
        return [item for answer in answers if not isinstance(answer, Exception) for item in answer]

    def find(self, kinds: Sequence[Kind], key: str | None, near: Place | None) -> list[Found]:
        """The objects of one cluster or of all, wherever an earlier launch with other settings may have put them."""
        return self._search(near, lambda context: self._find_in(context, kinds, key))

    def labelled(self, kind: Kind, label: str) -> list[Found]:
        """Those that have a label, wherever `find` would look."""
        return self._search(
            None, lambda context: [Found(context, kind, one) for one in self._list(context, kind, label)]
        )

    def _search(self, near: Place | None, look_in: Callable[[str], list[Found]]) -> list[Found]:
        if near and near.region:
            contexts = needed = [near.region]
        else:
            known = self._known()
            needed = [*self.allowed(), *(name for name in self._remembered() if name in known)]
            is_limited = self._context.settings.get("allowed_contexts") is not None
            others = [] if is_limited else [name for name in known if name not in self._passed_over]
            contexts = list(dict.fromkeys([*needed, *others]))
        found = self.ask_each(contexts, look_in, needed)
        # Two contexts may lead to one server. An object then belongs to the one that made it.
        found.sort(key=lambda one: annotation(one.item, CONTEXT_ANNOTATION) == one.context)
        return list({one.item["metadata"]["uid"]: one for one in found}.values())

    def remember(self, context: str, namespace: str) -> None:
        """A cache, for users who may not search every namespace."""
        memory = self._remembered()
        if namespace not in memory.get(context, ()):
            memory[context] = [*memory.get(context, ()), namespace]
            write_private(self._memory_file, json.dumps({"format": MEMORY_FORMAT, "namespaces": memory}))

    def _remembered(self) -> dict[str, list[str]]:
        return dict(read_record(self._memory_file).get("namespaces") or {})

    def _known(self) -> list[str]:
        if known := self.credentials.contexts():
            return known
        raise DeniedError(f"There are no credentials for Kubernetes. {ABOUT.credentials_hint}")

    def _find_in(self, context: str, kinds: Sequence[Kind], key: str | None) -> list[Found]:
        if key is not None and not KEY_PATTERN.fullmatch(key):  # it goes into a selector
            raise InputError(f"{key!r} is not the key of a cluster.")
        selector = f"{CLUSTER_LABEL}={key}" if key else CLUSTER_LABEL
        found = (Found(context, kind, item) for kind in kinds for item in self._list(context, kind, selector))
        return [one for one in found if _is_named_for_its_cluster(one.item)]

    def _list(self, context: str, kind: Kind, selector: str) -> list[Object]:
        api, usual = self.api(context), self.namespace(context)
        if (context, kind) not in self._narrow:
            try:
                everywhere = list(api.items(kind, None, selector))
            except ForbiddenError:
                self._narrow.add((context, kind))
            else:
                return [item for item in everywhere if self._is_ours(context, item["metadata"]["namespace"])]
        met = [namespace for (there, namespace), may in self._may_delete.items() if may and there == context]
        namespaces = dict.fromkeys([usual, api.endpoint.namespace, *self._remembered().get(context, ()), *met])
        items: list[Object] = []
        refusals = []
        for namespace in namespaces:
            try:
                items += api.items(kind, namespace, selector)
            except ForbiddenError as error:
                refusals.append(error)
        # Of a kind that we may not see, such as roles, we have made none.
        if kind.name == "Pod" and len(refusals) == len(namespaces):
            raise refusals[0]
        return items

    def _is_ours(self, context: str, namespace: str) -> bool:
        """Another team's cluster may have the same owner and name, in a namespace that we can only look at."""
        if namespace == self.namespace(context):
            return True
        if (context, namespace) not in self._may_delete:
            self._may_delete[context, namespace] = self.api(context).may("delete", "pods", namespace)
        return self._may_delete[context, namespace]


def _is_named_for_its_cluster(item: Object) -> bool:
    """Something that only carries a copy of our label is not ours."""
    key = cluster_of(item) or ""
    return bool(KEY_PATTERN.fullmatch(key)) and item["metadata"]["name"].startswith(key)
