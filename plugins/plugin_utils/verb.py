"""The base of the actions that make up the playbooks: options and `sky_*` variables in, one step of a verb out."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants, context
from ansible.errors import AnsibleError

from ..module_utils.cluster.identity import short_hash
from ..module_utils.control import spelling, targets, variables
from ..module_utils.control.interruption import MANAGED, Farewell
from ..module_utils.control.journal import Journal
from ..module_utils.control.request import Request
from ..module_utils.control.run import Run
from ..module_utils.errors import InputError
from ..module_utils.task.values import is_unset
from ..module_utils.url_masking import passwords_in
from . import interrupt
from .action import SkyAction
from .inventory_hosts import inventory_reader
from .plain import plain

# Each of these has a doc fragment.
CLUSTER_OPTIONS = ("cluster", "owner", "task", "infra", "providers", "config", "ssh_key")
TASK_OPTIONS = tuple(name for name in variables.OVERRIDES if name != "infra")
PLAN_OPTIONS = ("minimize", "catalog_dir", "catalog_mirror", "max_hours", "idle_minutes", "down")


def options_from_variables(*names: str, **own: Any) -> dict[str, Any]:
    """An argument spec. Each named option stands in for the variable `sky_NAME`, and is read as that is."""
    spec: dict[str, Any] = {name: {"type": "raw"} for name in names}
    if "cluster" in spec:
        spec["cluster"]["aliases"] = ["name"]
    return spec | own


def run_folder() -> Path:
    """Private to this run of Ansible, which removes it at the end."""
    folder = Path(constants.DEFAULT_LOCAL_TMP) / "skylaunch"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def node_failures() -> list[str]:
    return [path.read_text() for path in sorted(run_folder().glob("failure-*"))]


class VerbAction(SkyAction):
    """Subclasses write `step`. Between `sky_request` and `sky_report` the steps share a journal."""

    stage: ClassVar[str | None] = None  # its name in the result's timings
    shows: ClassVar[tuple[str, ...]] = ()  # the parts of `sky_result` that the module returns
    # What Ctrl-C during the step says of the cluster, besides that it goes on. None if the step sets nothing going.
    if_interrupted: str | None = None

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def ends_things(self, options: dict[str, Any]) -> bool:
        return False

    def open_journal(self, options: dict[str, Any]) -> Journal:
        return Journal.load(self.journal_file)

    @property
    def journal_file(self) -> Path:
        return run_folder() / "journal"

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        began = time.monotonic()
        self.journal = journal = self.open_journal(options)
        try:
            targets.refuse_empty_options(self._task.args, self.ends_things(options))
            given = self._given(options)
            # A token pasted alone into a survey would be taken for a name, and quoted in the error.
            if isinstance(text := given["secrets"], str) and len(text) > 5 and not text.isupper():
                self.masker.add([text.strip()])
            self.masker.add(passwords_in(f"{given} proxy://{given['proxy']}"))
            self.blank = [name for name, value in given.items() if value is not None and is_unset(value)]
            request = self.request_from(given)
            self.masker.add(request.secrets())
            self.report_slips(request, self.slips(request), self.ends_things(options))
            if journal.verb:
                self.journal = journal = self._journal_about(request)
            run = Run(request, journal, self.check_mode, self.say, self.warn, inventory_reader(self))
            answer = self._interruptible_step(run, options)
            if self._task.diff and run.differences:
                answer["diff"] = {"prepared": self.masker.mask("".join(f"{line}\n" for line in run.differences))}
        except Exception as error:
            journal.failed = True
            journal.result.setdefault("error", self.masker.mask(str(error)))
            raise
        finally:
            if journal.verb:
                if self.stage:
                    journal.add_time(self.stage, time.monotonic() - began)
                journal.result = self.masker.mask_all(journal.result)
                journal.save(self.journal_file)
                if "subject" in journal.notes:
                    journal.save(run_folder() / journal.notes["subject"])
        return self._shown() | answer

    def request_from(self, given: dict[str, Any]) -> Request:
        is_a_users_task = bool(self._task.args.keys() & {"cluster", "name"})
        return Request(given, self.environ, self.journal.verb, self._awx(), may_be_example=not is_a_users_task)

    def slips(self, request: Request) -> list[spelling.Slip]:
        return spelling.misspelt(self.variables, self.variable, self.argument_spec, self.named(request))

    @staticmethod
    def named(request: Request) -> set[str]:
        """The variables that have a value from the user."""
        return request.values.keys() - ({"task", "workdir", "down", "infra"} if request.is_example else set())

    def report_slips(self, request: Request, slips: list[spelling.Slip], ends_things: bool) -> None:
        """A doubtful one is refused too where the work would otherwise fall to the example, or to a default name."""
        by_default = ends_things and not request.names_a_cluster
        fatal = [s for s in slips if s.is_certain or request.is_example or (by_default and s.meant == "sky_cluster")]
        if fatal:
            raise InputError("\n".join(map(str, fatal)))
        for slip in slips:
            self.warn(f"{slip} It is ignored.")

    def _journal_about(self, request: Request) -> Journal:
        """Each cluster has its own, and one name in two accounts is two clusters. `journal_file` holds the latest."""
        account = repr([sorted(self.environ.own.items()), request.get("config")])
        subject = f"journal-{request.cluster.key}-{short_hash(account, 10)}"
        if self.journal.notes.setdefault("subject", subject) == subject:
            return self.journal
        if (run_folder() / subject).exists():
            return Journal.load(run_folder() / subject)
        return Journal(self.journal.verb, notes={"subject": subject})

    def _interruptible_step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        if self.if_interrupted is None or run.check_mode:
            return self.step(run, options)
        inventories = [source for source in context.CLIARGS.get("inventory") or () if Path(source).exists()]
        subject = "managed" if self.if_interrupted == MANAGED else run.key
        interrupt.leave(subject, Farewell.of(run.request, self.if_interrupted, inventories))
        try:
            return self.step(run, options)
        finally:
            if subject == run.key:  # the play may go on, and be interrupted later
                is_over = run.journal.result.get("cluster", {}).get("status") in (None, "STOPPED", "ABSENT")
                interrupt.leave(subject, None if is_over else Farewell.of(run.request, "", inventories))

    def failure(self, message: str) -> dict[str, Any]:
        return self._shown() | super().failure(message)

    def variable(self, name: str) -> Any:
        """Templated once, as plain data."""
        if name not in self.variables:
            return None
        try:
            return plain(self._templar.template(self.variables[name]))
        except AnsibleError as error:
            # The error's own text may quote the value, which may be a secret.
            detail = "" if name in ("sky_secrets", "sky_envs") else f" {error.message.splitlines()[0]}"
            raise InputError(
                f"{name}: Ansible can't template this value.{detail} "
                "For literal braces, mark it !unsafe or use a task file."
            ) from None

    def _shown(self) -> dict[str, Any]:
        result = self.journal.result if hasattr(self, "journal") else {}
        return self.masker.mask_all({part: result[part] for part in self.shows if part in result})

    def _given(self, options: dict[str, Any]) -> dict[str, Any]:
        given = {name: plain(options.get(name)) for name in variables.READERS}
        return {
            name: self.variable(variables.PREFIX + name) if is_unset(value) else value for name, value in given.items()
        }

    def _awx(self) -> dict[str, str]:
        found = {name: self.variable(f"awx_{name}") for name in ("user_name", "job_id")}
        return {name: str(value) for name, value in found.items() if not is_unset(value)}
