"""A launch as far as its job, for callers without Ansible. The `launch` playbook has a role for each of these lines."""

from __future__ import annotations

from collections.abc import Sequence

from . import files, network, preparation, provision, system_packages
from .environment import Environment
from .model import Nodes, Plan
from .request import Request


def bring_up(env: Environment, request: Request, plan: Plan, head_packages: Sequence[str] = ()) -> Nodes:
    env.reporter.stage("Getting the machines")
    plan = network.ensure_network(env, request, plan)
    cluster = provision.ensure_machines(env, request, plan)
    about = env.provider(cluster.place.provider).about
    installs_nothing = about.capabilities.shared_nodes or about.name == "local"
    env.reporter.stage("Reaching the nodes" if installs_nothing else "Installing system packages")
    nodes = system_packages.ensure_packages(env, request, cluster)
    env.reporter.stage("Installing the runtime")
    nodes = preparation.ensure_runtime(env, request, nodes, head_packages)
    env.reporter.stage("Sending files")
    nodes = files.send(env, request, nodes)
    env.reporter.stage("Starting Ray and the job daemon")
    nodes = preparation.start_daemons(env, nodes)
    env.reporter.stage(None)
    return nodes
