"""Makes a verb of a function: `@verb(ROWS OF THE FLAG TABLE)`, above click's decorators for what is no variable."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from .flags import COMMON, FLAGS, Flag

F = TypeVar("F", bound=Callable[..., Any])


class Rare(click.Option):
    """Listed apart in the help."""


class Verb(click.Command):
    variables: tuple[str, ...] = ()  # those that its flags set

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.ctx = error.ctx or ctx  # so that the message can point at this verb's help
            raise

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, is_rare in (("Flags", False), ("Less common flags", True)):
            options = [each for each in self.get_params(ctx) if isinstance(each, Rare) == is_rare]
            rows = [each.get_help_record(ctx) for each in options if isinstance(each, click.Option)]
            with formatter.section(title):
                formatter.write_dl([row for row in rows if row], col_max=34)


def verb(
    *rows: str | Flag, asks: bool = False, dryrun: bool = False, shows_log: bool = False
) -> Callable[[Callable[..., int | None]], Verb]:
    """The function gets a `Run` and its own arguments, and may return the exit status.

    `asks` adds -y and `dryrun` adds --dryrun. With `shows_log`, standard output is kept for a job's own output.
    """
    flags = [
        row if isinstance(row, Flag) else FLAGS[row]._replace(variable=FLAGS[row].variable or row)
        for row in dict.fromkeys([*rows, *COMMON])
    ]
    by_name = {f"flag_{index}": flag for index, flag in enumerate(flags)}

    def decorate(function: Callable[..., int | None]) -> Verb:
        def callback(
            as_json: bool, inventories: tuple[str, ...], yes: bool = False, dryrun: bool = False, **own: Any
        ) -> int:
            from .run import Run
            from .values import as_variables

            given = _variables({flag: own.pop(name) for name, flag in by_name.items()})
            run = Run(dryrun, inventories, yes, as_json, shows_log)

            def work() -> int | None:
                run.variables = as_variables(given)
                return function(run, **own)

            return run.to_its_end(work)

        declared = reversed(getattr(function, "__click_params__", []))
        params = [*declared, *(_option(*pair) for pair in by_name.items()), *_own_options(asks, dryrun)]
        command = Verb(function.__name__, callback=callback, params=params, help=function.__doc__)
        command.variables = tuple(flag.variable for flag in flags)
        return command

    return decorate


def has_no_effect(*names: str) -> Callable[[F], F]:
    """A switch of SkyPilot's that asks for what happens here anyway. It is accepted, and not listed."""
    return click.option(*names, is_flag=True, hidden=True, expose_value=False)


def _option(name: str, flag: Flag) -> click.Option:
    kind: dict[str, Any] = {"metavar": flag.metavar, "multiple": flag.many}
    if not flag.metavar:
        kind = {"is_flag": True, "default": None}
    elif flag.metavar in ("FILE", "FOLDER"):
        kind["type"] = click.Path(file_okay=flag.metavar == "FILE", readable=False)  # for completion
    elif flag.variable == "cluster":
        kind |= {"multiple": True, "callback": _only_one}
    return (Rare if flag.rare else click.Option)([*flag.names.split(), name], help=flag.help, **kind)


def _only_one(ctx: click.Context, param: click.Parameter, names: tuple[str, ...]) -> str | None:
    """Of other flags the last counts. In `launch -c dev bash -c ls`, that would rent a cluster named `ls`."""
    if len(set(names)) > 1:
        raise click.UsageError("-c is given twice. If one belongs to your command, put the command in quotes.")
    return names[0] if names else None


def _own_options(asks: bool, dryrun: bool) -> list[click.Option]:
    """Those for which a playbook has Ansible's own means, and no variable."""
    yes = click.Option(["-y", "--yes"], is_flag=True, help="Don't ask.")
    only_say = click.Option(["--dryrun"], is_flag=True, help="Say what would be done, and change nothing.")
    inventory = "An Ansible inventory of your own hosts. A cluster's is remembered."
    return [
        *([yes] if asks else []),
        *([only_say] if dryrun else []),
        click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON, and the rest on stderr."),
        Rare(["--inventory", "inventories"], metavar="FILE", type=click.Path(), multiple=True, help=inventory),
    ]


def _variables(given: Mapping[Flag, Any]) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    set_by: dict[str, str] = {}
    for flag, value in given.items():
        if value is None or value == ():
            continue
        name = flag.names.split()[-1]
        if any(isinstance(each, str) and not each.strip() for each in (value if flag.many else [value])):
            # To the engine that means "not set", and an unset shell variable must not widen what a verb acts on.
            raise click.UsageError(f"{name} is empty. Give it a value, or leave it out.")
        if flag.variable in set_by:
            raise click.UsageError(f"Give {set_by[flag.variable]} or {name}, not both.")
        set_by[flag.variable] = name
        variables[flag.variable] = list(value) if flag.many else value if flag.value is None else flag.value
    return variables
