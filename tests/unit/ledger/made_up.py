"""Sightings of clusters that never were."""

from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger import report
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger.periods import periods
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger.sightings import Seen, Sighting, Site, Subject
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger.window import Window

HOUR = 3600
BEGINNING = 1893456000  # 2030-01-01T00:00:00Z


def moment(hours):
    return BEGINNING + hours * HOUR


def whole_life(name, start, end, price=2.0, nodes=1, owner="ada", provider="gcp", **more):
    """Launched at one hour, and deleted at another."""
    site = Site(f"sky-{name}-{owner}", provider, "east")
    subject = Subject(name, owner, f"{provider}/east", moment(start), price, "n2-standard-2", **more)
    machines = tuple(Seen(f"m-{slot}", "billing", moment(start)) for slot in range(nodes))
    return [
        Sighting(moment(start), site, subject, machines, asked_at=moment(start)),
        Sighting(moment(end), site, subject, machines, ended=tuple(machine.id for machine in machines)),
    ]


def report_of(sightings, now=1000, by="owner", since=0):
    return report.build(periods(sightings, moment(now)), Window(moment(since), moment(now)), by)
