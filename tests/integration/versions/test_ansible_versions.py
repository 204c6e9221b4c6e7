"""The oldest and the newest ansible-core. Every other test runs on the one in the development environment."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.integration.awx.commands import command, listed
from tests.prepare.ansible_versions import NEWEST, OLDEST
from tests.support.ansible import Controller
from tests.support.needs import need
from tests.support.paths import REPOSITORY
from tests.support.watching import kill, processes_of

THEIRS = Path(__file__).with_name("their_project")
BRACES = "{{ 6 * 7 }}"
BRACES_OWNER = {"__ansible_unsafe": BRACES}


@pytest.fixture(params=[OLDEST, NEWEST], ids=lambda release: release.version)
def controller(request, tmp_path):
    home = request.param.home
    need((home / "ready").exists(), "other releases of Ansible: python -m tests.prepare ansible_versions")
    env = {
        "ANSIBLE_COLLECTIONS_PATH": str(REPOSITORY / ".dev"),
        "PYTHONWARNINGS": "ignore:DSA is deprecated",  # the newest imports that at every start
    }
    made = Controller(tmp_path, env, programs=home / "bin")
    shutil.copytree(THEIRS, tmp_path, dirs_exist_ok=True)
    yield made
    kill(processes_of(tmp_path))


def seen(controller):
    return json.loads((controller.folder / "seen.json").read_text())


def assert_is_clean(run):
    # The oldest warns of the task that it makes itself to check a role's arguments.
    output = run.output.replace("[DEPRECATION WARNING]: Using a mapping for `action`", "")
    assert [word for word in ("REDACTED", "WARNING") if word in output] == [], output


def test_the_oldest_is_the_one_that_we_promise():
    promised = yaml.safe_load((REPOSITORY / "meta/runtime.yml").read_text())["requires_ansible"]
    assert promised == f">={OLDEST.version.rpartition('.')[0]}.0"


def test_a_launch_an_import_and_the_inventory_plugin(controller):
    variables = {"sky_task": "ml/braces.yaml", "sky_owner": BRACES_OWNER}
    launched = controller.run("launch", **variables)
    assert f"[rank 1] 1 of 2: {BRACES}" in launched.output
    assert launched.result["job"]["exit_codes"] == [0, 0]
    assert_is_clean(launched)

    for _ in ("from the provider", "from the cache"):
        groups, hosts = listed(controller, "sky.yml")
        assert [len(groups[name]) for name in ("sky_nodes", "sky_head", "sky_cluster_braces")] == [2, 1, 2]
        assert sorted(host["sky_node"]["role"] for host in hosts.values()) == ["head", "worker"]
    assert list((controller.folder / "kept").iterdir())
    asked = command(
        controller, "ansible", "-i", "sky.yml", "sky_head", "-m", "command", "-a", "echo {{ sky_node.owner }}"
    )
    assert asked.stdout.splitlines()[-1] == BRACES

    imported = controller.run(controller.folder / "ml/site.yml", "--skip-tags", "sky_network", sky_owner=BRACES_OWNER)
    assert seen(controller) == {
        "job": [2],
        "nodes": [0, 1],
        "owner": BRACES,
        "said": f"It said: {BRACES}",
        "lines": [f"[rank 0] 0 of 2: {BRACES}"],
        "failure": [3, True],
    }
    assert_is_clean(imported)
    assert not processes_of(controller.home)


def test_the_roles_ray_and_skylet_in_a_play_of_the_user(controller):
    controller.inventory = controller.folder / "hosts.yml"
    run = controller.run(controller.folder / "own_hosts.yml")
    assert seen(controller) == {
        "roles": ["head", "worker"],
        "indexes": [0, 2],
        "addresses": [1],
        "changed": [True, True],
        "changed_again": [False] * 4,
    }
    assert '"msg": "head 0 worker 127.0.0.1"' in run.output
    assert_is_clean(run)
    assert not processes_of(controller.folder / "nodes")
