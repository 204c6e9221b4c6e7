"""Both cloud fakes side by side, with a small price list whose order is known."""

import contextlib
from dataclasses import dataclass

from tests.fakes.aws.cloud import FakeAws
from tests.fakes.gcp.cloud import FakeGcp
from tests.support import price_lists
from tests.support.ansible import Controller
from tests.support.engine import Caller

# Each place's hourly price; a spot machine costs a third of it.
GCP_ZONES = {"us-central1-a": 0.10, "us-central1-b": 0.11, "us-east1-b": 0.12, "us-east1-c": 0.13}
AWS_ZONES = {("us-east-1", "use1-az1"): 0.20, ("us-east-2", "use2-az1"): 0.30}


@dataclass
class Clouds:
    gcp: FakeGcp
    aws: FakeAws
    folder: object
    variables: dict

    def controller(self, name="controller", **more):
        return Controller(self.folder / name, {**self.gcp.environment, **self.aws.environment, **more}, self.variables)

    def caller(self, home="home", check_mode=False, **given):
        """For calling the engine in this process."""
        environ = {**self.controller().env, "SKYLAUNCH_HOME": str(self.folder / home)}
        return Caller({"cpus": 2, "catalog_dir": self.variables["sky_catalog_dir"], **given}, environ, check_mode)


def _row(instance_type, region, zone, price):
    place = {"Region": region, "AvailabilityZone": zone}
    return {"InstanceType": instance_type, "vCPUs": 2, "MemoryGiB": 8, **place, "Price": price, "SpotPrice": price / 3}


def write_prices(folder):
    price_lists.write_rows(
        folder, "gcp", [_row("n2-standard-2", zone[:-2], zone, cost) for zone, cost in GCP_ZONES.items()]
    )
    price_lists.write_rows(folder, "aws", [_row("m5.large", *place, cost) for place, cost in AWS_ZONES.items()])
    return folder


@contextlib.contextmanager
def both_clouds(folder, bed=None):
    variables = {**(bed.variables if bed else {}), "sky_catalog_dir": write_prices(folder / "prices")}
    with FakeGcp(bed) as gcp, FakeAws(bed) as aws:
        gcp.operation_seconds = 0.02
        yield Clouds(gcp, aws, folder, variables)
