"""The base of the actions that call the engine: options and `sky_*` variables in, one operation, a result out."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleError

from ..module_utils.cluster.identity import short_hash
from ..module_utils.engine import codec, example, inventories, spelling, targets, variables
from ..module_utils.engine.environment import Environment, Reporter
from ..module_utils.engine.interruption import MANAGED, SERVED, Farewell
from ..module_utils.engine.model import Cluster, Nodes, Plan, Progress
from ..module_utils.engine.request import Request
from ..module_utils.engine.result import sky_result
from ..module_utils.errors import InputError
from ..module_utils.task.values import is_unset
from ..module_utils.url_masking import passwords_in
from . import internals, interrupt, passed_values
from .action import SkyAction
from .inventory_hosts import read_inventory
from .options import PLAN_OPTIONS, RESOURCE_OPTIONS, TASK_OPTIONS, for_ansible, variable_options
from .passed_values import OPTION, Value
from .plain import plain
from .store import Store
from .task_path import beside_the_playbook


class StepAction(SkyAction):
    """Subclasses write `step`."""

    stage: ClassVar[str | None] = None  # its name in the result's timings
    shows: ClassVar[tuple[str, ...]] = ()  # the parts of `sky_result` that the module returns
    # What Ctrl-C during the step says of the cluster, besides that it goes on. None if the step sets nothing going.
    if_interrupted: str | None = None

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def ends_things(self, options: dict[str, Any]) -> bool:
        return False

    def open_store(self, options: dict[str, Any]) -> Store:
        return Store.load()

    def checked_options(self) -> dict[str, Any]:
        return self.options_by(for_ansible(self.argument_spec))

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        began, differences = time.monotonic(), list[str]()
        self.store, self.options = self.open_store(options), options
        self.reported: list[object] = []
        try:
            request = self._read_request(options)
            # One name in two accounts is two clusters.
            account = repr([sorted(self.environ.own.items()), request.get("config")])
            self.store.latest = self.subject(request, short_hash(account, 10))
            reporter = Reporter(self.say, self.warn, differences.append, self.reported.append)
            inventory = read_inventory(self.variables, self.masker, *self.typed_passwords())
            env = Environment.of(request, reporter, self.check_mode, inventory)
            with self._telling_an_interrupt(env, request):
                answer = self.step(env, request, options)
            if not request.awx and (sources := [each for each in internals.named_inventories() if Path(each).exists()]):
                inventories.remember(env, inventories.here(sources), self.reported)
        except Exception as error:
            self.store.entry.failed = True
            self.store.entry.result.setdefault("error", self.masker.mask(str(error)))
            raise
        finally:
            self._gather(time.monotonic() - began)
        if self._task.diff and differences:
            lines = {"prepared": self.masker.mask("".join(f"{line}\n" for line in differences))}
            answer["diff"] = answer.get("diff", {}) | lines
        shown = self._shown()
        return shown | answer | ({"plan": shown.get("plan", {}) | answer["plan"]} if "plan" in answer else {})

    def failure(self, message: str) -> dict[str, Any]:
        return self._shown() | super().failure(message)

    def passed(self, kind: type[Value]) -> Value | None:
        """The value in the option for it. Without one, what an earlier task of this playbook returned."""
        if given := self.options.get(OPTION[kind]):
            return passed_values.from_option(given, kind, self.cluster_id)
        text = self.store.entry.values.get(OPTION[kind])
        return codec.decode(text, kind, OPTION[kind]) if text else None

    def passed_plan(self) -> Plan | None:
        """An earlier task's plan holds for the variables, and so not for a task with options that shape one."""
        shaping = ("task", "infra", "providers", *TASK_OPTIONS, *PLAN_OPTIONS, *RESOURCE_OPTIONS)
        has_its_own = any(self.options.get(name) is not None for name in shaping)
        return None if has_its_own and not self.options["plan"] else self.passed(Plan)

    def passed_nodes(self) -> Nodes | None:
        """`machines` will do too, and an option outranks what an earlier task returned."""
        if not self.options.get("machines") and (nodes := self.passed(Nodes)):
            return nodes
        return Nodes(cluster) if (cluster := self.passed(Cluster)) else None

    def returning(self, value: Plan | Cluster | Nodes, changed: bool) -> dict[str, Any]:
        option, shown = OPTION[type(value)], passed_values.to_result(value)
        self.store.entry.values = {option: shown["value"]}
        return {"changed": changed, option: shown}

    def only_foresees(self, cluster: Cluster) -> bool:
        """Whether check mode must not log in: there is nowhere to, or it is a launch's, which is a plan."""
        is_planned = cluster.choice is not None and self.store.playbook is not None
        return self.check_mode and (is_planned or cluster.status != "UP")

    def subject(self, request: Request, account: str) -> str:
        return f"{request.cluster.key}-{account}"

    def request_from(self, given: dict[str, Any], resources: dict[str, Any]) -> Request:
        """A value that is passed on names its cluster, unless an option does."""
        for kind, option in OPTION.items():
            if self.options.get(option) and is_unset(self.options.get("cluster")) and is_unset(given["cluster"]):
                named = passed_values.cluster_of(passed_values.from_option(self.options[option], kind, None)).id
                if self._with_example(Request(given, self.environ, self._awx(), resources)).cluster != named:
                    given = {**given, "cluster": named.name, "owner": given["owner"] or named.owner}
        return self._with_example(Request(given, self.environ, self._awx(), resources))

    def slips(self, request: Request) -> list[spelling.Slip]:
        return spelling.misspelt(self.variables, self.variable, self.argument_spec, self.named(request))

    def named(self, request: Request) -> set[str]:
        """The variables that have a value from the user."""
        return request.values.keys() - ({"task", "workdir", "down", "infra"} if self.is_example else set())

    def variable(self, name: str) -> Any:
        """Templated once, as plain data."""
        if name not in self.variables:
            return None
        try:
            return plain(self.templated(self.variables[name]))
        except AnsibleError as error:
            # The error's own text may quote the value, which may be a secret.
            detail = (
                "" if name in ("sky_secrets", "sky_envs", "sky_service_token") else f" {error.message.splitlines()[0]}"
            )
            raise InputError(
                f"{name}: Ansible can't template this value.{detail} "
                "For literal braces, mark it !unsafe or use a task file."
            ) from None

    def _read_request(self, options: dict[str, Any]) -> Request:
        ends_things = self.ends_things(options)
        targets.refuse_empty_options(self._task.args, ends_things)
        spelt_out = {name: plain(options[name]) for name in variable_options(self.argument_spec)}
        given = {
            name: self.variable(variables.PREFIX + name) if is_unset(spelt_out.get(name)) else spelt_out[name]
            for name in variables.READERS
        }
        given["task"] = beside_the_playbook(given["task"])
        # A token pasted alone into a survey would be taken for a name, and quoted in the error.
        if isinstance(text := given["secrets"], str) and len(text) > 5 and not text.isupper():
            self.masker.add([text.strip()])
        own = (name for name in RESOURCE_OPTIONS if name not in spelt_out and options.get(name) not in (None, ""))
        resources = {name: plain(options[name]) for name in own}
        self.masker.add(passwords_in(f"{given} {resources} proxy://{given['proxy']}"))
        self.blank = [name for name, value in given.items() if value is not None and is_unset(value)]
        request = self.request_from(given, resources)
        self.masker.add(request.secrets())
        self._report_slips(request, ends_things)
        self.cluster_id = request.cluster
        return request

    def _with_example(self, request: Request) -> Request:
        is_a_users_task = bool(self._task.args.keys() & {"cluster", "name"})
        self.is_example = self.store.playbook == "launch" and not is_a_users_task and example.is_needed(request)
        return example.request_for(request) if self.is_example else request

    def _report_slips(self, request: Request, ends_things: bool) -> None:
        """A doubtful one is refused too where the work would otherwise fall to the example, or to a default name."""
        slips, by_default = self.slips(request), ends_things and not request.names_a_cluster
        fatal = [s for s in slips if s.is_certain or self.is_example or (by_default and s.meant == "sky_cluster")]
        if fatal:
            raise InputError("\n".join(map(str, fatal)))
        for slip in slips:
            self.warn(f"{slip} It is ignored.")

    @property
    def progress(self) -> Progress:
        text = self.store.entry.progress
        return codec.decode(text, Progress, "the store") if text else Progress()

    def _gather(self, seconds: float) -> None:
        entry = self.store.entry
        entry.result = self.masker.mask_all(sky_result(self.reported, entry.result))
        if self.store.playbook:
            if self.stage:
                entry.add_time(self.stage, seconds)
            if self.reported:
                entry.progress = codec.encode(self.progress.after(self.reported))
            self.store.save()

    @contextmanager
    def _telling_an_interrupt(self, env: Environment, request: Request) -> Iterator[None]:
        if self.if_interrupted is None or env.check_mode:
            yield
            return
        sources = [source for source in internals.named_inventories() if Path(source).exists()]
        subject = {MANAGED: "managed", SERVED: "service"}.get(self.if_interrupted, env.key)
        interrupt.leave(subject, Farewell.of(request, self.if_interrupted, sources))
        try:
            yield
        finally:
            if subject == env.key:  # the play may go on, and be interrupted later
                cluster = self.progress.after(self.reported).cluster
                is_over = cluster is None or cluster.status in ("STOPPED", "ABSENT")
                interrupt.leave(subject, None if is_over else Farewell.of(request, "", sources))

    def _shown(self) -> dict[str, Any]:
        result = self.store.entry.result if hasattr(self, "store") else {}
        return {part: result[part] for part in self.shows if part in result}

    def _awx(self) -> dict[str, str]:
        found = {name: self.variable(f"awx_{name}") for name in ("user_name", "job_id")}
        return {name: str(value) for name, value in found.items() if not is_unset(value)}
