from tests.integration.local.conftest import controller, module_controller  # noqa: F401
from tests.testbed.fixtures import bed  # noqa: F401
