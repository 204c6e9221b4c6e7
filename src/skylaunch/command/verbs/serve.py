"""`serve up`, `update`, `status`, `logs` and `down`."""

from __future__ import annotations

import fnmatch
from dataclasses import replace
from pathlib import Path

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.interruption import SERVED
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import serve_verbs
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.columns import listing
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.service_values import NO_TOKEN

from .. import clusters, flags
from ..run import Run
from ..verb import verb

_WHERE = ("infra", "controller")
_OF_A_VERSION: tuple[str | flags.Flag, ...] = (
    *(name for name in flags.RESOURCES if name != "max_hourly_cost"),
    flags.changed("max_hourly_cost", help="The most that all replicas together may cost for an hour. -1 is none."),
    flags.changed("max_total_cost", help="A budget for all replicas and versions. -1 is none."),
    *flags.INPUTS,
    flags.changed("detach", help="Return once the controller has the new version."),
    *("service_token", "source_ranges", "update_mode", "controller", "forward_credentials"),
    *flags.PLAN,
    *(row for row in flags.SITE if row != "skylet_port"),
)


@verb("service", *_OF_A_VERSION, asks=True, dryrun=True)
@click.argument("task", type=click.Path(dir_okay=False))
def up(run: Run, task: str) -> None:
    """Bring a service to the state that the file TASK describes. If it is there already, nothing changes."""
    _bring_up(run, must_exist=False, task=task)


@verb(*_OF_A_VERSION, asks=True, dryrun=True)
@click.argument("service", callback=clusters.not_empty)
@click.argument("task", type=click.Path(dir_okay=False))
def update(run: Run, service: str, task: str) -> None:
    """Roll the file TASK out to a service that exists."""
    _bring_up(run, must_exist=True, task=task, service=service)


def _bring_up(run: Run, must_exist: bool, **given: str) -> None:
    from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import serve_up

    if (path := run.variables.get("service_token", NO_TOKEN)) != NO_TOKEN:
        given["service_token"] = _token_in(Path(path))
    request = run.request(**given)
    run.leaves_going(request, SERVED)
    serve_up.up(run.env(request), request, must_exist, lambda question: run.confirm(question, by_default=True))


def _token_in(path: Path) -> str:
    """The errors do not quote the path, which a slip may have made the token itself."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            token = file.read(8192).strip()
    except OSError as error:
        raise InputError(f"--token-file can't be read ({error.strerror}). Name a file that holds the token.") from None
    if not token:
        raise InputError("--token-file is empty. Fill it with: openssl rand -hex 32")
    return token


@verb(*_WHERE, shows_log=True)
@click.argument("services", nargs=-1)
@click.option("--endpoint", is_flag=True, help="Print only the URL of one service.")
def status(run: Run, services: tuple[str, ...], endpoint: bool) -> None:
    """List your services with their replicas, or those that are named."""
    request = run.request()
    env = run.env(request)
    lines: list[str] = []
    found = serve_verbs.status(replace(env, reporter=replace(env.reporter, say=lines.append)), request, services)
    if endpoint and len(found) != 1:
        raise InputError(f"--endpoint is for one service, and {len(found)} match. Name one that exists.")
    run.output_line(found[0]["endpoint"] if endpoint else "\n".join(lines))


@verb(
    *_WHERE,
    flags.changed("follow", help="Go on as the log grows, as by default; or return."),
    "tail",
    "log_limit",
    shows_log=True,
)
@click.argument("service", callback=clusters.not_empty)
@click.argument("replica", required=False, callback=clusters.not_empty)
@click.option("--controller", "part", flag_value="controller", help="What the controller did, and why.")
@click.option("--load-balancer", "part", flag_value="balancer", help="The balancer's log.")
def logs(run: Run, service: str, replica: str | None, part: str | None) -> None:
    """Show the log of a REPLICA, by default of the newest."""
    if replica and part:
        raise click.UsageError("Give one of REPLICA, --controller and --load-balancer.")
    run.do(serve_verbs.logs, service=service, replica=part or replica, follow=run.variables.get("follow", True))


@verb(*_WHERE, asks=True, dryrun=True)
@click.argument("services", nargs=-1, callback=clusters.not_empty)
@click.option("-a", "--all", "everything", is_flag=True, help="All of your services.")
def down(run: Run, services: tuple[str, ...], everything: bool) -> None:
    """Delete the replicas and the endpoints of SERVICES, which may be globs."""
    if bool(services) == everything:
        raise click.UsageError("Name the services, or give --all.")
    request = run.request()
    env = run.env(request)
    known = serve_verbs.names_of_all(env, request)
    names: list[str] = []
    failures = []
    for pattern in services or ["*"]:
        if not (matches := [pattern] if pattern in known else fnmatch.filter(known, pattern)):
            serve_verbs.refuse_orphans(env, request, pattern)
            yours = f"Your services: {listing(known) or 'none'}."
            if everything:
                run.say("No services.")
            elif set(pattern) & set("*?["):
                run.say(f"No service matches {pattern!r}. {yours}")
            else:  # a mistyped name leaves the real service billing
                failures.append(f"No service is named {pattern!r}. {yours} Check the name, and whose and where it is.")
        names += [name for name in matches if name not in names]
    if names:
        run.confirm(f"Delete {listing(names, limit=len(names))}, with all replicas?")
    for name in names:
        try:
            with run.ending(f"Deleting {name}"):
                run.do(serve_verbs.down, service=name)
        except SkyError as error:
            failures.append(f"{name}: {error}")
    if failures:
        raise SkyError("\n".join(failures))
