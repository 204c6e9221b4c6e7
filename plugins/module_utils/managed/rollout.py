"""Which of a service's replicas stay, which go, and which are missing (pure)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..serving.scaling import Mix
from .serve_model import BLUE_GREEN, Replica


@dataclass(frozen=True)
class Moves:
    keep: list[Replica]  # of the wanted version; one that drains is called back
    old: list[Replica]  # of other versions, which stay for now; the least needed last
    drain: list[Replica]
    missing: list[bool]  # for each, whether it is spot
    admits: bool  # whether those that are kept may have traffic


def _worth(replica: Replica) -> tuple[bool, bool, bool, bool, int]:
    is_staying = replica.draining_since is None
    return (not replica.is_answering, not is_staying, replica.state != "ready", replica.host is None, replica.number)


def plan(replicas: Sequence[Replica], folder: str, wanted: Mix, needed: int, mode: str) -> Moves:
    """`needed` replicas carry the load. `wanted` may be more: on-demand ones stand in while spot ones start."""
    alive = sorted((each for each in replicas if each.state != "ending"), key=_worth)
    keep: list[Replica] = []
    missing: list[bool] = []
    for is_spot, count in ((True, wanted.spot), (False, wanted.on_demand)):
        mine = [each for each in alive if each.folder == folder and each.is_spot == is_spot][:count]
        keep += mine
        missing += [is_spot] * (count - len(mine))
    # A change of the mix is an update too: the surplus of one kind serves until the other kind does.
    kept = {each.number for each in keep}
    others = [each for each in alive if each.number not in kept and each.draining_since is None]
    lack = max(0, needed - sum(each.is_answering for each in keep))
    able = [each for each in others if each.is_admitted and each.state == "ready"]
    waits_for_all = mode == BLUE_GREEN and lack > 0 and any(each.serves and each.folder != folder for each in able)
    old = able if waits_for_all else able[:lack]
    staying = {each.number for each in old}
    return Moves(keep, old, [each for each in others if each.number not in staying], missing, not waits_for_all)


def within_cap(prices: Sequence[float], room: float) -> list[float]:
    """For as many of the launches as fit, the most that each may cost. Together they have all the room."""
    fitting: list[float] = []
    for price in prices:
        if sum(fitting) + price > room + 1e-9:
            break
        fitting.append(price)
    spare = max(0.0, room - sum(fitting)) / (len(fitting) or 1)
    return [price + spare for price in fitting]


def spread(places: Sequence[str], taken: Sequence[str], ahead: int) -> list[str]:
    """`places`, the least taken first. `ahead` launches are choosing from them in the same way at this moment."""
    counts = {place: taken.count(place) for place in places}
    for _launch in range(ahead if places else 0):
        counts[min(counts, key=counts.__getitem__)] += 1
    return sorted(counts, key=counts.__getitem__)
