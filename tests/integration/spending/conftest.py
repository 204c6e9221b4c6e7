import pytest
import time_machine

from tests.integration.spending.world import BEGINNING, World
from tests.support.clouds import both_clouds
from tests.testbed.fixtures import bed  # noqa: F401


@pytest.fixture
def world(tmp_path, monkeypatch):
    """Both clouds, with no machine behind an instance, on a clock that only the test moves."""
    with time_machine.travel(BEGINNING, tick=False) as clock, both_clouds(tmp_path) as clouds:
        yield World(clouds, clock, monkeypatch)
