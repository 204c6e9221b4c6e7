from tests.testbed.fixtures import bed  # noqa: F401
