"""A URL with a password, put wherever a value can go."""

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.variables import READERS

from tests.support.ansible import Controller

PASSWORD = "hunter2" * 9  # longer than what a message quotes
URL = f"https://me:{PASSWORD}@127.0.0.1:9/x"
KEYS = ("name", "workdir", "num_nodes", "envs", "secrets", "config", "resources")
RESOURCES = ("infra", "cloud", "region", "accelerators", "instance_type", "ports", "image_id")
TASKS = [
    *({key: URL} for key in KEYS),
    *({"resources": {key: URL}} for key in RESOURCES),
    {URL: 1},
    {"file_mounts": {URL: "x"}},
    {"file_mounts": {"/x": URL.replace("https", "ftp")}},
    {"file_mounts": {"/x": URL.replace("https", "s3")}},
    {"file_mounts": {"/x": {"name": URL}}},
    {"workdir": {"url": "absent", "ref": URL}},
]
PLACES = ("task", "cluster", "owner", "workdir", "env_file", "infra", "providers", "gpus", "log_bucket", "git_url")


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    assert set(PLACES) <= READERS.keys()
    controller = Controller(tmp_path_factory.mktemp("urls"))
    given = [{"task": {"run": "true", **task}} for task in TASKS] + [{"run": "true", name: URL} for name in PLACES]
    step = {"skylaunch.cluster.sky_plan": {}, "ignore_errors": True, "check_mode": True}
    # Ansible quotes the playbook's lines beside an error, so the values come from elsewhere.
    tasks = [
        {**step, "vars": {f"sky_{name}": f"{{{{ given[{number}].{name} }}}}" for name in each}}
        for number, each in enumerate(given)
    ]
    play = {"hosts": "localhost", "gather_facts": False, "vars": {"sky_providers": "local"}, "tasks": tasks}
    return controller.run([play], given=given).output


def test_fault_53_no_message_shows_a_password_wherever_its_url_was_put(output):
    assert output.count("fatal: ") >= len(TASKS)
    assert "********@127.0.0.1" in output
    assert [line for line in output.splitlines() if "hunter2" in line] == []
