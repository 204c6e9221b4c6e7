"""Turns running machines into nodes, all at once: packages, tuning, the runtime, and the rules for ending.

What is left for the nodes' own play, starting Ray and the skylet, comes back as inventory hosts.
"""

from __future__ import annotations

import sys
import time
from dataclasses import dataclass, field
from typing import Any

from ..agent.end import COMMAND as END_COMMAND
from ..cluster.model import Lifetime
from ..errors import SkyError
from ..node.runtime import mentions_conda
from ..node.stages import digest_of
from ..parallel import outcomes
from ..remote import bundle
from ..remote.agent import NoPythonError
from ..skylet.settings import Host, Settings
from ..task.model import Autostop
from . import autostop, files, hosts, locate, planning, rules
from .keys import new_key_pair, public_half
from .nodes import Node, open_nodes, raise_failures, write_ssh_config
from .run import Run

# As long as the watchdog's patience: a launch that was killed holds the idle rule off no longer.
HOLD_SECONDS = rules.WATCHDOG_SECONDS
_HEAD_SILENCE_SECONDS = 20  # after which a joining worker reports the head as lost
_PACKAGES_STAGE = "packages"


@dataclass
class Prepared:
    hosts: list[dict[str, Any]] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)  # the hosts that have something to do in their own play


def prepare(run: Run) -> Prepared:
    machines = locate.require(run, up=True)
    with open_nodes(run, machines) as nodes:
        try:
            return _Preparation(run, nodes).carry_out()
        except SkyError as error:
            if lost := locate.losses(run):
                raise SkyError("\n".join([*lost, str(error)])) from error
            raise


