"""One account at a maker: its machines and SSH keys. It is also the harness of the contract suite."""

import contextlib
import itertools
import tempfile
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.common.calls import Caller

from tests.contract.harness import Killed, SweepHarness
from tests.fakes.common.server import FakeApi, Refusal

API_KEY = "full-key-0f3a9c71d2e84b56"


@dataclass
class FakeMachine:
    id: str
    name: str
    data: dict  # the maker's own fields
    ip: str
    listed_from: float = 0
    created_at: float = field(default_factory=time.time)
    running: bool = True
    node: object = None  # the test-bed machine

    @property
    def created(self):
        return datetime.fromtimestamp(self.created_at, UTC).isoformat().replace("+00:00", "Z")


class FakeCloud(FakeApi, SweepHarness):
    """With `bed`, each machine is a test-bed machine. A subclass adds routes, these values, and `offer`."""

    name = None  # the provider's
    key_variable = None
    user = "ubuntu"
    ssh_port = 22
    rate_limited = Refusal(429, {"message": "Too many requests"})
    forbidden = Refusal(403, {"message": "Forbidden"})
    unauthorized = Refusal(401, {"message": "Unauthorized"})
    not_found = Refusal(404, {"message": "Not found"})
    no_capacity = None

    def __init__(self, bed=None):
        super().__init__(bed.gateway_ip if bed else "127.0.0.1")
        self.bed = bed
        self.machines = {}
        self.keys = {}  # by id, in the maker's own form
        self.capacity = None
        self.page_size = None
        self.numbers = itertools.count(1001)
        self._hidden_for = 0
        self._folder = tempfile.TemporaryDirectory()

    def __exit__(self, *failure):
        self._folder.cleanup()
        super().__exit__(*failure)

    @property
    def environment(self):
        return {self.key_variable: API_KEY}

    @property
    def settings(self):
        return {"api_endpoint": self.url}

    def authenticate(self, request):
        if request.headers.get("Authorization") != f"Bearer {API_KEY}":
            raise self.unauthorized

    def price_rows(self):
        """Rows of `vms.csv` that hold `offer()`; none where offers are live."""
        offer = self.offer()
        gpus = offer.accelerator
        row = {
            "InstanceType": offer.instance_type,
            "vCPUs": offer.cpus,
            "MemoryGiB": offer.memory,
            "Price": offer.price,
        }
        row |= {"Region": offer.place.region, "AvailabilityZone": offer.place.zone}
        row |= {"AcceleratorName": gpus and gpus.name, "AcceleratorCount": gpus and gpus.count}
        return [] if registry.about(self.name).capabilities.live_offers else [row]

    def machine(self, id):
        if str(id) not in self.machines:
            raise self.not_found
        return self.machines[str(id)]

    @property
    def is_full(self):
        return self.capacity is not None and len(self.machines) >= self.capacity

    def add_machine(self, name, data, id=None, **boot):
        """`boot` goes to `Testbed.boot`: authorized_keys, boot_script, environment."""
        if self.is_full:
            raise self.no_capacity
        number = next(self.numbers)
        ip = f"192.0.2.{number % 250 + 1}"
        machine = FakeMachine(str(id or number), name, data, ip, time.monotonic() + self._hidden_for)
        if self.bed and boot:
            gpus = self.offer().accelerator
            machine.node = self.bed.boot(
                user=self.user,
                ssh_port=self.ssh_port,
                on_poweroff=lambda node: setattr(machine, "running", False),
                **{"authorized_keys": [], "gpus": int(gpus.count) if gpus else 0, **boot},
            )
            machine.ip = machine.node.ip
        self.machines[machine.id] = machine
        return machine

    def remove_machine(self, id):
        self.machine(id)
        if node := self.machines.pop(str(id)).node:
            node.destroy()

    def set_power(self, id, running):
        machine = self.machine(id)
        machine.running = running
        if machine.node:
            (machine.node.start if running else machine.node.stop)()

    def listed(self):
        return [machine for machine in self.machines.values() if machine.listed_from <= time.monotonic()]

    def page(self, items, start, size):
        """One page, and whether more follow."""
        end = start + min(size, self.page_size or size)
        return items[start:end], end < len(items)

    def provider(self, environ=None, **settings):
        home = Path(tempfile.mkdtemp(dir=self._folder.name))
        environ = {"HOME": str(home), **(self.environment if environ is None else environ)}
        provider = registry.load(self.name, Context(home, {**self.settings, **settings}, environ))
        provider.listing_lag = min(provider.listing_lag, 0.02)
        provider.lag_when_unanswered = 0
        provider.poll_seconds = 0.05
        provider.caller.first_pause = 0.002
        provider.caller.pace.seconds = 0
        return provider

    def machine_ids(self):
        return list(self.machines)

    def everything(self):
        return [*self.machines, *(f"key {id}" for id in self.keys)]

    def write_calls(self):
        return [name for name, kind, request in self.calls if kind != "read"]

    def lose_next_create_reply(self):
        self.fail("create", None)

    def limit_capacity(self, count):
        self.capacity = count

    def limit_rate(self, times):
        self.fail(None, self.rate_limited, times)

    def limit_page_size(self, size):
        self.page_size = size

    def hide_new_machines(self, seconds):
        self._hidden_for = seconds

    def fail_deletes(self, failing):
        self.faults = [fault for fault in self.faults if fault[0] != "delete"]
        if failing:
            self.fail("delete", self.forbidden, None)

    def invented_error(self, status, code):
        """A `Refusal` in the maker's form, with `code` where its errors have their code, or else in its message."""
        raise NotImplementedError

    @contextlib.contextmanager
    def refusing_creates(self, status, code):
        self.fail("create", self.invented_error(status, code), None)
        fault = self.faults[-1]
        try:
            yield
        finally:
            self.faults.remove(fault)

    def another_account(self):
        return type(self)()

    @contextlib.contextmanager
    def cut_after_writes(self, count):
        """Calls are sent one at a time here, so that those of different threads have an order."""
        turn = threading.RLock()

        def attempt(caller, send):
            with turn:
                try:
                    if len(self.write_calls()) < count:
                        return send()
                finally:
                    if len(self.write_calls()) >= count:
                        raise Killed

        with mock.patch.object(Caller, "attempt", attempt):
            yield

    @contextlib.contextmanager
    def cut(self, call, after):
        numbers = itertools.count()

        def attempt(caller, send):
            number = next(numbers)
            if number < call:
                return send()
            if number == call and after:
                with contextlib.suppress(Exception):
                    send()
            raise Killed

        with mock.patch.object(Caller, "attempt", attempt):
            yield
