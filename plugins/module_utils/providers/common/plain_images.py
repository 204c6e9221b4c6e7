"""For providers whose default GPU image has a driver, and whose plain distributions have none."""

from __future__ import annotations

import re
from typing import ClassVar

from ...cluster.abilities import KnowsDrivers
from ...plan.offer import Offer
from ...task.model import Resources


class HasPlainImages(KnowsDrivers):
    plain_image: ClassVar[str]  # a pattern for their names

    def why_no_driver(self, offer: Offer, resources: Resources) -> str | None:
        image = resources.image_in(offer.place.region) or ""
        if not re.fullmatch(self.plain_image, image):
            return None
        return f"The image {image} has no GPU driver. Install one in setup, or leave out resources.image_id."
