import pytest

from tests.support.clouds import both_clouds
from tests.support.runtime_image import boot_with_runtime
from tests.testbed.fixtures import bed, module_bed  # noqa: F401


@pytest.fixture
def clouds(bed, tmp_path):  # noqa: F811
    boot_with_runtime(bed, "train")
    with both_clouds(tmp_path, bed) as fakes:
        fakes.variables |= {"sky_cluster": "train", "sky_cpus": 2}
        yield fakes
