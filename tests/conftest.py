import os

import hypothesis

from tests.support import isolation, needs

pytest_plugins = ["tests.support.tiers", "tests.support.schedule"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# The tests' network has no route out. As root, each xdist worker has one to itself.
needs.isolated = isolation.isolate()
if not needs.isolated:
    isolation.fence_in()
# A proxy would get the requests that are meant for the fakes.
for name in [name for name in os.environ if name.lower() in ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy")]:
    del os.environ[name]
# Without cached bytecode each start of Ansible or Ray takes seconds longer.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
