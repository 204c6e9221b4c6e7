import pytest

from tests.integration.local.conftest import controller  # noqa: F401
from tests.support.clouds import both_clouds


@pytest.fixture
def clouds(tmp_path):
    """Their machines are records only."""
    with both_clouds(tmp_path) as both:
        yield both
