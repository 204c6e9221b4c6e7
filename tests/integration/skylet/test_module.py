import json
import shutil
import sys

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import bundles, cleanup, processes, skylet_service
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import bundle
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.client import Client

from tests.support.ansible import Controller
from tests.support.paths import REPOSITORY


@pytest.fixture
def node(tmp_path):
    layout = Layout(tmp_path / "node")
    yield layout
    processes.end(lambda: processes.of_node(layout.root), grace=0)
    cleanup.remove_outside(layout)


def test_the_module_changes_only_what_it_must(tmp_path, node):
    def task(name, check=False, **options):
        module = {"root": str(node.root), "settings": {"cluster_name": "one"}, **options}
        return {"name": name, "skylaunch.cluster.skylet": module, "check_mode": check, "register": name}

    other = {"cluster_name": "two"}
    kept = "{{ [planned, untouched, first, again, planned_settings, settings, dead, stop, stop_again] | to_json }}"
    tasks = [
        task("planned", check=True),
        {"ansible.builtin.stat": {"path": str(node.root)}, "register": "untouched"},
        task("first"),
        task("again"),
        task("planned_settings", check=True, settings=other),
        task("settings", settings=other),
        # With the loop that would restart it.
        {"ansible.builtin.shell": "kill -9 {{ loop_pid }} {{ settings.pid }}", "changed_when": False},
        task("dead", settings=other),
        task("stop", state="stopped"),
        task("stop_again", state="stopped"),
        {"ansible.builtin.import_role": {"name": "skylaunch.cluster.skylet"}, "vars": {"skylet_root": str(node.root)}},
        {"ansible.builtin.copy": {"content": kept, "dest": str(tmp_path / "results")}, "diff": False},
    ]
    variables = {"ansible_python_interpreter": sys.executable, "ansible_pipelining": True}
    record = f"lookup('file', '{node.root}/services/skylet.json') | from_json"
    variables["loop_pid"] = f"{{{{ ({record}).loop.split(':')[0] }}}}"
    play = {"hosts": "localhost", "gather_facts": False, "vars": variables, "tasks": tasks}
    # A copy, since an edit to the code meanwhile would rightly count as a change.
    copy = tmp_path / "collections/ansible_collections/skylaunch/cluster"
    for folder in "meta", "plugins", "roles":
        shutil.copytree(REPOSITORY / folder, copy / folder)
    run = Controller(tmp_path, env={"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "collections")}).run([play], "--diff")

    planned, untouched, first, again, planned_settings, settings, dead, *stops = json.loads(
        (tmp_path / "results").read_text()
    )
    assert planned["changed"] and not untouched["stat"]["exists"]
    assert first["changed"] and first["code_digest"] == bundles.current_digest(node)
    assert not again["changed"] and again["pid"] == first["pid"]
    assert planned_settings["changed"] and planned_settings["pid"] == first["pid"]
    assert '+        "cluster_name": "two"' in run.output
    assert settings["changed"] and settings["pid"] != first["pid"]
    assert dead["changed"] and dead["pid"] != settings["pid"]
    assert [stop["changed"] for stop in stops] == [True, False]
    assert Client(skylet_service.address(node)).jobs() == []


def test_the_module_leaves_newer_code_in_place(tmp_path, node):
    bundles.unpack(node, "newer", bundle.archive())
    (node.bundles / "newer/VERSION").write_text("99.0.0")
    bundles.activate(node, "newer")
    task = {"skylaunch.cluster.skylet": {"root": str(node.root)}}
    variables = {"ansible_python_interpreter": sys.executable}
    Controller(tmp_path).run([{"hosts": "localhost", "gather_facts": False, "vars": variables, "tasks": [task]}])
    assert skylet_service.state(node)["code_digest"] == "newer"
    assert sorted(path.name for path in node.bundles.iterdir()) == ["current", "newer"]
