"""Refuses a `--limit` under which Ansible would skip one of our plays and still report success."""

from __future__ import annotations

import shlex

from ..module_utils.errors import InputError
from . import internals
from .internals import Groups

_ADD_NODES = ("launch", "start")


def given() -> str | None:
    return internals.named_limit()


def admitted(groups: Groups, limit: str | None = None) -> list[str]:
    """The hosts that the limit leaves, by Ansible's own rules. The controller is `localhost` under any name."""
    return internals.hosts_within(groups, limit or given())


def require_controller(groups: Groups, verb: str | None) -> None:
    if given() and "localhost" not in admitted(groups):
        raise _refusal("localhost, where Skylaunch does its work", groups, verb in _ADD_NODES)


def require_nodes(groups: Groups, nodes: Groups) -> None:
    """`nodes` holds the groups of each node, which need not be in the inventory yet."""
    if not given():
        return
    foreseen = {group: list(names) for group, names in groups.items()}
    for name, its_groups in nodes.items():
        for group in ("all", *its_groups):
            foreseen.setdefault(group, []).append(name)
    if left_out := sorted(nodes.keys() - set(admitted(foreseen))):
        raise _refusal(f"the cluster's nodes ({', '.join(left_out)}), which must be set up", groups, True)


def _refusal(whom: str, groups: Groups, with_nodes: bool) -> InputError:
    return InputError(
        f"--limit {shlex.quote(given() or '')} leaves out {whom}. "
        f"Use --limit {shlex.quote(_sufficient(groups, with_nodes))}"
    )


def _sufficient(groups: Groups, with_nodes: bool) -> str:
    """A limit that keeps the user's choice among their own hosts."""
    ours = {*groups.get("sky_nodes", ()), *internals.LOCALHOST_NAMES}
    terms = internals.pattern_terms(given())
    if any(term.startswith(("!", "&", "@")) for term in terms):  # these may take away whatever is added
        terms = [name for name in admitted(groups) if name not in ours]
    return ",".join(dict.fromkeys([*terms, "localhost", *(["sky_nodes"] if with_nodes else [])]))
