"""Turns running machines into nodes, all at once: tuning, the runtime, and the rules for ending."""

from __future__ import annotations

import sys
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..node.runtime import mentions_conda
from ..parallel import outcomes
from ..protocol.agent import END_COMMAND
from ..remote import bundle
from ..skylet.settings import Host, Settings
from ..task.model import Autostop
from . import autostop, budget, history, locate, planning, rules, ssh_names, system_packages
from .environment import Environment
from .keys import new_key_pair, public_half
from .model import Daemons, Nodes, Part
from .nodes import Node, naming_losses, open_nodes, raise_failures, with_facts, write_ssh_config
from .request import Request

# As long as the watchdog's patience: a launch that was killed holds the idle rule off no longer.
HOLD_SECONDS = rules.WATCHDOG_SECONDS
_HEAD_SILENCE_SECONDS = 20  # after which a joining worker reports the head as lost


def ensure_runtime(env: Environment, request: Request, known: Nodes, head_packages: Sequence[str] = ()) -> Nodes:
    """Ray and the skylet are not started here: the result says where they must be, and with what."""
    locate.require(env, request, known.cluster, up=True)
    # The facts are learnt anew: asking counts as looking after a machine.
    with open_nodes(env, known.cluster) as nodes, naming_losses(env, known.cluster):
        return _Preparation(env, request, known, nodes, head_packages).carry_out()


def start_daemons(env: Environment, known: Nodes) -> Nodes:
    """What the roles `ray` and `skylet` do, through our own connection."""

    def start(node: Node) -> None:
        wanted = known.daemons[node.index]
        if wanted.start_ray:
            node.agent.call("nodes.start_ray", request={key: wanted.ray[key] for key in wanted.ray if key != "root"})
        if wanted.start_skylet:
            node.agent.call("nodes.start_skylet", settings=wanted.skylet)

    with open_nodes(env, known) as nodes:
        raise_failures(outcomes(start, nodes))
    running = {index: replace(each, start_ray=False, start_skylet=False) for index, each in known.daemons.items()}
    return replace(known, daemons=running, changed=running != known.daemons)


