"""`status`, `check` and `show-gpus`."""

from __future__ import annotations

from dataclasses import replace

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import locate, overview
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Part
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.task import values as parsers

from .. import clusters, flags, values
from ..run import Run
from ..verb import has_no_effect, verb


@verb(flags.changed("infra", help="Which one is meant, where a name exists in two places."))
@click.option("--ip", is_flag=True, help="Print only the address of one cluster's head.")
@click.option("--endpoint", "port", metavar="PORT", help="Print only where that port of one cluster is reached.")
@click.option("--endpoints", is_flag=True, help="Print only where one cluster's open ports are reached.")
@has_no_effect("-r", "--refresh")  # the providers are always asked
@has_no_effect("-u", "--all-users")
@has_no_effect("--no-show-managed-jobs", "--no-show-services", "--no-show-pools")
@clusters.several
def status(run: Run, clusters: tuple[str, ...], ip: bool, port: str | None, endpoints: bool) -> None:
    """List every owner's clusters, or those of yours that are named. A name may be a glob."""
    request = run.request(**(values.selection({}, clusters) if clusters else {}))
    wants_an_address = [ip, port is not None, endpoints].count(True)
    if wants_an_address > 1 or (wants_an_address and not request.names_a_cluster):
        raise click.UsageError("Give one of --ip, --endpoint and --endpoints, and the name of one cluster.")
    env = run.env(request)
    if not request.names_a_cluster:
        with run.stage("Asking the providers", keeps_line=False):
            overview.status(env, request)
        return
    with run.stage(f"Looking for {request.cluster.name}", keeps_line=False):
        if wants_an_address:
            run.output_line(_address(env, request, port, endpoints))
            return
        said: list[str] = []
        if not overview.status(replace(env, reporter=replace(env.reporter, say=said.append)), request):
            raise InputError("\n".join(said))
        run.say("\n".join(said))


def _address(env: Environment, request: Request, port: str | None, of_all_ports: bool) -> str:
    name, quiet = request.cluster.name, replace(env, reporter=replace(env.reporter, say=env.warn))
    machines = locate.require(quiet, request, up=True).machines
    if of_all_ports:
        [cluster] = overview.status(replace(env, reporter=replace(env.reporter, say=lambda text: None)), request)
        if not cluster.get("endpoints"):
            raise SkyError(f"No open port of {name!r} is known. Launch it with --ports, or ask with --endpoint PORT.")
        return "\n".join(f"{number}: {address}" for number, address in cluster["endpoints"].items())
    if port is None:
        head = machines[0].hosts[0]
        return head.external_ip or head.internal_ip or "127.0.0.1"
    port = str(parsers.whole_number(port, "--endpoint", 1, 65535))
    found = quiet.provider(machines[0].place.provider).endpoints(machines, [port])
    if port not in found:
        raise SkyError(f"Port {port} of {name!r} can't be reached from outside. Launch it with --ports {port}.")
    env.note(Part("cluster.endpoints", found))
    return found[port]


@verb("deep", *("infra", "gpus", *flags.PRICES))
@has_no_effect("-v", "--verbose")
@click.argument("providers", nargs=-1, callback=clusters.not_empty)
def check(run: Run, providers: tuple[str, ...]) -> None:
    """Say which providers are enabled, as whom, and how to enable the others."""
    from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import checking

    with run.stage("Asking the providers", keeps_line=False):
        run.do(checking.check, providers=list(providers) or None)


@verb("infra", "cloud", *flags.PRICES)
@has_no_effect("-a", "--all")
@click.argument("gpus", required=False, metavar="[NAME[:COUNT]]")
def show_gpus(run: Run, gpus: str | None) -> None:
    """List the accelerators on offer, with place and price."""
    with run.stage("Reading the prices", keeps_line=False):
        run.do(overview.gpus, gpus=gpus)
