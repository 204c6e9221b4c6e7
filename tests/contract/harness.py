"""What a provider's fake gives the contract suite."""

import time
from abc import ABC, abstractmethod

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime, Spec
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Record
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


class Killed(BaseException):
    """The controller's sudden death. No `except Exception` in the product can tidy up after it."""


def new_public_key():
    key = Ed25519PrivateKey.generate().public_key()
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


class Harness(ABC):
    """One empty account. Whatever it reports comes from the fake's own state, never from the provider's code."""

    @abstractmethod
    def provider(self):
        """A new provider object with a new, empty home: a controller that knows nothing."""

    @abstractmethod
    def offer(self):
        """An Offer that the fake can fill at least five times over."""

    @abstractmethod
    def machine_ids(self):
        """The ids (as in `Machine.id`) of all machines that exist, stopped, hidden and foreign ones included."""

    @abstractmethod
    def everything(self):
        """The names of all that exists and would have to go at `down`: machines, disks, rules, templates, keys."""

    @abstractmethod
    def add_foreign_machine(self, name):
        """Make a machine with this name, as someone else would, and return its id."""

    def spec(self, name="train", owner="ada", num_nodes=2, **more):
        offer = self.offer()
        num_nodes = num_nodes if self.provider().about.capabilities.multi_node else 1
        record = Record(
            ClusterId(owner, name), num_nodes, int(time.time()), offer.instance_type, offer.cpus, offer.memory,
            offer.accelerator, offer.use_spot, 256, offer.price,
        )  # fmt: skip
        watchdog = 3600 if self.provider().about.capabilities.rented else None
        return Spec(record, offer, **{"lifetime": Lifetime(None, watchdog), "public_key": new_public_key(), **more})


class ApiHarness(Harness):
    """For a provider behind an API, whose fake can count calls and inject faults.

    For the kill sweep it is a `SweepHarness`, or has `another_account` and `cut_after_writes`, as `FakeCloud` does.
    """

    @abstractmethod
    def write_calls(self):
        """The names of the calls so far that could have changed something."""

    @abstractmethod
    def lose_next_create_reply(self):
        """The next call that makes a machine takes effect, but the client sees a dropped connection."""

    @abstractmethod
    def limit_capacity(self, count):
        """From now on only `count` machines can exist in the offer's place. None lifts the limit."""

    @abstractmethod
    def limit_rate(self, times):
        """The next `times` calls get the maker's rate-limit reply."""

    @abstractmethod
    def limit_page_size(self, size):
        """Listings return at most `size` items a page. Nothing to do where the maker's API has no pages."""

    @abstractmethod
    def hide_new_machines(self, seconds):
        """Machines made from now on are missing from listings for that long."""

    @abstractmethod
    def fail_deletes(self, failing):
        """While True, calls that delete a machine get the maker's permission error."""

    @abstractmethod
    def next_offer(self):
        """An Offer in another zone or region than `offer()`, or else on another host, that the fake can fill."""

    @abstractmethod
    def refusing_creates(self, status, code):
        """A context manager. Within it every call that makes a machine has no effect, and gets a reply with `status`
        (400 or 404) that holds the text `code`, in the form that the maker's errors have."""


class SweepHarness(ApiHarness):
    @abstractmethod
    def cut(self, call, after):
        """A context manager. Within it the client's API call number `call` (from 0) raises `Killed`, just before it
        is sent or, with `after`, just after it took effect, and so does every later call."""
