"""The state of the fake project, its clock, and the faults in force."""

import itertools
import threading
import time
import traceback
from datetime import UTC, datetime

from tests.fakes.gcp import errors

PROJECT = "sky-test-project"
LINK = "https://www.googleapis.com/compute/v1/"
REGIONS = {"us-central1": "abcf", "us-east1": "abc", "us-west1": "abc", "europe-west4": "abc"}
ZONES = [f"{region}-{letter}" for region, letters in REGIONS.items() for letter in letters]


def stamp(moment=None):
    return datetime.fromtimestamp(moment or time.time(), UTC).isoformat(timespec="milliseconds")


def moment_of(text):
    return datetime.fromisoformat(text).timestamp()


def last(path):
    return path.rpartition("/")[2]


def region_of(zone):
    return zone.rpartition("-")[0]


def resolve(reference, project=PROJECT):
    """A full or partial URL as a path that starts with projects/."""
    reference = reference.removeprefix(LINK)
    return reference if reference.startswith("projects/") else f"projects/{project}/{reference}"


class Faults:
    def __init__(self):
        self.capacity = {}  # the most machines, by zone or region
        self.no_quota = set()
        self.closed_regions = set()
        self.creates_end_with = {}  # by zone: the error of each operation that would make a machine there
        self.denied = set()
        self.disabled = set()
        self.failures = []  # [glob, status or "lost", times left]
        self.unreachable = []  # zones that listings leave out
        self.queue_held = False
        self.key_revoked = False
        self.machine_tokens_expired = False


class World:
    def __init__(self):
        self.lock = threading.RLock()
        self.resources = {}  # by path, which starts with projects/
        self.operations = {}
        self.hidden_until = {}
        self.faults = Faults()
        self.listing_lag = 0.0
        self.page_size = 500
        self.operation_seconds = 0.0
        self.quotas = {}  # (limit, usage) by (region or "global", metric); others are ample
        # Terraform's provider: a new service account is unknown, to each API in its own way, for a while.
        self.refusals_of_a_new_account = 0
        self.unknown_for = {}  # by e-mail address: how many more inserts will not know it
        self.bugs = []  # tracebacks of the fake's own
        self.host_project = None
        self._numbers = itertools.count(1000)
        self._agenda = []

    def number(self):
        return next(self._numbers)

    def get(self, path):
        if path not in self.resources:
            raise errors.not_found(path)
        return self.resources[path]

    def all(self, collection):
        return {path: item for path, item in self.resources.items() if path.split("/")[-2] == collection}

    def add(self, path, fields):
        """A Compute Engine resource, with the fields that the server gives each."""
        if path in self.resources:
            raise errors.exists(path)
        parts = path.split("/")
        scope = {parts[2][:-1]: LINK + "/".join(parts[:4])} if parts[2] in ("zones", "regions") else {}
        own = {"name": parts[-1], "id": str(self.number()), "creationTimestamp": stamp(), "selfLink": LINK + path}
        self.resources[path] = {**fields, **scope, **own}
        return self.resources[path]

    def fingerprint(self):
        return f"{self.number():012d}"

    def check_room(self, zone, count, machine_type=""):
        if zone in self.faults.creates_end_with:
            raise self.faults.creates_end_with[zone]
        metric = f"{last(machine_type).partition('-')[0].upper()}_CPUS"
        if self.quotas.get((region_of(zone), metric), [None])[0] == 0:
            raise errors.no_quota(region_of(zone), metric)
        for scope in ("global", region_of(zone)):
            if scope in self.faults.no_quota:
                raise errors.no_quota(scope)
        present = sum(
            path.split("/")[3] == zone and (item.get("status") or item["state"]) not in ("TERMINATED", "STOPPED")
            for path, item in {**self.all("instances"), **self.all("nodes")}.items()
        )
        for scope in (zone, region_of(zone)):
            if present + count > self.faults.capacity.get(scope, present + count):
                raise errors.no_stock(zone)

    def later(self, work):
        """Run after `operation_seconds`, and never before the reply to the current request is made."""
        self._agenda.append((time.monotonic() + self.operation_seconds, work))

    def catch_up(self):
        with self.lock:
            while due := [entry for entry in self._agenda if entry[0] <= time.monotonic()]:
                self._agenda.remove(due[0])
                try:
                    due[0][1]()
                except Exception:
                    self.bugs.append(traceback.format_exc())

    def operation(self, path, verb, work, request_id=None):
        """A Compute Engine operation on `path`. `work(finish)` runs later, and calls `finish` or raises."""
        parts = path.split("/")
        scope = "/".join(parts[:4] if parts[2] in ("zones", "regions") else parts[:3])
        fields = {"status": "RUNNING", "operationType": verb, "targetLink": LINK + path}
        operation = self.add(f"{scope}/operations/operation-{self.number()}", fields)
        operation |= {"clientOperationId": request_id} if request_id else {}
        # There are thousands in a long test, and only a few callers look for them.
        self.operations[operation["selfLink"].removeprefix(LINK)] = self.resources.pop(resolve(operation["selfLink"]))

        def run():
            try:
                work(lambda: operation.update(status="DONE"))
            except errors.GoogleError as error:
                operation.update(error.in_compute_operation(), status="DONE")

        self.later(run)
        return operation
