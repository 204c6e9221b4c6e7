"""Plans a task file where the user is, and hands it to the jobs controller with all that it needs."""

from __future__ import annotations

import contextlib
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..cluster.failures import NoCapacityError
from ..cluster.identity import OWN_REGION_VARIABLE
from ..engine import budget, files, history, planning
from ..engine.describe import describe_cluster
from ..engine.environment import Environment
from ..engine.market import Market
from ..engine.model import Cluster, Part, Plan
from ..engine.nodes import Node, open_nodes
from ..engine.request import Request
from ..engine.sending.checks import commit_name
from ..engine.staying_awake import staying_awake
from ..engine.variables import RESOURCE_KEYS
from ..errors import InputError
from ..masking import Masker
from ..node import pins
from ..node.stages import digest_of
from ..plan import optimizer, table
from ..plan.choice import Choice
from ..plan.offer import Place
from ..providers import registry
from ..remote import transfer
from ..remote.listing import list_folder
from ..task.model import GitWorkdir, Task
from . import accounting, controller, own_hosts, submission
from .fingerprint import spell_out

_TASK_VARIABLES = (
    *("run", "infra", "gpus", "cpus", "memory", "num_nodes", "use_spot", "max_hourly_cost", "git_url", "git_ref"),
    *("workdir", "minimize", "max_hours", "max_total_cost", "log_bucket", "ray_options", "setup", "check_gpus"),
    *("idle_gpu_minutes", *RESOURCE_KEYS),
)
_SECRET_VARIABLES = ("config", *controller.SITE_VARIABLES)  # an index's URL may hold a password
_OF_THIS_LOGIN = ("SSH_AUTH_SOCK", "SKYLAUNCH_SLURM_CONFIG")  # how the user's own machines are reached from here


