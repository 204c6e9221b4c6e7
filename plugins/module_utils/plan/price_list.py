"""One provider's price list, as offers. Only the rows that can fit become objects."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain

from ..task.model import Accelerator, Resources
from . import fit, hosts
from .offer import Offer, Place
from .price_file import PriceFile, Shape
from .price_rows import Rows, SplitRows

# In place of a region and zone, for a type that waits in the queue. Both sort ahead of any place.
_UNREAD, _UNOPENED = (), ("",)


@dataclass(slots=True)
class _Product:
    """A machine that can be rented. Its price is the sum of its parts' prices in one place."""

    shape: Shape
    parts: tuple[Rows, ...]
    attached: bool = False  # the accelerator could go on another host as well
    priced: bool = True

    def known(self, price: float) -> float | None:
        """Lists write 0 where they have no price. Nothing is rented for free."""
        return price if price and self.priced else None


def _offer(place: Place, shape: Shape, use_spot: bool, price: float | None) -> Offer:
    instance_type, accelerator, cpus, memory, details = shape
    return Offer(place, instance_type, cpus, memory, accelerator, use_spot, price, None, details)


@dataclass
class PriceList:
    provider: str
    file: PriceFile = field(repr=False)
    source: str = ""  # the file that was read
    age_seconds: float | None = None  # None for a file that the user gave
    warnings: tuple[str, ...] = ()

    def offers(self, wanted: Resources | None = None) -> Iterator[Offer]:
        """The offers whose hardware, region and spot choice fit, by region, zone and type. With None, all of them."""
        products = self._products if wanted is None else self._fitting(wanted)
        for use_spot in (False, True) if wanted is None else (wanted.use_spot,):
            on_sale: defaultdict[tuple[str, str], list[tuple[Shape, float | None]]] = defaultdict(list)
            for product in products:
                for key, price in self._prices(product, use_spot).items():
                    on_sale[key].append((product.shape, product.known(price)))
            for key in sorted(on_sale):
                if place := self._place(wanted, key):
                    yield from [_offer(place, shape, use_spot, price) for shape, price in on_sale[key]]

    def by_price(self, wanted: Resources) -> Iterator[Offer]:
        """The same offers, cheapest first. A type's rows are split only once its turn has come."""
        products, use_spot = self._fitting(wanted), wanted.use_spot
        place_of = cache(partial(self._place, wanted))
        # A type waits at a rough floor, then at its lowest price. Those of several parts are few, and open at once.
        queue: list[tuple[float, tuple[str, ...], int]] = [
            (product.parts[0].floor(), _UNREAD, index) if len(product.parts) == 1 else (0.0, _UNOPENED, index)
            for index, product in enumerate(products)
        ]
        heapq.heapify(queue)
        while queue:
            price, key, index = heapq.heappop(queue)
            product = products[index]
            if key == _UNREAD:
                heapq.heappush(queue, (self._lowest(product.parts[0], use_spot), _UNOPENED, index))
            elif key == _UNOPENED:
                for where, cost in self._prices(product, use_spot).items():
                    heapq.heappush(queue, (product.known(cost) or math.inf, where, index))
            elif place := place_of(key):
                yield _offer(place, product.shape, use_spot, price if price < math.inf else None)

    def accelerators(self) -> set[Accelerator]:
        """Each name and count that is on sale somewhere."""
        found: set[Accelerator] = set()
        for product in self._products:
            accelerator = product.shape.accelerator
            if (
                accelerator
                and accelerator not in found
                and (self._prices(product, False) or self._prices(product, True))
            ):
                found.add(accelerator)
        return found

    def instance_types(self) -> set[str]:
        return {product.shape.instance_type for product in self._products if product.shape.instance_type}

    def _place(self, wanted: Resources | None, key: tuple[str, ...]) -> Place | None:
        place = Place(self.provider, key[0].strip(), key[1].strip() or None)
        return place if place.region and (wanted is None or fit.region_fits(wanted, place)) else None

    def _lowest(self, rows: Rows, use_spot: bool) -> float:
        """No row has a known price below this."""
        return min(filter(None, map(self.file.number, set(rows.prices(use_spot)))), default=math.inf)

    def _prices(self, product: _Product, use_spot: bool) -> dict[tuple[str, str], float]:
        """By region and zone. A row with no region is out of stock, and of two equal rows the cheaper counts."""
        number = self.file.number
        total: dict[tuple[str, str], float] | None = None
        for sales in product.parts:
            part: dict[tuple[str, str], float] = {}
            for region, zone, regular, spot in sales:
                price = number(spot if use_spot else regular)
                if region and price is not None and part.setdefault((region, zone), price) > price:
                    part[region, zone] = price
            total = part if total is None else {key: round(total[key] + part[key], 8) for key in total if key in part}
        return total or {}

    def _fitting(self, wanted: Resources) -> list[_Product]:
        if wanted.accelerator and wanted.accelerator.is_tpu and wanted.accelerator_args.get("tpu_vm", True):
            # A TPU VM's size follows from the TPU.
            wanted = Resources(instance_type=wanted.instance_type or hosts.TPU_VM, accelerator=wanted.accelerator)
        products = [product for product in self._products if not fit.unmet(wanted, product.shape)]
        if wanted.accelerator is None:
            products = [product for product in products if not product.attached]
        if wanted.instance_type:
            return products
        products = [product for product in products if product.priced and product.shape.instance_type != hosts.TPU_VM]
        if wanted.accelerator is None:
            return [product for product in products if hosts.runs_x86_linux(product.shape, product.shape.details)]
        if wanted.cpus or wanted.memory:
            return products
        accelerator = wanted.accelerator
        return [one for one in products if not one.attached or hosts.can_feed(accelerator, one.shape)] or products

    @cached_property
    def _products(self) -> list[_Product]:
        apart: dict[Accelerator, SplitRows] = {}
        for shape, sales in self.file.shapes:
            if shape.accelerator and not shape.instance_type:
                apart.setdefault(shape.accelerator, SplitRows([])).cells.extend(chain.from_iterable(sales))
        products = [
            _Product(Shape(hosts.TPU_VM, accelerator, None, None, {}), (sales,))
            for accelerator, sales in apart.items()
            if accelerator.is_tpu
        ]
        for shape, sales in self.file.shapes:
            if not shape.instance_type:
                continue
            if shape.accelerator or not hosts.hides_accelerator(shape.instance_type):
                products.append(_Product(shape, (sales,)))
                if apart and hosts.takes_attachments(shape):
                    products += [
                        _Product(shape._replace(accelerator=accelerator), (extra, sales), attached=True)
                        for accelerator, extra in apart.items()
                        if hosts.can_attach(accelerator, shape)
                    ]
            elif (included := hosts.built_in(shape.instance_type)) and included in apart:
                products.append(_Product(shape._replace(accelerator=included), (sales, apart[included])))
            else:
                products.append(_Product(shape._replace(accelerator=included), (sales,), priced=False))
        return sorted(products, key=lambda product: product.shape.instance_type or "")
