"""What Seeweb says of a plan: where it is in stock, which image it gets, and its size."""

from __future__ import annotations

import re
from typing import Any

from ...cluster.failures import ProviderError
from ...plan.offer import Offer, Place
from ...task.model import Accelerator
from ..gpu_names import model_name


def regions(plan: Any) -> list[str]:
    return [each["region"] for each in plan["region_availables"]] if plan else []


def default_image(plan: Any, has_gpus: bool) -> str:
    pattern = r"ubuntu-\d{4}(-uefi)?" + ("-nvidia-driver" if has_gpus else "")
    active = [image["name"] for image in plan["os_availables"] if image["active_flag"]]
    fitting = [name for name in active if re.fullmatch(pattern, name)]
    if has_gpus:  # an H200 needs UEFI
        fitting = [name for name in fitting if "-uefi" in name] or fitting
    if plan.get("default_image") in fitting:
        return plan["default_image"]
    if not fitting:
        raise ProviderError(
            f"Seeweb lists no Ubuntu image for {plan['name']}. Name one in resources.image_id.", "offer"
        )
    return max(fitting)


def offer_of(server: Any, price: float | None) -> Offer:
    size, gpus = server["plan_size"], None
    if count := int(size.get("gpu") or 0):
        # Price lists leave a GPU's memory out of its name: `A100 80GB` is an A100.
        gpus = Accelerator(model_name(re.sub(r"\d+GB", "", size.get("gpu_label") or "GPU")), count)
    hardware = (server["plan"], float(size["core"]), float(size["ram"]) / 1024, gpus)
    return Offer(Place("seeweb", server["location"]), *hardware, price=price)