@dataclass(frozen=True)
class Parcel:
    """What is sent for one submission."""

    request: Request
    controller: controller.JobsController
    providers: Sequence[str] = ()  # those that the controller may launch on
    chosen: Sequence[Choice] = ()
    commits: Mapping[str, Any] = field(default_factory=dict)  # of the git workdirs
    is_for_pool: bool = False  # the pool has brought the credentials already
    purpose: tuple[str, str] = ("job", "sky")  # or a pool or a service, with its name
    cheapest: float | None = None  # the hourly cost of the first task's cheapest choice
    shortage: NoCapacityError | None = None  # the user's hosts are taken for now, so nothing could be chosen
    more_secrets: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def local_sources(self) -> list[str]:
        found: list[object] = []
        for task in self.request.tasks:
            found += [task.workdir, *(mount.source for mount in task.file_mounts)]
            found += [source for bucket in task.buckets for source in bucket.source]
        return list(dict.fromkeys(each for each in found if isinstance(each, str) and "://" not in each))

    def files_of(self, source: str) -> list[tuple[str, str]]:
        """The name within it, and the path, of all that is sent."""
        return [(name, os.path.join(_real(source), name).rstrip("/")) for name in self._entries(source)]

    def digest(self, listings: Sequence[Any] | None = None) -> str:
        """Changes when a pool's workers must be set up anew. `listings` stand for the local sources."""
        listings = [self._entries(each) for each in self.local_sources] if listings is None else listings
        tasks = [spell_out(replace(task, pool_workers=None, origin="")) for task in self.request.tasks]
        secrets = [dict(task.secrets) for task in self.request.tasks if task.secrets]  # `repr` leaves them out
        return digest_of([tasks, self.commits, listings, *secrets])

    def send(self, head: Node) -> str:
        """Returns the submission's folder."""
        name, sources = uuid.uuid4().hex, self.local_sources
        copies = {source: f"{index}/{Path(_real(source)).name or 'root'}" for index, source in enumerate(sources)}
        lists = self._price_files()
        parts = [
            f"{submission.FILES}/{kept if os.path.isdir(_real(source)) else Path(kept).parent}"
            for source, kept in copies.items()
        ]
        parts += [f"{submission.CATALOGS}/{path.parent.name}" for path in lists]
        folder = head.runtime_agent.call("managed.make_room", folder=name, records=self._records(copies), parts=parts)
        for source, kept in copies.items():
            target = Path(folder, submission.FILES, kept)
            if os.path.isdir(_real(source)):
                transfer.send_entries(head.channel, _real(source), list(self._entries(source)), str(target))
            else:
                transfer.send_file(head.channel, _real(source), str(target.parent), target.name)
        for path in lists:
            transfer.send_file(head.channel, str(path), f"{folder}/{submission.CATALOGS}/{path.parent.name}", path.name)
        return name

    def introduce_hosts(self, env: Environment, head: Node) -> dict[str, Any]:
        groups = [] if self.is_for_pool else own_hosts.groups_for(self.request, self.providers)
        return own_hosts.describe(env, self.request, head, groups) if groups else {}

    def standing_orders(self, head: Node, hold: str | None, inventory: dict[str, Any]) -> dict[str, Any]:
        """The arguments that every piece of work brings along."""
        is_local, own = head.channel.is_local, head.provider.about.name
        settings = None if head.own_machine else head.provider.node_settings(head.machine)
        # Any others are for ending its own cluster, and no task could have them.
        settings = {key: value for key, value in (settings or {}).items() if key in head.provider.about.settings}
        forwarded = [
            name for name in self.providers if name != own or not head.provider.about.capabilities.launches_others
        ]
        may_copy = not self.is_for_pool and (is_local or self.request.get("forward_credentials"))
        site = {
            "home": str(self.request.home) if is_local else None,
            "settings": {own: settings} if settings and own not in forwarded else {},
        }
        credentials = self._credentials(forwarded if may_copy else [], is_local)
        if not head.own_machine and head.machine.place.region:
            credentials["environment"][OWN_REGION_VARIABLE] = head.machine.place.region
        return {"site": site, "credentials": {**credentials, "inventory": inventory}, "hold": hold}

    def _entries(self, source: str) -> dict[str, Any]:
        path = _real(source)
        return (
            dict(list_folder(path, {str(self.request.home)}))
            if os.path.isdir(path)
            else {"": os.stat(path).st_mtime_ns}
        )

    def _price_files(self) -> list[Path]:
        folder = self.request.get("catalog_dir")
        return [path for name in self.providers if folder and (path := folder / name / "vms.csv").is_file()]

    def _records(self, copies: dict[str, str]) -> dict[str, Any]:
        request = self.request
        masker = Masker(request.secrets())
        text = request.task_text
        variables = {name: request.get(name) for name in _TASK_VARIABLES}
        order = {
            "origin": request.tasks[0].origin,
            "task": text and masker.mask(text),
            "envs": [masker.mask_all(task.envs) for task in request.tasks],
            "variables": masker.mask_all(variables),
            "copies": copies,
            "commits": self.commits,
            "account": accounting.terms(request, *self.purpose, self.chosen),
        }
        variables |= {name: request.get(name) for name in _SECRET_VARIABLES}
        variables |= {"task": text, "owner": request.owner, "providers": self.providers}
        hidden = {
            "variables": variables,
            "values": [self._values_of(task) for task in request.tasks],
            "environment": {name: request.environ[name] for name in ("GIT_TOKEN",) if name in request.environ}
            | history.environment_for_controller(request),
            **self.more_secrets,
        }
        return {submission.ORDER: order, submission.SECRETS: hidden}

    def _values_of(self, task: Task) -> dict[str, Any]:
        """The controller does not have this machine's `config.yaml`."""
        config = {"config": dict(task.config)} if self.request.standing_config else {}
        return {"envs": dict(task.envs), "secrets": dict(task.secrets), **config}

    def _credentials(self, providers: list[str], is_local: bool) -> dict[str, Any]:
        environ, abouts = self.request.environ, [registry.about(name) for name in providers]
        known = {"GIT_SSH_KEY_PATH", *(name for about in abouts for name in about.credential_variables)}
        # Their kin say where the credentials are good, as AWS_REGION and AWS_ENDPOINT_URL do.
        kin = tuple(name.partition("_")[0] + "_" for about in abouts for name in about.credential_variables)
        environment = {name: value for name, value in environ.items() if name in known or name.startswith(kin)}
        if is_local:
            if any(about.capabilities.own_machines for about in abouts):
                environment |= {name: environ[name] for name in _OF_THIS_LOGIN if name in environ}
            return {"environment": environment, "pointed_at": {}, "files": {}}
        usual = [Path(path) for about in abouts for path in about.credential_files]
        return {
            "environment": environment,
            "pointed_at": {name: Path(path).read_text() for name, path in environment.items() if os.path.isfile(path)},
            "files": {
                str(path).removeprefix("~/"): path.expanduser().read_text()
                for path in usual
                if path.expanduser().is_file()
            },
        }


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def review(env: Environment, request: Request) -> dict[str, Any]:
    """Returns the commit of each git workdir, so that every recovery runs the same code."""
    if request.get("roles"):
        raise InputError("sky_roles can't be used here: the jobs controller runs no Ansible. Move that work to setup.")
    planning.review_task(env, request)
    commits: dict[str, Any] = {}
    for task in request.tasks:
        commit = files.preflight(env, replace(request, settled_tasks=(task,))).commit
        if commit and isinstance(task.workdir, GitWorkdir):
            commits[commit_name(task.workdir)] = asdict(commit)
    return commits


