"""A service on simulated clusters: the real scheduler, driver and store, and a controller that can be killed."""

import threading
import time
from dataclasses import asdict, dataclass, field, replace
from types import SimpleNamespace

from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import rollout, submission
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.clusters import Ended, Launched
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.scheduler import Limits, Scheduler
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.serve_driver import Tools
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.serve_files import CONTROLLER, ServiceFiles
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.serve_model import (
    ServiceOrder,
    Version,
    describe,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.store import Store
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.stages import write_record
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving.balancer import Traffic
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.service_model import Probe, Scaling

from tests.fakes.simulated_clusters import SimulatedClusters, World

NAME = "web"
FOREVER = threading.Event()


@dataclass
class ServiceWorld(World):
    """A submission's folder says how its server behaves: `crash…`, `mute…`, `nosetup…`, or else well."""

    regions: tuple = ("sim/east/a", "sim/east/b", "sim/west/a")
    price: float = 1.0
    has_spot: bool = True
    most_clusters: int = 1000
    shares_a_machine: bool = False
    peak: int = 0
    held_back: set = field(default_factory=set)  # the ids of replicas that do not answer for now
    leases: dict = field(default_factory=dict)
    servers: dict = field(default_factory=dict)  # by cluster
    # What `PaperBalancer` holds.
    backends: dict = field(default_factory=dict)
    in_flight: dict = field(default_factory=dict)
    requests_in_a_turn: int = 0
    waiting: int = 0  # clients, while no replica takes traffic
    is_listening: bool = False
    rotations: list = field(default_factory=list)  # each set of ids that has had traffic
    cut_off: list = field(default_factory=list)  # replicas that were deleted while they had or could get requests

    def start_server(self, target, envs):
        return SimpleNamespace(id=int(envs["SKYPILOT_SERVE_REPLICA_ID"]), folder=target.folder, kill=lambda: None)

    def preempt(self, cluster):
        super().preempt(cluster)
        if server := self.servers.pop(cluster, None):
            server.kill()

    def ask(self, probe, host, port):
        server = self.servers.get(host) or next(
            iter(list(self.servers.values())) if self.shares_a_machine else iter(()), None
        )
        is_ready = server and not server.folder.startswith(("mute", "crash")) and server.id not in self.held_back
        return None if is_ready else "it does not answer"

    def address_of(self, cluster, port):
        return ("127.0.0.1", None) if self.shares_a_machine else (cluster, port)


class ReplicaClusters(SimulatedClusters):
    def launch(self, target, preference, say, stop):
        world, wish = self.world, preference.replica

        def effect():
            if target.cluster not in world.clusters:
                if world.launch_outcomes:
                    return world.launch_outcomes.pop(0)
                if (wish.use_spot and not world.has_spot) or len(world.clusters) >= world.most_clusters:
                    return Launched("no_resource", "Sold out.")
                if wish.price_cap is not None and world.price > wish.price_cap + 1e-9:
                    return Launched("over_cap", "Too dear.", hourly_cost=world.price)
                places = rollout.spread(world.regions, wish.taken, wish.ahead) if wish.use_spot else world.regions
                world.clusters[target.cluster] = places[0]
                world.launches[target.cluster] += 1
                world.peak = max(world.peak, len(world.clusters))
            host, port = world.address_of(target.cluster, wish.port)
            return Launched("up", "", world.clusters[target.cluster], world.price, host=host, port=port)

        return self._do("launch", effect)

    def submit(self, target, request_id, task_id, envs, parts):
        job = super().submit(target, request_id, task_id, envs, parts)
        with self.world._lock:
            execution = self.world.executions[job]
            if parts == ("setup",):
                execution.ended = (
                    Ended("FAILED_SETUP", "No such package.") if "nosetup" in target.folder else Ended("SUCCEEDED")
                )
            elif target.folder.startswith("crash"):
                execution.ended = Ended("FAILED", "It ran out of memory.")
            elif target.cluster not in self.world.servers:
                self.world.servers[target.cluster] = self.world.start_server(target, envs)
        return job

    def watch(self, target, job, offset, on_log, stop):
        execution = self.world.executions[job]
        if offset == 0:
            on_log(1, f"{execution.parts[0]} of {target.cluster}\n".encode())
        while True:
            self.on_call(None, False)
            if execution.ended:
                return execution.ended
            if stop.wait(self.poll):
                return Ended("INTERRUPTED")

    def renew_lease(self, target, seconds):
        self.world.leases[target.cluster] = seconds

    def down(self, target):
        world = self.world
        if (server := world.servers.get(target.cluster)) and world.is_listening:
            backend = world.backends.get(server.id)
            if world.in_flight.get(server.id) or (backend and backend.takes_traffic):
                world.cut_off.append(server.id)
        super().down(target)


class PaperBalancer:
    def __init__(self, world, on_call):
        self.world, self.on_call = world, on_call

    def sync(self, front, backends):
        world, wanted = self.world, {each.id: each for each in backends}
        name = "sync" if wanted != world.backends or not world.is_listening else None
        self.on_call(name, False)
        world.backends, world.is_listening = wanted, True
        if (taking := {each.id for each in backends if each.takes_traffic}) not in world.rotations[-1:]:
            world.rotations.append(taking)
        self.on_call(name, True)
        requests = world.requests_in_a_turn
        return Traffic(
            requests, 0 if taking else int(bool(requests)) + world.waiting, dict(world.in_flight), frozenset()
        )

    def stop(self):
        self.on_call("stop", False)
        self.world.backends, self.world.is_listening = {}, False
        self.on_call("stop", True)


class _DiedError(Exception):
    pass


class _Life:
    """One daemon's. It ends at the step numbered `cut`; from then on none of its threads has any effect."""

    def __init__(self, cut):
        self.is_over, self.last_step, self._steps_left = False, None, cut

    def on_call(self, name, has_happened):
        if name and self._steps_left is not None and not self.is_over:
            self._steps_left -= 1
            self.is_over, self.last_step = self._steps_left < 0, name
        if self.is_over:
            if threading.current_thread() is threading.main_thread():
                raise _DiedError
            FOREVER.wait()

    def guard(self, name, call):
        def guarded(*arguments):
            self.on_call(name, False)
            answer = call(*arguments)
            self.on_call(name, True)
            return answer

        return guarded


def _close(store):
    """The threads of a dead daemon stay, and would keep its files open."""
    with store._database.lock:
        store._database._connection.close()


class ServiceSite:
    def __init__(self, folder, world=None, tools=None, port=30001, pace=0.004, cut=None):
        """Without `tools`, the balancer and the probe are simulated too."""
        folder.mkdir(parents=True, exist_ok=True)
        self.store, self.world, self.tools = Store(folder), world or ServiceWorld(), tools
        self.files, self.port, self.pace = ServiceFiles(folder, NAME), port, pace
        self.life = self.scheduler = None
        self.restart(cut)

    def kill(self):
        if self.life:
            self.life.is_over = True
            _close(self.scheduler.store)
            for driver in self.scheduler._services.values():  # one whose turns call nothing would go on for ever
                driver._take_turn = FOREVER.wait

    def close(self):
        self.kill()
        _close(self.store)

    def restart(self, cut=None):
        self.kill()
        self.life = life = _Life(cut)
        store = Store(self.store.folder)
        store.save_service = life.guard("save", store.save_service)
        store.drop_service = life.guard("drop", store.drop_service)
        clusters = ReplicaClusters(self.world, life.on_call, self.pace * 3)
        self.scheduler = Scheduler(store, clusters, Limits(8, 100), first_pause=self.pace * 5)

        def balancer_in(folder):
            if self.tools is None:
                return PaperBalancer(self.world, life.on_call)
            real = self.tools.balancer_in(folder)
            return SimpleNamespace(sync=life.guard(None, real.sync), stop=life.guard(None, real.stop))

        ask = life.guard(None, self.tools.ask if self.tools else self.world.ask)
        self.scheduler.serving_tools = Tools(balancer_in, ask, self.pace)

    def order(self, folder, count=1, rule=None, probe=None, version=None, **fields):
        """As the agent does."""
        standing = next(iter(self.store.service_orders()), None)
        probe = Probe(**{"interval_seconds": self.pace * 3, **(probe or {})})
        write_record(self.store.submission(folder) / submission.SECRETS, {"probe": asdict(probe)})
        delays = {"upscale_delay_seconds": 0, "downscale_delay_seconds": 0}
        rule = Scaling(**{"minimum": count, "maximum": count, **delays, **(rule or {})})
        number, earlier = (standing.latest.number + 1, standing.versions) if standing else (1, [])
        facts = {"port": 8000, "scaling": asdict(rule), "hourly_cost": self.world.price, **(version or {})}
        versions = [*earlier, Version(number, folder, folder, **facts)]
        self.store.order_service(ServiceOrder(NAME, versions, {"port": self.port, "bind": "127.0.0.1"}, **fields))

    def end(self):
        self.store.order_service(replace(self.store.service_orders()[0], is_ending=True))

    @property
    def shown(self):
        return describe(*self.store.services()[0])

    def replicas(self, *keys):
        return [tuple(each[key] for key in keys) for each in self.shown["replicas"]]

    def is_settled(self):
        [(order, state)] = self.store.services()
        is_quiet = all(each.status == "READY" for each in state.replicas)
        return state.applied == order.latest.number and state.is_rolled_out and is_quiet

    def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.files.log(CONTROLLER).read_text()[-3000:]
            try:
                self.scheduler.tick()
            except _DiedError:
                continue
            time.sleep(self.pace)

    def settle(self):
        self.until(self.is_settled)

    def idle(self, turns=40):
        left = iter(range(turns))
        self.until(lambda: next(left, None) is None)

    def take_down(self):
        self.end()
        self.until(lambda: not self.store.has_work())
        self.assert_nothing_is_left()

    def assert_nothing_is_left(self):
        assert (self.world.clusters, self.world.is_listening) == ({}, False)
        assert not list(self.store.folder.glob("services/*"))
        assert not list(self.store.folder.glob(f"submissions/*/{submission.SECRETS}"))
