"""Gives a GPU node that lacks it NVIDIA's container toolkit."""

from __future__ import annotations

from ..remote import packages
from ..remote.package_facts import Package
from .nodes import Node
from .request import Request

_TOOLKIT = Package("nvidia-container-toolkit", command="nvidia-ctk")


def ensure(request: Request, node: Node) -> None:
    if node.agent.call("gpus.lacks_toolkit"):
        node.say("Installing NVIDIA's container toolkit")
        mirrors, proxy, say = request.get("apt_mirrors"), request.get("proxy"), node.env.say
        # The node's own sources come first: they may have it, and may be all that the node can reach.
        if not packages.install(node.channel, (), [_TOOLKIT], mirrors, say, proxy=proxy).installed:
            node.agent.call("gpus.add_toolkit_repository", mirror=request.get("nvidia_mirror"), proxy=proxy)
            packages.install(node.channel, [_TOOLKIT], (), mirrors, say, proxy=proxy)
    node.agent.call("gpus.connect_toolkit")
