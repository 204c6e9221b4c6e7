import pytest

from tests.integration.local.conftest import controller  # noqa: F401
from tests.release import releases
from tests.testbed.fixtures import bed  # noqa: F401


@pytest.fixture(scope="session", params=releases.RELEASES)
def release(request, tmp_path_factory):
    return releases.unpack(request.param, tmp_path_factory.mktemp("release"))
