"""Installs the system packages that a node needs, on all nodes at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..node.stages import digest_of, read_record, write_record
from ..parallel import outcomes
from ..remote.agent import NoPythonError
from . import files, locate
from .environment import Environment
from .model import Cluster, Nodes, Part
from .nodes import Node, naming_losses, open_nodes, raise_failures, with_facts
from .request import Request

_STAGE = "packages"
_DONE = "packages.json"  # in the cluster's cache


def ensure_packages(env: Environment, request: Request, cluster: Cluster) -> Nodes:
    """Logs in nowhere if this controller has seen them installed: `ensure_runtime` checks that on the nodes."""
    locate.require(env, request, cluster, up=True)
    if read_record(env.cache.folder / _DONE).get("digest") == _digest(request, cluster):
        return Nodes(cluster)
    with open_nodes(env, cluster) as nodes, naming_losses(env, cluster):
        changed = install_on(env, request, nodes)
        return replace(with_facts(Nodes(cluster), nodes), changed=changed)


def install_on(env: Environment, request: Request, nodes: Sequence[Node]) -> bool:
    """Logs in to each node and learns its facts, unless it is too bare for that in check mode."""
    answers = outcomes(lambda node: _install(env, request, node), nodes)
    raise_failures(answers)
    done = {"digest": _digest(request, nodes[0].cluster)}
    if not env.check_mode and read_record(env.cache.folder / _DONE).get("digest") != done["digest"]:
        write_record(env.cache.folder / _DONE, done)
    return any(answers)


def _digest(request: Request, cluster: Cluster) -> str:
    return digest_of([files.package_needs(request), [(each.id, each.created_at) for each in cluster.machines]])


def _install(env: Environment, request: Request, node: Node) -> bool:
    try:
        node.reach()
        installed = node.facts["stages"].get(_STAGE)
    except NoPythonError:
        if env.check_mode:
            env.differs(f"+ {node.name}: Python, and all else")
            return True
        installed = None
    needs = files.package_needs(request)
    if node.shares_machine or installed == digest_of(needs) or (installed and node.cluster.is_restart):
        node.learn_facts()
        return False
    from ..remote import packages

    patience = packages.Patience(silence=request.get("apt_timeout", packages.Patience.silence))
    mirrors, proxy = request.get("apt_mirrors"), request.get("proxy")
    required, optional = packages.node_packages(**needs)
    report = packages.install(node.channel, required, optional, mirrors, env.say, env.check_mode, proxy, patience)
    for warning in report.warnings:
        env.warn(warning)
    if report.changed:
        env.differs(f"+ {node.name}: {' '.join(report.installed)}")
    if report.tries:
        served = {"mirror": report.mirror, "installed": report.installed, "tries": [*map(str, report.tries)]}
        env.note(Part(f"packages.{node.name}", served))
    if not env.check_mode:
        node.agent.call("nodes.mark_done", stage=_STAGE, digest=digest_of(needs))
        node.facts["stages"][_STAGE] = digest_of(needs)
    return report.changed
