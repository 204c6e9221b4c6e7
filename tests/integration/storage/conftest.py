import pytest

from tests.support.clouds import both_clouds
from tests.testbed.fixtures import bed  # noqa: F401


@pytest.fixture
def clouds(tmp_path):
    with both_clouds(tmp_path) as both:
        yield both