class _Preparation:
    def __init__(
        self, env: Environment, request: Request, known: Nodes, nodes: list[Node], head_packages: Sequence[str]
    ) -> None:
        self.env, self.request, self.cluster = env, request, known.cluster
        self.nodes, self.head, self.head_packages = nodes, nodes[0], head_packages
        self.about = self.head.provider.about
        self.record = planning.record_of(self.cluster)
        self.end_settings = self.head.provider.node_settings(self.head.machine)
        self.hold = known.hold or uuid.uuid4().hex
        self.agreed: dict[str, Any] = {}
        self.keep_disks: bool | None = None
        self.differences: list[str] = []

    def carry_out(self) -> Nodes:
        env = self.env
        installed = system_packages.install_on(env, self.request, self.nodes)
        if not all(node.known_facts for node in self.nodes):
            return Nodes(self.cluster, changed=True)
        self._take_charge()
        answers: list[Any] = outcomes(self._bring_up_to_date, self.nodes)
        env.differs(*self.differences)
        raise_failures(answers)
        if not env.check_mode:
            write_ssh_config(env, self.nodes)
            ssh_names.publish(env, self.nodes)
        env.note(Part("cluster.ssh", self.head.login_command()))
        changed = installed or bool(self.differences)
        ready = Nodes(self.cluster, {}, dict(enumerate(answers)), None if env.check_mode else self.hold, changed)
        env.note(ready := with_facts(ready, self.nodes))
        return ready

    @property
    def patience(self) -> int | None:
        """The watchdogs keep what they have, unless the request says otherwise."""
        is_asked_for = "watchdog_minutes" in self.request.values
        return rules.watchdog_seconds(self.request) if is_asked_for else self.head.facts["patience"]

    def _take_charge(self) -> None:
        env, head = self.env, self.head
        hold = {"hold": self.hold, "seconds": HOLD_SECONDS, "check_mode": env.check_mode}
        self.agreed = head.agent.call("nodes.take_charge", shared_machine=head.shares_machine, **hold)
        if not env.check_mode:
            env.note(Nodes(self.cluster, hold=self.hold))
        if not head.own_machine and self.agreed["cluster_key"] is None:
            key = new_key_pair()[0]
            self.agreed["cluster_key"] = (
                key if env.check_mode else head.agent.call("nodes.keep_cluster_key", candidate=key)
            )
        self._set_rules()

    def _set_rules(self) -> None:
        env, request, head = self.env, self.request, self.head
        capabilities = head.provider.capabilities_of(head.machine)
        wanted = rules.wanted_idle_rule(request, self.cluster.choice.resources) if self.cluster.choice else None
        stored = (self.agreed["idle_rule"], self.agreed["lasting_idle_rule"])
        standing, inherited = (Autostop(**fields) if fields else None for fields in stored)
        can_stop = head.provider.why_not_stop(head.machine) is None
        rule = rules.idle_rule(wanted, inherited, capabilities, can_stop)
        if wanted and wanted.idle_minutes >= 0 and rule != wanted:
            why = "bills in full while it is stopped" if can_stop and capabilities.rented else "can't stop"
            env.warn(
                f"This cluster {why}, so its idle rule is: {rules.idle_rule_in_words(rule, capabilities)} "
                "For a sooner end, add down: true to autostop, or use sky_down."
            )
        ends_itself = self.end_settings is not None
        deletes = self.cluster.watchdog_deletes
        if autostop.can_keep_disks(head):
            self.keep_disks, deletes = not rule.down, rule.down
            if not (self.cluster.created or env.check_mode) and (standing is None or standing.down != rule.down):
                autostop.tell_provider(head, self.cluster.machines, rule.down, standing, env.warn)
        lasting = not request.get("down")
        if rule != standing or (lasting and rule != inherited):
            change = {**vars(rule), "lasting": lasting, "check_mode": env.check_mode}
            if head.agent.call("nodes.set_idle_rule", **change):
                self.differences += rules.change_in_words(standing, rule, capabilities)
        hours = rules.max_hours(request, self.record.max_hours)
        env.note(Part("cluster.autostop", vars(rule)))
        env.note(Part("cluster.ending", {"lifetime_deletes": deletes, "needs_reap": not ends_itself}))
        outlook = budget.outlook(env, request, self.cluster.machines, None)
        is_news = rule != standing or self.cluster.changed or self.patience != head.facts["patience"]
        if is_news:  # otherwise the launch's summary is enough. A new lifetime is a change of the cluster
            env.say("\n".join(rules.in_words(rule, hours, deletes, capabilities, ends_itself, self.patience, outlook)))

    def _bring_up_to_date(self, node: Node) -> Daemons:
        ray, skylet = self._ray(node), self._skylet() if node.is_head else None
        answer = node.agent.call(
            "nodes.prepare",
            bundle=bundle.digest(),
            wanted_runtime=self._runtime(node),
            wanted_tuning=None if node.own_machine else self._tuning(),
            wanted_ray=ray,
            ray_token=self.agreed["ray_token"],
            skylet_settings=skylet,
            end_orders=self._end_orders() if node.is_head else None,
            wanted_volumes=self._volumes(node),
            keep_disks=self.keep_disks,
            check_mode=self.env.check_mode,
        )
        if self.cluster.new_deadline and node.facts["has_watchdog"]:
            node.agent.call("nodes.set_deadline", expires_at=self.cluster.new_deadline.expires_at)
        if node.facts["has_watchdog"] and self.patience != node.facts["patience"] and not self.env.check_mode:
            node.agent.call("nodes.set_patience", seconds=self.patience)
        for note in answer["notes"]:
            node.say(note)
        self.differences.extend(f"+ {node.name}: {part}" for part in answer["changed"])
        return Daemons({"root": node.facts["root"], **ray}, skylet, answer["start_ray"], answer["start_skylet"])

    def _volumes(self, node: Node) -> list[str] | None:
        """Those that the boot script mounts. A pod does not run without its own."""
        if not node.runs_boot_script or self.cluster.is_restart:
            return None
        return [volume.path for volume in self.request.task.volumes]

    def _runtime(self, node: Node) -> dict[str, Any] | None:
        request, task = self.request, self.request.task
        if self.cluster.is_restart and "runtime" in node.facts["stages"]:
            return None  # there is no task to say what it should hold
        extra_packages: set[str] = set()
        if node.is_head and not node.channel.is_local:
            extra_packages.update(self.head_packages)
            extra_packages.update(self.about.node_packages if self.end_settings is not None else ())
        return {
            "own_machine": node.own_machine,
            "borrowed_python": sys.executable if node.channel.is_local else None,
            "python_version": None if node.channel.is_local else self.agreed["python_version"],
            "extra_packages": sorted(extra_packages),
            "index_url": request.get("package_index"),
            **{name: request.get(name) for name in ("proxy", "wheel_dir", "python_mirror", "conda_installer")},
            "conda": mentions_conda(task.setup, task.run) and not self._docker_image(),
        }

    def _docker_image(self) -> str | None:
        """The image that jobs run in, unless it is the node itself."""
        choice = self.cluster.choice
        return choice.resources.docker_image if choice and not self.about.capabilities.node_is_container else None

    def _tuning(self) -> dict[str, Any]:
        if "cluster_public_key" not in self.agreed:
            self.agreed["cluster_public_key"] = public_half(self.agreed["cluster_key"])
        keys = {"ssh_private_key": self.agreed["cluster_key"], "ssh_public_key": self.agreed["cluster_public_key"]}
        return {**keys, "peers": [node.ip for node in self.nodes]}

    def _ray(self, node: Node) -> dict[str, Any]:
        accelerator = self.record.accelerator
        return {
            "role": "head" if node.is_head else "worker",
            "head_address": None if node.is_head else self.head.ip,
            "port": self.agreed["ray_port"],
            "node_ip": node.ip,
            "index": node.index,
            "accelerators": {accelerator.name: accelerator.count} if accelerator else {},
            "shared_machine": node.shares_machine,
            "own_machine": node.own_machine,
            "extra_options": self.request.get("ray_options", []),
            "head_timeout": None if node.is_head else _HEAD_SILENCE_SECONDS,
        }

    def _skylet(self) -> dict[str, Any]:
        head, place = self.head, self.head.machine.place
        is_armed = head.facts["has_watchdog"]
        keeps_time = not (is_armed or self.about.capabilities.shared_nodes)  # their administrators may give more
        return Settings(
            cluster_name=self.request.cluster.name,
            cloud=place.provider,
            region=place.region,
            zone=place.zone,
            nodes=[Host(node.index, node.ip, node.facts["root"], node.machine.slot) for node in self.nodes],
            tcp_port=self.request.get("skylet_port"),
            end_command=None if self.end_settings is None else list(END_COMMAND),
            ended_from_outside=self.end_settings is None and head.provider.needs_reap(head.machine),
            has_watchdog=is_armed or head.runs_boot_script,  # one that is armed late needs its heartbeats too
            watch_logins=not head.own_machine,
            expires_at=head.machine.expires_at if keeps_time else None,
            down_on_expiry=head.provider.why_not_stop(head.machine) is not None,
        ).to_json()

    def _end_orders(self) -> dict[str, Any] | None:
        if self.end_settings is None:
            return None
        place = self.head.machine.place
        home = str(self.env.home) if self.head.channel.is_local else None
        return {
            "key": self.env.key,
            "place": [place.provider, place.region, place.zone],
            "settings": self.end_settings,
            "home": home,
            **history.orders_for_head(self.request),
        }
