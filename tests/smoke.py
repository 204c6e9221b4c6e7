"""For people who have an account: python -m tests.smoke PROVIDER [ANSIBLE-PLAYBOOK OPTIONS]

It rents the provider's cheapest machine, runs a job, deletes the cluster, and checks that nothing is left. That costs
real money, so it is not part of the test suite.
"""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request

from tests.support.ansible import BIN


def main(provider, *options):
    given = {"cluster": f"smoke-{uuid.uuid4().hex[:6]}", "infra": provider}

    def playbook(verb, **more):
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "result.json")
            variables = {f"sky_{name}": value for name, value in {**given, **more, "result_file": str(result)}.items()}
            subprocess.run(
                [BIN / "ansible-playbook", f"skylaunch.cluster.{verb}", "-e", json.dumps(variables), *options],
                check=True,
            )
            return json.loads(result.read_text())

    try:
        assert playbook("launch", run="uname -a", cpus="2+", max_hours=1)["job"]["status"] == "SUCCEEDED"
    finally:
        playbook("down")
    env = Environment.of(Request(given, os.environ))
    account = env.provider(env.named[0])
    assert account.machines(env.key) + account.leftovers(env.key) == []
    print(f"{provider} ran a job, and nothing is left.")


if __name__ == "__main__":
    main(*sys.argv[1:])
