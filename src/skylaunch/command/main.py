"""The `skylaunch` command: finds the verb, and reports a wrong command line."""

from __future__ import annotations

import importlib
import itertools
import sys
from typing import NoReturn

import click

from .registry import ALIASES, VERBS

_USAGE_ERROR = 2


class Verbs(click.Group):
    """The verbs of the registry that begin with `prefix`."""

    prefix = ""

    def list_commands(self, ctx: click.Context) -> list[str]:
        rests = (words.removeprefix(self.prefix) for words in VERBS if words.startswith(self.prefix))
        return [rest for rest in rests if " " not in rest]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        target, summary = VERBS[self.prefix + cmd_name]
        if target is None:
            group = Verbs(cmd_name, help=summary, subcommand_metavar="VERB ...")
            group.prefix = f"{self.prefix}{cmd_name} "
            return group
        file, function = target.split(":")
        command: click.Command = getattr(importlib.import_module(f".verbs.{file}", __package__), function)
        command.name = cmd_name
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        for words, verb in () if self.prefix else ALIASES.items():
            if tuple(args[: len(words)]) == words:
                args = [verb, *args[len(words) :]]
        known = self.list_commands(ctx)
        if args[0] not in known and not args[0].startswith("-") and not ctx.resilient_parsing:
            from .refused import REFUSED_VERBS

            if advice := REFUSED_VERBS.get(self.prefix + args[0]):
                raise click.UsageError(f"SkyPilot's `{self.prefix}{args[0]}` is not supported. {advice}", ctx)
            raise click.UsageError(f"There is no verb {args[0]!r}.{_did_you_mean(args[0], known)}", ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Verbs"):
            formatter.write_dl([(name, VERBS[self.prefix + name][1]) for name in self.list_commands(ctx)])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[click.shell_completion.CompletionItem]:
        from click.shell_completion import CompletionItem

        names = [name for name in self.list_commands(ctx) if name.startswith(incomplete)]
        verbs = [CompletionItem(name, help=VERBS[self.prefix + name][1]) for name in names]
        return verbs + click.Command.shell_complete(self, ctx, incomplete)


@click.group(
    cls=Verbs,
    subcommand_metavar="VERB ...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="skylaunch", message="skylaunch %(version)s")
def skylaunch() -> None:
    """Run SkyPilot task files on the cheapest machines that fit.

    \b
      skylaunch launch -c dev task.yaml
      skylaunch exec dev nvidia-smi
      skylaunch ssh dev
      skylaunch down dev
    """


def main() -> NoReturn:
    try:
        sys.exit(skylaunch.main(prog_name="skylaunch", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
    except click.UsageError as error:
        _refuse(in_one_line(error))
    except click.Abort:
        sys.exit(130)
    except OSError as error:  # of the help, as a verb reports its own
        sys.stdout = None  # or Python would try again at its exit
        sys.exit(f"Error: Can't write to standard output: {error.strerror}. Send it elsewhere.")
    sys.exit(_USAGE_ERROR)


def _refuse(message: str) -> None:
    import json

    from ansible_collections.skylaunch.cluster.plugins.module_utils.url_masking import mask_urls

    from .screen import STDERR, STDOUT, Screen

    screen, message = Screen(STDERR, STDOUT), mask_urls(message)
    screen.fail(message)
    if "--json" in itertools.takewhile("--".__ne__, sys.argv[1:]):
        screen.line(STDOUT, json.dumps({"error": message}, indent=2))


def in_one_line(error: click.UsageError) -> str:
    from . import refused

    path = error.ctx.command_path if error.ctx else "skylaunch"
    verb, message = path.removeprefix("skylaunch").strip(), error.format_message()
    if isinstance(error, click.NoSuchOption):
        flag = error.option_name
        if advice := refused.advice(verb, flag):
            return f"SkyPilot's {flag} is not supported. {advice}"
        known = [name for each in error.ctx.command.params for name in each.opts] if error.ctx else []
        message = f"{path} has no flag {flag}.{_did_you_mean(flag, known)}"
        if verb in ("launch", "exec", "jobs launch"):
            message += " If it belongs to your command, put the command in quotes."
    return f"{message.rstrip('.')}{'' if message.endswith('?') else '.'} See `{path} --help`."


def _did_you_mean(word: str, known: list[str]) -> str:
    import difflib

    bare = {each.lstrip("-"): each for each in known}  # the dashes would make any two flags look alike
    closest = difflib.get_close_matches(word.lstrip("-"), bare, 1, 0.7)
    return "".join(f" Did you mean {bare[each]}?" for each in closest)
