"""A launch goes on only if each node's jobs see the accelerators that were paid for. See docs/gpus.md."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..cluster.abilities import KnowsDrivers
from ..cluster.model import Machine
from ..errors import NoGpuError, NoToolkitError, SkyError
from ..node.stages import digest_of
from ..parallel import outcomes
from ..providers import registry
from ..remote.channel import ConnectionLostError
from ..task.model import Accelerator
from .environment import Environment
from .model import Cluster, Nodes
from .nodes import Node, open_nodes, raise_failures, with_facts
from .request import Request

_STAGE, _CONTAINER_STAGE, _GENERATION_STAGE = "gpus", "container", "setup-container"
_VERSION = 1
_Stages = Mapping[str, str]
# The makers of `node.gpus`. What is not named here, such as a TPU, is not checked.
_MAKERS = {
    "nvidia": r"G?[ABHKLMPT]\d|V100|[RG]TX|NVIDIA|TESLA|QUADRO|GEFORCE|TITAN",
    "amd": r"(AMD.?)?MI\d{3}",
    "neuron": r"INFERENTIA|TRAINIUM",
}
_FINDS_THE_DRIVER = re.compile(r"PATH|(LD|CUDA|NVIDIA)_\w+")
_WAY_OUT = "If setup installs the driver, or the job needs no GPU, set sky_check_gpus=false."


def maker_of(name: str) -> str | None:
    return next((maker for maker, pattern in _MAKERS.items() if re.match(pattern, name, re.IGNORECASE)), None)


@dataclass(frozen=True)
class _Paid:
    accelerator: Accelerator
    maker: str
    in_container: bool  # one that we start on the node

    @property
    def count(self) -> int:
        """CUDA shows a process only one slice of a divided GPU."""
        return 1 if "MIG" in self.accelerator.name.upper() else math.ceil(self.accelerator.count)


def _paid_for(env: Environment, cluster: Cluster) -> _Paid | None:
    """None unless this is a launch, on machines that we created, with accelerators that we can ask about."""
    if env.check_mode or cluster.choice is None or cluster.is_restart or not cluster.machines:
        return None
    capabilities = registry.about(cluster.place.provider).capabilities
    accelerator = (cluster.machines[0].record or cluster.machines[0].offer or cluster.choice.offer).accelerator
    if capabilities.own_machines or not accelerator or not (maker := maker_of(accelerator.name)):
        return None
    return _Paid(accelerator, maker, bool(cluster.choice.resources.docker_image) and not capabilities.node_is_container)


@contextlib.contextmanager
def starting_containers(env: Environment, request: Request, known: Nodes) -> Iterator[None]:
    """Readies the hosts of GPU containers, so that no image is pulled for a host without a driver."""
    paid, is_checked = _paid_for(env, known.cluster), request.get("check_gpus", True)
    if not (paid and paid.in_container and paid.maker == "nvidia"):
        yield
        return

    def prepare(node: Node) -> None:
        from . import container_toolkit

        if is_checked and (complaint := _complaint(node, paid, {}, on_host=True)):
            raise NoGpuError(f"{complaint} {_known_lack(node) or ''}".strip())
        try:
            container_toolkit.ensure(request, node)
        except SkyError as error:
            if isinstance(error, ConnectionLostError) or not is_checked:
                raise
            raise NoGpuError(f"{node.name} can't give a container its {paid.accelerator}. {error}") from None

    _visit(env, known, lambda _machine, stages: _CONTAINER_STAGE not in stages, prepare)
    try:
        yield
    except NoToolkitError as error:
        if is_checked:
            raise NoGpuError(str(error)) from None
        raise


def require_visible(env: Environment, request: Request, known: Nodes) -> Nodes:
    """Asks no node that has answered since it, its container or the task's search paths last changed."""
    paid = _paid_for(env, known.cluster)
    if not paid or not request.get("check_gpus", True):
        return known
    variables = {name: value or "" for name, value in request.task.envs.items() if _FINDS_THE_DRIVER.fullmatch(name)}

    def digest(machine: Machine, stages: _Stages) -> str:
        return digest_of([_VERSION, machine.started_at, stages.get(_GENERATION_STAGE), variables])

    def check(node: Node) -> None:
        if complaint := _complaint(node, paid, variables, on_host=False):
            if not (lack := _known_lack(node)):
                raise NoGpuError(f"{complaint}\n{_WAY_OUT}")
            env.warn(f"{node.name} shows no usable {paid.accelerator.name} yet, and bills for it. {lack}")
        stages = node.facts["stages"]
        stages[_STAGE] = digest(node.machine, stages)
        node.agent.call("nodes.mark_done", stage=_STAGE, digest=stages[_STAGE])

    return _visit(env, known, lambda machine, stages: stages.get(_STAGE) != digest(machine, stages), check)


def _known_lack(node: Node) -> str | None:
    choice = node.cluster.choice
    if choice and isinstance(node.provider, KnowsDrivers):
        return node.provider.why_no_driver(choice.offer, choice.resources)
    return None


def _complaint(node: Node, paid: _Paid, variables: dict[str, str], on_host: bool) -> str | None:
    question = {"maker": paid.maker, "wanted": paid.count, "env": variables, "on_host": on_host}
    sight = node.agent.call("gpus.look", **question, patiently=not _known_lack(node))
    if sight["count"] is None:
        node.env.warn(f"Can't tell whether {node.name} shows its {paid.accelerator}. {sight['cause']}")
    if sight["count"] is None or sight["count"] >= paid.count:
        return None
    seer = "its container" if paid.in_container and not on_host else "a job there"
    seen = sight["count"] or "none"
    return f"{node.name} was launched with {paid.accelerator}, and {seer} sees {seen}. {sight['cause']}"


def _visit(
    env: Environment, known: Nodes, is_due: Callable[[Machine, _Stages], bool], work: Callable[[Node], None]
) -> Nodes:
    """Where no node is due, not even the provider is loaded."""
    hosts = enumerate(machine for machine in known.cluster.machines for _host in machine.hosts)
    due = [index for index, machine in hosts if is_due(machine, known.facts.get(index, {}).get("stages", {}))]
    if not due:
        return known

    def visit(node: Node) -> None:
        with contextlib.closing(node.agent):
            node.reach()
            node.learn_facts()
            if is_due(node.machine, node.facts["stages"]):
                work(node)

    with open_nodes(env, known) as nodes:
        _raise(outcomes(visit, [nodes[index] for index in due]))
        return with_facts(known, nodes)


def _raise(answers: Sequence[Any]) -> None:
    """One node without its GPUs decides, whatever the others met."""
    lines = [line for answer in answers if isinstance(answer, NoGpuError) for line in str(answer).splitlines()]
    if lines:
        raise NoGpuError("\n".join(sorted(dict.fromkeys(lines), key=lambda line: line == _WAY_OUT)))
    raise_failures(answers)