class _Preparation:
    def __init__(self, run: Run, nodes: list[Node]) -> None:
        self.run = run
        self.nodes = nodes
        self.head = nodes[0]
        self.about = self.head.provider.about
        self.record = planning.record_of(run, run.journal.machines)
        self.end_settings = self.head.provider.node_settings(self.head.machine)
        self.prepared = Prepared()
        self.agreed: dict[str, Any] = {}
        self.keep_disks: bool | None = None

    def carry_out(self) -> Prepared:
        run = self.run
        entered = outcomes(self._enter, self.nodes)
        raise_failures(entered)
        if not all(entered):
            return self.prepared
        answers = outcomes(self._bring_up_to_date, self.nodes)
        raise_failures(answers)
        if not run.check_mode:
            write_ssh_config(run, self.nodes)
        for node, work in zip(self.nodes, answers, strict=True):
            self.prepared.hosts.append(hosts.describe_host(node, work))
            if work["start_ray"] or work["start_skylet"] or run.request.get("roles"):  # type: ignore[index]
                self.prepared.pending.append(node.name)
        run.journal.result["cluster"]["ssh"] = self.head.login_command()
        run.journal.handed_over_at = time.time() if self.prepared.pending else None
        return self.prepared

    def _enter(self, node: Node) -> bool:
        """False when, in check mode, the node is too bare to be asked more."""
        try:
            node.reach()
            installed = node.facts["stages"].get(_PACKAGES_STAGE)
        except NoPythonError:
            if self.run.check_mode:
                self.run.differences.append(f"+ {node.name}: Python, and all else")
                return False
            installed = None
        if not node.channel.is_local:
            self._install_packages(node, installed)
        # Here, so that no thread later asks another node's agent while that one is speaking.
        node.learn_facts()
        if node.is_head:
            self._take_charge()
        return True

    def _install_packages(self, node: Node, installed: str | None) -> None:
        needs = files.package_needs(self.run)
        digest = digest_of(needs)
        if installed == digest or (installed and self.run.request.verb == "start"):
            return
        from ..remote import packages

        request = self.run.request
        patience = packages.Patience(silence=request.get("apt_timeout", packages.Patience.silence))
        required, optional = packages.node_packages(**needs)
        report = packages.install(
            node.channel,
            required,
            optional,
            request.get("apt_mirrors"),
            self.run.say,
            self.run.check_mode,
            request.get("proxy"),
            patience,
        )
        for warning in report.warnings:
            self.run.warn(warning)
        if report.changed:
            self.run.differences.append(f"+ {node.name}: {' '.join(report.installed)}")
        if report.tries:
            served = {"mirror": report.mirror, "installed": report.installed, "tries": [*map(str, report.tries)]}
            self.run.journal.result.setdefault("packages", {})[node.name] = served
        if not self.run.check_mode:
            node.agent.call("nodes.mark_done", stage=_PACKAGES_STAGE, digest=digest)

    def _take_charge(self) -> None:
        run, head = self.run, self.head
        hold = {"hold": run.journal.id, "seconds": HOLD_SECONDS, "check_mode": run.check_mode}
        self.agreed = head.agent.call("nodes.take_charge", shared_machine=head.channel.is_local, **hold)
        run.journal.holding = not run.check_mode
        if not head.own_machine and self.agreed["cluster_key"] is None:
            key = new_key_pair()[0]
            self.agreed["cluster_key"] = (
                key if run.check_mode else head.agent.call("nodes.keep_cluster_key", candidate=key)
            )
        self._set_rules()

    def _set_rules(self) -> None:
        run, head, capabilities = self.run, self.head, self.about.capabilities
        wanted = rules.wanted_idle_rule(run.request, run.journal.choices[0].resources) if run.journal.choices else None
        stored = (self.agreed["idle_rule"], self.agreed["lasting_idle_rule"])
        standing, inherited = (Autostop(**fields) if fields else None for fields in stored)
        can_stop = head.provider.why_not_stop(head.machine) is None
        rule = rules.idle_rule(wanted, inherited, capabilities, can_stop)
        if wanted and wanted.idle_minutes >= 0 and rule != wanted:
            run.warn(
                f"This cluster can't stop, so its idle rule is: {rules.idle_rule_in_words(rule)} "
                "For a sooner end, add down: true to autostop, or use sky_down."
            )
        ends_itself = self.end_settings is not None
        deletes = run.journal.notes.get("lifetime", Lifetime()).delete
        if autostop.can_keep_disks(head):
            self.keep_disks, deletes = not rule.down, rule.down
            if not (run.journal.created or run.check_mode) and (standing is None or standing.down != rule.down):
                autostop.tell_provider(head, run.journal.machines, rule.down, standing, run.warn)
        lasting = not run.request.get("down")
        if rule != standing or (lasting and rule != inherited):
            change = {**vars(rule), "lasting": lasting, "check_mode": run.check_mode}
            if head.agent.call("nodes.set_idle_rule", **change):
                run.differences += rules.change_in_words(standing, rule)
        hours = rules.max_hours(run.request, self.record.max_hours)
        run.say("\n".join(rules.in_words(rule, hours, deletes, capabilities, ends_itself)))

    def _bring_up_to_date(self, node: Node) -> dict[str, Any]:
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
            check_mode=self.run.check_mode,
        )
        if self.run.journal.deadline and node.facts["has_watchdog"]:
            node.agent.call("nodes.set_deadline", expires_at=self.run.journal.deadline[0])
        for note in answer["notes"]:
            node.say(note)
        self.run.differences.extend(f"+ {node.name}: {part}" for part in answer["changed"])
        starts = {name: answer[name] for name in ("start_ray", "start_skylet")}
        return {**starts, "ray": {"root": node.facts["root"], **ray}, "skylet": skylet}

    def _volumes(self, node: Node) -> list[str] | None:
        """Those that the boot script mounts. A pod does not run without its own."""
        if not node.runs_boot_script or self.run.request.verb == "start":
            return None
        return [volume.path for volume in self.run.request.task.volumes]

    def _runtime(self, node: Node) -> dict[str, Any] | None:
        request, task = self.run.request, self.run.request.task
        if request.verb == "start" and "runtime" in node.facts["stages"]:
            return None  # there is no task to say what it should hold
        extra_packages: set[str] = set()
        if node.is_head and not node.channel.is_local:
            extra_packages.update(self.run.journal.notes.get("head_packages", ()))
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
        choices = self.run.journal.choices
        return choices[0].resources.docker_image if choices and not self.about.capabilities.node_is_container else None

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
            "shared_machine": node.channel.is_local,
            "own_machine": node.own_machine,
            "extra_options": self.run.request.get("ray_options", []),
            "head_timeout": None if node.is_head else _HEAD_SILENCE_SECONDS,
        }

    def _skylet(self) -> dict[str, Any]:
        head, place = self.head, self.head.machine.place
        is_armed = head.facts["has_watchdog"]
        return Settings(
            cluster_name=self.run.request.cluster.name,
            cloud=place.provider,
            region=place.region,
            zone=place.zone,
            nodes=[Host(node.index, node.ip, node.facts["root"], node.machine.slot) for node in self.nodes],
            tcp_port=self.run.request.get("skylet_port"),
            end_command=None if self.end_settings is None else list(END_COMMAND),
            ended_from_outside=self.end_settings is None and head.provider.needs_reap(head.machine),
            has_watchdog=is_armed or head.runs_boot_script,  # one that is armed late needs its heartbeats too
            watch_logins=not head.own_machine,
            expires_at=None if is_armed else head.machine.expires_at,
            down_on_expiry=head.provider.why_not_stop(head.machine) is not None,
        ).to_json()

    def _end_orders(self) -> dict[str, Any] | None:
        if self.end_settings is None:
            return None
        place = self.head.machine.place
        home = str(self.run.request.home) if self.head.channel.is_local else None
        return {
            "key": self.run.key,
            "place": [place.provider, place.region, place.zone],
            "settings": self.end_settings,
            "home": home,
        }
