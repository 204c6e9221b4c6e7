"""One provider's price list, as offers. Only the rows that can fit become objects."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain
from operator import itemgetter

from ..task.model import Accelerator, Resources
from . import default_size, fit, hosts, selling, special_types
from .offer import Offer, Place
from .price_file import PriceFile, Rows, Size

# In place of a region and zone, for a type that waits in the queue. It sorts ahead of any place.
_UNOPENED = ()


@dataclass(slots=True)
class _Family:
    """Instance types of one size. A type's price in a place is that of its own rows, plus that of `extra`."""

    size: Size
    types: Mapping[str, Rows]
    extra: Rows | None = None
    attached: bool = False  # the accelerator could go on another host as well
    priced: bool = True
    doubts: selling.Doubts | None = None  # of the on-demand prices in `extra`

    def only(self, names: Iterable[str]) -> _Family:
        types = {name: self.types[name] for name in names}
        return _Family(self.size, types, self.extra, self.attached, self.priced, self.doubts)


@dataclass
class PriceList:
    provider: str
    file: PriceFile = field(repr=False)
    source: str = ""  # the file that was read
    age_seconds: float | None = None  # None for a file that the user gave
    warnings: tuple[str, ...] = ()
    terms: selling.Terms = field(default_factory=selling.Terms)

    def offers(self, wanted: Resources | None = None) -> Iterator[Offer]:
        """The offers whose hardware, region and spot choice fit, by region, zone and type. With None, all of them."""
        families = self._families if wanted is None else self._fitting(wanted)
        types = sorted(((name, family) for family in families for name in family.types), key=itemgetter(0))
        place_of = cache(partial(self._place, wanted))
        for use_spot in (False, True) if wanted is None else (wanted.use_spot,):
            on_sale: defaultdict[tuple[str, str], list[Offer]] = defaultdict(list)
            for name, family in types:
                for key, price in self._prices(family, name, use_spot).items():
                    if place := place_of(key):
                        on_sale[key].append(self._offer(family, name, key, place, use_spot, price))
            for key in sorted(on_sale):
                yield from on_sale[key]

    def by_price(self, wanted: Resources) -> Iterator[Offer]:
        """The same offers, cheapest first. A type waits at its lowest price, and is opened only in its turn."""
        families, use_spot = self._fitting(wanted), wanted.use_spot
        place_of = cache(partial(self._place, wanted))
        queue: list[tuple[float, tuple[str, ...], str, int]] = [
            (self._lowest(family, name, use_spot), _UNOPENED, name, index)
            for index, family in enumerate(families)
            for name in family.types
        ]
        heapq.heapify(queue)
        while queue:
            price, key, name, index = heapq.heappop(queue)
            if key == _UNOPENED:
                for where, cost in self._prices(families[index], name, use_spot).items():
                    heapq.heappush(queue, (cost if cost and families[index].priced else math.inf, where, name, index))
            elif place := place_of(key):
                yield self._offer(families[index], name, key, place, use_spot, price)

    def accelerators(self) -> set[Accelerator]:
        """Each name and count that is on sale somewhere."""
        found: set[Accelerator] = set()
        for family in self._families:
            accelerator = family.size.accelerator
            prices = (self._prices(family, name, use_spot) for name in family.types for use_spot in (False, True))
            if accelerator and accelerator not in found and any(prices):
                found.add(accelerator)
        return found

    def instance_types(self) -> set[str]:
        return {name for family in self._families for name in family.types}

    def _offer(
        self, family: _Family, name: str, key: tuple[str, ...], place: Place, use_spot: bool, price: float
    ) -> Offer:
        """Lists write 0 where they have no price. Nothing is rented for free."""
        accelerator, cpus, memory, details = family.size
        if family.priced and 0 < price < math.inf:
            return Offer(place, name, cpus, memory, accelerator, use_spot, price, None, details)
        why = None if use_spot else (family.doubts or {}).get((key[0], key[1]))
        if not use_spot and self._needs_reservation(name):
            why = selling.ONLY_RESERVED
        return Offer(place, name, cpus, memory, accelerator, use_spot, None, None, details, why)

    def _needs_reservation(self, name: str) -> bool:
        return not (self.terms.queued or selling.is_on_demand(self.provider, name))

    def _place(self, wanted: Resources | None, key: tuple[str, ...]) -> Place | None:
        place = Place(self.provider, key[0].strip(), key[1].strip() or None)
        return place if place.region and (wanted is None or fit.region_fits(wanted, place)) else None

    def _lowest(self, family: _Family, name: str, use_spot: bool) -> float:
        """No known price is below this. Types with an extra are few, and open at once."""
        if family.extra is not None:
            return 0.0
        written = set(family.types[name].prices(use_spot))
        return min(filter(None, map(self.file.number, written)), default=math.inf)

    def _prices(self, family: _Family, name: str, use_spot: bool) -> dict[tuple[str, str], float]:
        """By region and zone. A row with no region is out of stock, and of two equal rows the cheaper counts."""
        prices = self._listed(family.types[name], use_spot)
        if family.extra is not None:
            extra = self._listed(family.extra, use_spot)
            if family.doubts and not use_spot:
                extra |= dict.fromkeys(family.doubts, 0.0)
            # A host may be listed at 0 because its GPUs' price covers it, but not the other way round.
            prices = {key: extra[key] and round(prices[key] + extra[key], 8) for key in prices if key in extra}
        if not use_spot and self._needs_reservation(name):
            return dict.fromkeys(prices, 0.0) if self.terms.reserved else {}
        return prices

    def _listed(self, sales: Rows, use_spot: bool) -> dict[tuple[str, str], float]:
        number = self.file.number
        prices: dict[tuple[str, str], float] = {}
        for region, zone, regular, spot in sales:
            price = number(spot if use_spot else regular)
            if region and price is not None and prices.setdefault((region, zone), price) > price:
                prices[region, zone] = price
        return prices

    def _fitting(self, wanted: Resources) -> list[_Family]:
        if wanted.accelerator and wanted.accelerator.is_tpu and wanted.accelerator_args.get("tpu_vm", True):
            # A TPU VM's size follows from the TPU.
            wanted = Resources(instance_type=wanted.instance_type or hosts.TPU_VM, accelerator=wanted.accelerator)
        families = [one for one in self._families if set(fit.unmet(wanted, one.size)) <= {"instance_type"}]
        if wanted.accelerator is None:
            families = [one for one in families if not one.attached]
        if wanted.instance_type:
            return [one.only(filter(partial(fit.same_name, wanted.instance_type), one.types)) for one in families]
        families = [one for one in families if one.priced and hosts.TPU_VM not in one.types]
        families = [one.only(self._chosen_unnamed(one, wanted)) for one in families]
        if wanted.accelerator is None or wanted.cpus or wanted.memory:
            return families
        return [one for one in families if not one.attached or default_size.can_feed(wanted, one.size)] or families

    def _chosen_unnamed(self, family: _Family, wanted: Resources) -> Iterable[str]:
        names = special_types.ordinary(self.provider, family.types)
        return names if wanted.accelerator else hosts.running_x86_linux(names, family.size, family.size.details)

    @cached_property
    def _families(self) -> list[_Family]:
        apart: dict[Accelerator, Rows] = {}
        for size, types in self.file.sizes:
            if size.accelerator and "" in types:
                apart.setdefault(size.accelerator, Rows([])).cells.extend(chain.from_iterable(types[""]))
        tpus = [_Family(Size(one, None, None, {}), {hosts.TPU_VM: rows}) for one, rows in apart.items() if one.is_tpu]
        machines = (family for size, types in self.file.sizes for family in _families_of(size, types, apart))
        doubts = {} if self.terms.queued else selling.queued_rates(apart, self.file.number)

        def with_doubts(family: _Family) -> _Family:
            gpus = family.size.accelerator
            return replace(family, doubts=doubts[gpus]) if gpus in doubts and family.extra else family

        return [*tpus, *(with_doubts(family) for family in machines if family.types)]


def _families_of(size: Size, types: Mapping[str, Rows], apart: Mapping[Accelerator, Rows]) -> Iterator[_Family]:
    """The types of one size as they are listed, and with the accelerators that are priced `apart`."""
    listed = dict(types)
    listed.pop("", None)
    if hosts.TPU_VM in listed:
        yield _Family(size, {hosts.TPU_VM: listed.pop(hosts.TPU_VM)})
    if size.accelerator:
        yield _Family(size, listed)
        return
    for name in hosts.hiding_accelerators(listed):
        included = hosts.built_in(name)
        extra = apart.get(included) if included else None
        yield _Family(size._replace(accelerator=included), {name: listed.pop(name)}, extra, priced=extra is not None)
    yield _Family(size, listed)
    if apart and (attachable := {name: listed[name] for name in hosts.taking_attachments(listed)}):
        for accelerator, extra in apart.items():
            if hosts.can_attach(accelerator, size):
                yield _Family(size._replace(accelerator=accelerator), attachable, extra, attached=True)
