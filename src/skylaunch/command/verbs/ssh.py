"""`ssh`."""

from __future__ import annotations

from collections.abc import Sequence

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import logging_in, ssh_file
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.forwarding import Forward

from ..run import Run
from ..verb import Verb, verb


class _EndingInACommand(Verb):
    """As with ssh itself, flags may follow the cluster's name, and all from the next word on is the command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [each for each in self.params if isinstance(each, click.Option) and not each.is_flag]
        take_a_value = {name for option in options for name in option.opts}
        has_cluster = is_a_value = False
        for position, word in enumerate(args):
            if is_a_value:
                is_a_value = False
            elif word == "--":
                break
            elif word.startswith("-"):
                is_a_value = word in take_a_value or word in ("-NL", "-tL")
            elif has_cluster:
                return super().parse_args(ctx, [*args[:position], "--", *args[position:]])
            else:
                has_cluster = True
        return super().parse_args(ctx, args)


@verb("infra", shows_log=True)
@click.argument("cluster", required=False)
@click.argument("command", nargs=-1)
@click.option("-L", "forwards", metavar="[PORT:[HOST:]]PORT", multiple=True, help="Forward a port of this machine.")
@click.option("-N", "only_forwards", is_flag=True, help="Only forward ports, until Ctrl-C.")
@click.option("-t", "terminal", is_flag=True, help="Give the command a terminal, as a shell has.")
@click.option("--node", type=click.IntRange(0), metavar="RANK", help="A worker, from 1. By default the head.")
@click.option("--setup", is_flag=True, help="Add a line to ~/.ssh/config, so that ssh, scp and editors know clusters.")
def _ssh(
    run: Run,
    cluster: str | None,
    command: Sequence[str],
    forwards: Sequence[str],
    only_forwards: bool,
    terminal: bool,
    node: int | None,
    setup: bool,
) -> int:
    """Open a shell in the job's environment and workdir, or run a command there.

    \b
      skylaunch ssh dev
      skylaunch ssh dev-worker1 nvidia-smi
      skylaunch ssh dev -L 8888 jupyter lab
    """
    if setup:
        _set_up(run)
        if cluster is None:
            return 0
    if not (cluster and cluster.strip()):
        raise click.UsageError("Name the cluster, as in `skylaunch ssh dev`.")
    if only_forwards and (command or not forwards):
        raise click.UsageError("-N goes with -L, and with no command.")
    if run.as_json:
        raise click.UsageError("ssh has no --json: its output is the command's.")
    parsed = [Forward.parse(text) for text in forwards]
    request = run.request(cluster=cluster)
    if node is None:
        request, node = logging_in.with_node(request)
    session = logging_in.Session(command, node, parsed, terminal, only_forwards)
    return logging_in.log_in(run.env(request), request, session)


def _set_up(run: Run) -> None:
    home, config = run.request().home, ssh_file.users_config()
    if ssh_file.include(home):
        run.say(f"{config} now includes {ssh_file.path(home)}. Try `ssh CLUSTER`.")
    else:
        run.say(f"{config} includes {ssh_file.path(home)} already.")


ssh = _EndingInACommand("ssh", callback=_ssh.callback, params=_ssh.params, help=_ssh.help)
