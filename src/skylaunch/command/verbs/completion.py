"""`completion`."""

from __future__ import annotations

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes verbs, flags and clusters' names. Add one line to your shell's start-up file:

    \b
      eval "$(skylaunch completion bash)"
      eval "$(skylaunch completion zsh)"
      skylaunch completion fish | source
    """
    if kind := get_completion_class(shell):
        click.echo(kind(ctx.find_root().command, {}, "skylaunch", "_SKYLAUNCH_COMPLETE").source())
