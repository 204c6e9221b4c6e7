from tests.testbed.fixtures import bed, module_bed  # noqa: F401
