"""What follows a launch or an `exec`, whatever its outcome: the idle rule is let go, and `sky_down` is carried out."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..cluster.fleet import Fleet, status_of
from ..cluster.reaping import bill_while_stopped
from ..errors import NoGpuError, SkyError
from . import ending, history, locate, remembered
from .environment import Environment
from .model import Cluster, Part, Progress
from .nodes import open_nodes
from .request import Request


def finish(env: Environment, request: Request, progress: Progress, failed: bool) -> bool:
    """Returns whether the cluster was deleted."""
    cluster = progress.cluster
    if env.check_mode or not cluster or not cluster.machines:
        return False
    capabilities = env.provider(cluster.place.provider).about.capabilities
    is_due = progress.ends_cluster
    if is_due and request.get("down") and _is_called_off(env, cluster):
        is_due = False
        env.say("The cluster stays: a later launch or autostop has called sky_down off.")
    # After a failure before any job, the user's own hosts are given back. Rented ones are kept for a retry.
    has_no_use = failed and cluster.created and not progress.has_job
    if is_due or (has_no_use and (capabilities.own_machines or request.get("down"))):
        env.differs(f"- cluster {cluster.id.name}")
        return ending.tear_down(env, request, cluster).changed
    if progress.hold:
        try:
            with open_nodes(env, cluster) as nodes:
                nodes[0].agent.call_once("nodes.release", {"hold": progress.hold})
        except SkyError as error:
            if not failed:  # otherwise the failure itself says more
                env.warn(f"The idle rule is held off for up to an hour, as the head did not answer. {error}")
    if failed and capabilities.rented:
        env.say(f"The cluster {cluster.id.name!r} {_what_bills(env, request, cluster)}")
    return False


@contextlib.contextmanager
def undoing_without_gpus(env: Environment, request: Request, cluster: Cluster) -> Iterator[None]:
    """Machines that show no GPU are of no use for a retry, so those that this launch created go at once."""
    try:
        yield
    except NoGpuError as error:
        try:
            outcome = _undo(env, request, cluster)
        except SkyError as failure:
            outcome = f"What this launch created could not be deleted, and may still be billing. Run down. {failure}"
        raise NoGpuError(f"{error}\n{outcome}") from None


def _undo(env: Environment, request: Request, cluster: Cluster) -> str:
    name, added = cluster.id.name, [machine for machine in cluster.machines if machine.id in cluster.added]
    if cluster.created:
        env.differs(f"- cluster {name}")
        ending.tear_down(env, request, cluster)
        return f"The cluster {name!r}, which this launch created, has been deleted."
    if not added:
        return f"The cluster {name!r} existed before this launch, so it was left as it is."
    env.differs(*(f"- machine {machine.id}" for machine in added))
    provider = env.provider(cluster.place.provider)
    provider.cancel_requests(env.key, cluster.place)
    rest = Fleet(provider, env.key, cluster.place, request.covers).delete(added)
    history.saw(env, request, cluster.machines, ended=added)
    locate.with_machines(env, request, cluster, rest)
    return f"The machines that this launch added to {name!r} have been deleted: {', '.join(cluster.added)}."


def _is_called_off(env: Environment, cluster: Cluster) -> bool:
    """Whether the idle rule that this launch's `sky_down` set has given way to one that keeps the cluster."""
    try:
        with open_nodes(env, cluster) as nodes:
            rule = nodes[0].agent.call_once("nodes.idle_rule", {})
    except SkyError:  # a head that does not answer has called nothing off
        return False
    return rule is not None and not rule.get("down")


def _what_bills(env: Environment, request: Request, cluster: Cluster) -> str:
    """After a failure, which may be that the cluster was stopped or deleted meanwhile. The result is told too."""
    place, provider = cluster.place, env.provider(cluster.place.provider)
    try:
        machines = [each for each in provider.machines(env.key, place) if each.place.region == place.region]
    except SkyError as error:
        return f"may still be up, and billing: {place} does not say. Run status, or down. {error}"
    if status_of(machines) != cluster.status:
        locate.with_machines(env, request, cluster, machines)
    states = {machine.state for machine in machines} - {"deleting"}
    if not states:
        return "has no machine any more. Run down to remove what else it owned, or launch again."
    if states & {"starting", "running"}:
        if remembered.is_half_built(env.home, env.key):
            env.note(Part("cluster.status", "INIT"))
        return "is still up, and billing. Run launch again, or down."
    if states == {"failed"}:
        return "has lost its machines, whose disks may still be billed. Run launch again, or down."
    what = "is billed in full all the same" if bill_while_stopped(provider, machines) else "only its disks are billed"
    return f"is stopped, and {what}. Run start, or down."
