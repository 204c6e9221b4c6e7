import pytest

from tests.fakes.aws.cloud import FakeAws
from tests.support import price_lists
from tests.support.runtime_image import boot_with_runtime
from tests.testbed.fixtures import bed  # noqa: F401

TYPES = {"g4dn.xlarge": (1, 4, 16, 0.5), "g4dn.12xlarge": (4, 48, 192, 3.9)}


@pytest.fixture
def aws(bed, tmp_path):  # noqa: F811
    """`aws.variables` launch the cluster `train`."""
    columns = ("AcceleratorCount", "vCPUs", "MemoryGiB", "Price")
    place = {"Region": "us-east-1", "AvailabilityZone": "use1-az1", "AcceleratorName": "T4"}
    rows = [{"InstanceType": name, **dict(zip(columns, TYPES[name], strict=True)), **place} for name in TYPES]
    price_lists.write_rows(tmp_path / "prices", "aws", rows)
    boot_with_runtime(bed, "train")
    with FakeAws(bed) as fake:
        fake.variables = {**bed.variables, "sky_catalog_dir": str(tmp_path / "prices"), "sky_cluster": "train"}
        yield fake