def plan(
    env: Environment,
    request: Request,
    commits: Mapping[str, Any] | None = None,
    holder: controller.JobsController | None = None,
) -> Parcel:
    """Prints the priced plan. Everything that can be refused is refused here.

    `commits` are those of an earlier `review`, and `holder` is the controller that has this work already.
    """
    commits = review(env, request) if commits is None else commits
    market = Market(env, request)
    try:
        ranked = [budget.affordable(request, market.rank(task)) for task in request.tasks]
    except NoCapacityError as error:
        return _for_taken_hosts(env, request, commits, error, holder)
    edges = () if request.task_file.parallel else None
    first_place = optimizer.optimize(request.tasks, ranked, edges).choices[0][0].offer.place
    in_charge = holder or controller.for_work_in(env, request, first_place)
    ranked = [
        _within_reach(env, request, in_charge, task, choices)
        for task, choices in zip(request.tasks, ranked, strict=True)
    ]
    solution = optimizer.optimize(request.tasks, ranked, edges, request.get("minimize", "cost"))
    providers = sorted({choice.offer.place.provider for choices in ranked for choice in choices})
    cheapest = min((each.hourly_cost for each in ranked[0] if each.hourly_cost is not None), default=None)
    chosen = [choices[0] for choices in solution.choices]
    parcel = Parcel(request, in_charge, providers, chosen, commits, cheapest=cheapest)
    for task, choices in zip(request.tasks, solution.choices, strict=True):
        planning.review_settings_for(env, task, {choice.offer.place.provider for choice in choices})
        env.say(
            "\n".join(filter(None, [task.name and f"{task.name}:", table.plan_table(choices, market.capabilities)]))
        )
    accounting.show_budget(env, request, parcel.chosen)
    env.note(Plan(Cluster(request.cluster), (parcel.chosen[0],), tuple(table.considered(solution.choices[0]))))
    pairs = zip(request.tasks, parcel.chosen, strict=True)
    env.note(Part("plan.tasks", [{"name": task.name, **choice.as_result()} for task, choice in pairs]))
    env.note(Part("plan.cost", solution.cost))
    env.note(Part("plan.seconds", solution.seconds))
    return parcel


def _for_taken_hosts(
    env: Environment,
    request: Request,
    commits: Mapping[str, Any],
    error: NoCapacityError,
    holder: controller.JobsController | None,
) -> Parcel:
    """Hosts that a cluster holds will be free again, and may be those of the very pool or service that is meant."""
    name = own_hosts.PROVIDER
    place = request.named_place(name) or Place(name)
    if request.named_providers != [name] or not env.provider(name).machines(None, place):
        raise error
    in_charge = holder or controller.for_work_in(env, request, place)
    if reason := _why_out_of_reach(request, in_charge, name):
        raise InputError(f"{request.tasks[0].locate('resources')}: {name} is left out: {reason}.")
    if not in_charge.cluster.machines:
        raise error
    return Parcel(request, in_charge, [name], commits=commits, cheapest=0.0, shortage=error)


def renew_access(env: Environment, parcel: Parcel, head: Node, with_hosts: bool = True) -> None:
    """Gives a controller that is at work today's credentials and hosts. Its work may outlive any of them."""
    inventory = parcel.introduce_hosts(env, head) if with_hosts else {}
    head.runtime_agent.call(
        "managed.renew_access", credentials=parcel.standing_orders(head, None, inventory)["credentials"]
    )


def _why_out_of_reach(request: Request, in_charge: controller.JobsController, name: str) -> str | None:
    own, able = in_charge.provider, registry.about(name).capabilities
    if in_charge.cluster.id.name == controller.LOCAL_NAME or name == own == own_hosts.PROVIDER:
        return None
    if able.own_machines:
        return "the jobs controller is on another machine. Add -e sky_controller=local"
    if request.get("forward_credentials") or (name == own and able.launches_others):
        return None
    return f"the jobs controller, on {own}, has no credentials for it. sky_forward_credentials=true copies yours"


def _within_reach(
    env: Environment, request: Request, in_charge: controller.JobsController, task: Task, choices: list[Choice]
) -> list[Choice]:
    names = {choice.offer.place.provider for choice in choices}
    reasons = {name: reason for name in names if (reason := _why_out_of_reach(request, in_charge, name))}
    lines = [f"{name} is left out: {reason}." for name, reason in sorted(reasons.items())]
    reachable = [choice for choice in choices if choice.offer.place.provider not in reasons]
    if not reachable:
        raise InputError(f"{task.locate('resources')}: " + " ".join(lines))
    for line in lines:
        env.warn(line)
    return reachable


@contextlib.contextmanager
def controller_ready(env: Environment, parcel: Parcel) -> Iterator[tuple[Node, dict[str, Any]]]:
    """Launches the controller, or brings it up to date. Gives its head, and the parcel's standing orders."""
    sdks = [package for name in parcel.providers for package in registry.about(name).node_packages]
    with (
        controller.launched(parcel.controller, [*pins.CONTROLLER_PACKAGES, *sdks]) as known,
        open_nodes(parcel.controller.env, known) as nodes,
        staying_awake(nodes[:1]),  # an upload may outlast the hold
    ):
        head = nodes[0]
        head.reach(head.runtime_agent)
        shown = describe_cluster(known.cluster.machines, known.cluster.id)
        env.note(Part("controller", {**shown, "ssh": head.login_command()}))
        yield head, parcel.standing_orders(head, known.hold, parcel.introduce_hosts(env, head))
        if not head.channel.is_local:  # a controller that ran out of work meanwhile has withdrawn its key
            parcel.introduce_hosts(env, head)
