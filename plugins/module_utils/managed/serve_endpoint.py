"""Makes the jobs controller fit for a service's endpoint: HAProxy, and a port that can be reached."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..cluster.abilities import OpensPorts
from ..engine import planning
from ..engine.nodes import Node
from ..errors import SkyError
from ..providers import registry
from .controller import JobsController

FIRST_PORT = 30001


def with_first_port(controller: JobsController) -> JobsController:
    """Some providers open ports only on machines that were made with one."""
    if controller.cluster.machines or registry.about(controller.provider).capabilities.own_machines:
        return controller
    return replace(controller, request=replace(controller.request, resources={"ports": [str(FIRST_PORT)]}))


def install_balancer(controller: JobsController, head: Node) -> None:
    if head.runtime_agent.call("serving.lack_of_balancer") and not head.channel.is_local:
        from ..remote import packages

        request = controller.request
        patience = packages.Patience(silence=request.get("apt_timeout", packages.Patience.silence))
        site = {"mirrors": request.get("apt_mirrors"), "proxy": request.get("proxy"), "patience": patience}
        head.say("Installing HAProxy")
        for warning in packages.install(head.channel, ["haproxy"], say=controller.env.say, **site).warnings:
            controller.env.warn(warning)
    if lack := head.runtime_agent.call("serving.lack_of_balancer"):
        raise SkyError(f"The jobs controller, on {head.machine.place}: {lack}")


def set_ports(controller: JobsController, head: Node, ports: Sequence[int], exactly: bool) -> None:
    if isinstance(head.provider, OpensPorts):
        plan = planning.plan_restart(controller.env, controller.request, head.cluster)
        spec = planning.spec_for(controller.env, controller.request, plan, plan.choices[0])
        spec = replace(spec, resources=replace(spec.resources, ports=tuple(map(str, ports))))
        head.provider.open_ports(spec, head.cluster.machines, exactly)


def publish(controller: JobsController, head: Node, port: int, has_tls: bool) -> str:
    """Returns the endpoint's URL."""
    set_ports(controller, head, [port], exactly=False)
    if head.channel.is_local:
        address = f"127.0.0.1:{port}"
    elif not (address := head.provider.endpoints(head.cluster.machines, [str(port)]).get(str(port), "")):
        raise SkyError(f"{head.machine.place} gave the endpoint no address, so no replica was launched.")
    return f"{'https' if has_tls else 'http'}://{address}"
