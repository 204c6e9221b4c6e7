"""Prepares the containers that jobs run in, whether on a node or the node itself: sudo, tools, SSH between them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..node.stages import digest_of
from ..parallel import outcomes
from ..providers import registry
from ..task.model import Task
from .environment import Environment
from .keys import new_key_pair, public_half
from .model import Nodes
from .nodes import Node, open_nodes, raise_failures, with_facts
from .request import Request

if TYPE_CHECKING:
    from ..remote.container_ssh import Mesh

# The stage holds a digest, and then the commands that the container went without.
_STAGE, _CONTAINER_STAGE = "container-tools", "container"
_VERSION = 1
_USES_SSH = r"ssh|scp|pdsh|mpirun|mpiexec|deepspeed|horovodrun"


def missed(task: Task, lacking: Iterable[str]) -> list[str]:
    """Those of the commands that the task seems to need."""
    text = f"{task.setup or ''}\n{task.run or ''}"
    patterns = {name: _USES_SSH if name in ("ssh", "sshd") else re.escape(name) for name in lacking}
    return [name for name, pattern in patterns.items() if re.search(rf"(?<![\w.-])({pattern})\b", text)]


def equip(env: Environment, request: Request, known: Nodes) -> Nodes:
    """Asks no node when all is done."""
    machines, task = known.cluster.machines, request.task
    if not machines:
        return replace(known, changed=False)
    is_the_node = registry.about(machines[0].place.provider).capabilities.node_is_container
    addresses = [[machine.id, *(host.internal_ip for host in machine.hosts)] for machine in machines]
    digest = digest_of([_VERSION, addresses, request.get("apt_mirrors"), request.get("proxy")])

    def is_due(stages: dict[str, str]) -> bool:
        done, *lacking = stages.get(_STAGE, "").split(" ")
        return (is_the_node or _CONTAINER_STAGE in stages) and (done != digest or bool(missed(task, lacking)))

    stages = [facts["stages"] for facts in known.facts.values()]
    if not (any(map(is_due, stages)) if stages else any(one.docker_image for one in task.resources)):
        return replace(known, changed=False)
    with open_nodes(env, known) as nodes:
        raise_failures(outcomes(_enter, nodes))
        due = [node for node in nodes if is_due(node.facts["stages"])]
        if env.check_mode or not due:
            fresh = [node for node in due if not node.facts["stages"].get(_STAGE, "").startswith(digest)]
            env.differs(*[f"+ {node.name}: the container's tools" for node in fresh])
            return replace(with_facts(known, nodes), changed=bool(fresh))
        described: list[Any] = outcomes(lambda node: node.agent.call("containers.describe"), nodes)
        raise_failures(described)
        mesh = _mesh(nodes, [about["hostname"] for about in described])
        changes = outcomes(lambda node: _equip_one(env, request, node, described[node.index], mesh, digest), due)
    raise_failures(changes)
    return replace(with_facts(known, nodes), changed=any(changes))


def _enter(node: Node) -> None:
    node.reach()
    node.learn_facts()


def _mesh(nodes: list[Node], hostnames: list[str]) -> Mesh | None:
    from ..remote.container_ssh import Mesh

    capabilities = nodes[0].provider.about.capabilities
    if capabilities.node_is_container and not capabilities.multi_node:
        return None  # it has no peers, and the sshd that let us in
    key = nodes[0].agent.call("nodes.keep_cluster_key", candidate=new_key_pair()[0])
    unique = {name for name in hostnames if hostnames.count(name) == 1 and re.fullmatch(r"\w[\w.-]*", name, re.ASCII)}
    peers = {node.ip: sorted(unique & {hostnames[node.index]} - {"localhost"}) for node in nodes}
    return Mesh(key, public_half(key), peers)


def _equip_one(
    env: Environment, request: Request, node: Node, about: dict[str, Any], mesh: Mesh | None, digest: str
) -> bool:
    from ..remote import container_ssh, container_tools, packages

    way_in, user = about["way_in"], about.get("user") or node.facts["user"]
    ssh_files: dict[str, str] = {}
    if mesh and user:
        # With the host's network, port 22 is the host's own.
        ports = (container_ssh.PORT,) if way_in else (container_ssh.PORT, 22)
        login = container_ssh.Login(node.ip, user, about["environment"], ports)
        ssh_files = container_ssh.files(about["folder"], login, mesh)
    elif mesh and missed(request.task, ["ssh"]):
        env.warn(f"{node.name} takes no SSH logins, as its user has no name. Run the pod as a user of the image.")
    order = container_tools.Order(
        folder=about["folder"],
        wanted=[*(container_tools.SSH if ssh_files else ()), *(container_tools.TOOLS if way_in else ())],
        ssh_address=node.ip if ssh_files else None,
        ssh_files=ssh_files,
        mirrors=request.get("apt_mirrors"),
        proxy=request.get("proxy"),
        silence=request.get("apt_timeout", packages.Patience.silence),
    )
    shell = container_tools.ContainerShell(node.channel, way_in) if way_in else node.channel
    result = container_tools.equip(shell, order, env.say)
    if result.lacks:
        tell = env.warn if missed(request.task, result.lacks) else env.say
        tell("\n".join(result.reasons) or f"{shell.name}: going on without {', '.join(result.lacks)}.")
    done, stages = " ".join([digest, *result.lacks]), node.facts["stages"]
    if stages.get(_STAGE) == done:
        return False
    node.agent.call("nodes.mark_done", stage=_STAGE, digest=done)
    stages[_STAGE] = done
    return True
