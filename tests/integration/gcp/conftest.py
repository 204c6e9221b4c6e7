import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils import waiting

from tests.fakes.gcp.cloud import FakeGcp
from tests.integration.gcp.harness import GcpHarness
from tests.testbed.fixtures import bed  # noqa: F401


@pytest.fixture(autouse=True)
def short_pauses_between_retries(monkeypatch):
    backoff = waiting.backoff
    monkeypatch.setattr(waiting, "backoff", lambda first=0.5: backoff(first / 50))


@pytest.fixture
def gcp():
    with FakeGcp() as fake:
        yield fake


@pytest.fixture
def kind():
    return "vm"


@pytest.fixture
def harness(gcp, tmp_path, kind):
    return GcpHarness(gcp, tmp_path, kind)
