"""The size of a rented machine, where the task leaves it open. A cluster that exists is never held to it."""

from __future__ import annotations

from dataclasses import replace

from ..task.model import Amount, Resources
from . import fit, hosts
from .offer import Offer

GIB_PER_CPU = 4
CPUS = 8
# What a task that gives no size gets: the first of these (CPUs, GiB for each) that is on offer.
_MODEST_SIZES = ((CPUS, GIB_PER_CPU), (4, 4), (4, 2), (2, 4), (2, 2))
ANY = Amount(0, at_least=True)


def is_all_open(wanted: Resources) -> bool:
    return not (wanted.cpus or wanted.memory or wanted.accelerator or wanted.instance_type)


def modest_sizes(wanted: Resources) -> list[tuple[int, Resources]]:
    """For a task that leaves all open: each size to look for in turn, with its CPUs."""
    return [
        (cpus, replace(wanted, cpus=Amount(cpus, at_least=True), memory=Amount(ratio, per_cpu=True)))
        for cpus, ratio in _MODEST_SIZES
    ]


def steps(wanted: Resources) -> list[Resources]:
    """What to look for in turn: the default size, a smaller one, and last all that the task itself allows."""
    gpus = wanted.accelerator
    if wanted.memory or wanted.instance_type or (gpus and gpus.is_tpu):
        return [wanted]
    if wanted.cpus:
        return [*(replace(wanted, memory=_memory(wanted, ratio)) for ratio in (GIB_PER_CPU, 2)), wanted]
    if gpus:
        # Given no size, a price list puts an attached GPU on its usual host.
        lean = replace(wanted, cpus=Amount(4 * gpus.count, True), memory=Amount(15 * gpus.count, True))
        return [wanted, lean, replace(wanted, cpus=ANY)]
    return [wanted]


def shortfall(wanted: Resources, offer: Offer) -> str | None:
    """The words for a machine that is smaller than the default."""
    if wanted.memory or wanted.instance_type or offer.cpus is None or offer.memory is None:
        return None
    if wanted.cpus:
        usual = f"{GIB_PER_CPU} GiB for each CPU"
        is_enough = fit.amount_fits(_memory(wanted, GIB_PER_CPU), offer.memory, offer.cpus)
    elif wanted.accelerator:
        cpus = hosts.usual_cpus(wanted.accelerator)
        usual = f"{cpus:g} CPUs and {cpus * GIB_PER_CPU:g} GiB"
        is_enough = not hosts.taking_attachments([offer.instance_type or ""]) or can_feed(wanted, offer)
    else:
        usual = f"{CPUS} CPUs and {CPUS * GIB_PER_CPU} GiB"
        is_enough = offer.cpus >= CPUS and offer.memory >= CPUS * GIB_PER_CPU
    if is_enough:
        return None
    return (
        f"{offer.instance_type or 'The machine'} has {offer.memory:g} GiB for {offer.cpus:g} CPUs. "
        f"The default is {usual}, but no such machine fits the task. Set memory to choose for yourself."
    )


def can_feed(wanted: Resources, host: fit.Hardware) -> bool:
    """Whether the host is a sensible one for an attached accelerator."""
    cpus = hosts.usual_cpus(wanted.accelerator) if wanted.accelerator else 0
    return (host.cpus or 0) >= cpus and (host.memory or 0) >= GIB_PER_CPU * cpus


def _memory(wanted: Resources, gib_per_cpu: int) -> Amount:
    """GPUs often come with more CPUs than were asked for, and those need no memory."""
    if wanted.accelerator and wanted.cpus:
        return Amount(gib_per_cpu * wanted.cpus.value, at_least=True)
    return Amount(gib_per_cpu, per_cpu=True)
