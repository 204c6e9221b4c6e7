"""`volumes` and `storage`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import storage, volumes
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Reporter

from ..flags import changed
from ..run import Run
from ..verb import has_no_effect, verb

_WHERE = changed("infra", help="Only what is there: aws, gcp/us-central1, k8s/CONTEXT, ...")


@verb(
    changed("infra", help="Where it is made: aws/REGION/ZONE, gcp/REGION/ZONE or k8s/CONTEXT."),
    "volume_size",
    asks=True,
    dryrun=True,
)
@click.argument("file", required=False, type=click.Path())
@click.option("-n", "--name", metavar="NAME", help="The volume's name.")
@click.option("--type", "kind", metavar="TYPE", help="aws-ebs, gcp-disk or k8s-pvc. By default the provider's.")
@click.option("--use-existing/--no-use-existing", default=None, help="It must exist already, and is not made.")
def apply(run: Run, file: str | None, name: str | None, kind: str | None, use_existing: bool | None) -> None:
    """Make or grow the volume that FILE describes. Flags replace its keys, and are enough without it."""
    if not (file or name):
        raise click.UsageError("Give a volume file, or --name.")
    request = run.request(volume=file)
    keys = {"name": (name, "--name"), "type": (kind, "--type"), "use_existing": (use_existing, "--use-existing")}
    wanted, env = volumes.wanted_by(request, **keys), run.env(request)
    if not (run.yes or run.dryrun):
        if not volumes.apply(replace(env, check_mode=True), request, wanted):
            return
        run.confirm("Go on?", by_default=True)
    volumes.apply(env, request, wanted)


@verb(_WHERE)
@has_no_effect("-r", "--refresh")  # the providers are always asked
def list_volumes(run: Run) -> None:
    """List the named volumes that Skylaunch made, of every owner."""
    run.do(lambda env, request: storage.show(env, request, ["volume"]))


@verb(_WHERE, asks=True, dryrun=True)
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def delete_volumes(run: Run, names: tuple[str, ...]) -> None:
    """Delete volumes, with all that they hold. One that is in use, or not ours, is spared."""
    if others := [name for name in names if not storage.names_a_volume(name)]:
        raise click.UsageError(f"{others[0]} is no volume. `storage delete` takes buckets and clusters' disks too.")
    _delete(run, names)


@verb(_WHERE)
def list_storage(run: Run) -> None:
    """List what bills while no machine runs: volumes, buckets, and the disks of stopped clusters."""
    run.do(storage.show)


@verb(_WHERE, asks=True, dryrun=True)
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def delete_storage(run: Run, names: tuple[str, ...]) -> None:
    """Delete what `storage ls` lists, with all that it holds: a volume's NAME, a bucket's URL, or cluster:NAME."""
    _delete(run, names)


def _delete(run: Run, names: Sequence[str]) -> None:
    """One that would be refused stops them all, before the question. A mistyped name leaves the real one billing."""
    requests = [run.request(storage=name) for name in dict.fromkeys(names)]
    if not run.dryrun and (len(requests) > 1 or not run.yes):
        saying = Reporter(lambda text: None if run.yes else run.reporter.say(text), run.reporter.warn)
        for request in requests:
            storage.delete(replace(run.env(request), check_mode=True, reporter=saying), request, refuse_unknown=True)
        run.confirm("That can't be undone. Delete?")
    for request in requests:
        with run.ending(f"Deleting {request.get('storage')}"):
            storage.delete(run.env(request), request, refuse_unknown=True)
