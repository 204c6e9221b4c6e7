"""The roles ray and skylet in a user's own playbook, with only what their READMEs say."""

import json
import sys

import yaml
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import processes, ray_node, skylet_service
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.client import Client
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.job_spec import JobSpec

from tests.support.ansible import Controller
from tests.support.paths import REPOSITORY

RAY, SKYLET = "skylaunch.cluster.ray", "skylaunch.cluster.skylet"


def controller_of(folder, hosts):
    here = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable, "ansible_pipelining": True}
    (folder / "hosts.json").write_text(json.dumps({"gpus": {"hosts": hosts, "vars": here}}))
    return Controller(folder, inventory=folder / "hosts.json")


def play(*roles, **more):
    return {"hosts": "gpus", "gather_facts": False, "roles": list(roles), **more}


def tally(run):
    """How many tasks changed something on each host."""
    rows = (line.split() for line in run.output.rpartition("PLAY RECAP")[2].splitlines() if "changed=" in line)
    return {row[0]: int(row[3].removeprefix("changed=")) for row in rows}


def test_the_head_hands_its_address_and_token_to_a_worker_and_both_run_a_job(new_layout, tmp_path):
    head, worker = new_layout("first"), new_layout("second")
    small = {"ray_lean": True, "ray_shared_machine": True, "ray_node_ip": "127.0.0.1"}
    controller = controller_of(
        tmp_path, {node.root.name: {"ray_root": str(node.root), **small} for node in (head, worker)}
    )
    up = play({"role": RAY, "ray_head": "{{ groups.gpus[0] }}"}, SKYLET)
    down = play({"role": SKYLET, "skylet_state": "absent"}, {"role": RAY, "ray_state": "absent"})
    down["vars"] = {"skylet_root": "{{ ray_root }}"}

    assert tally(controller.run([up], "--check")) == {"first": 2, "second": 2}
    assert not head.root.exists() and not worker.root.exists()

    unnamed_head = play({"role": RAY, "ray_role": "{{ 'head' if inventory_hostname == 'first' else 'worker' }}"})
    unnamed_head["vars"] = {"ray_index": "{{ 0 if inventory_hostname == 'first' else 2 }}"}
    run = controller.run([up, unnamed_head, {**down, "check_mode": True}], "-vvv", "--diff")
    assert tally(run) == {"first": 2 + 0 + 2, "second": 2 + 0 + 1}
    assert ray_node.read_token(head) == ray_node.read_token(worker) and ray_node.read_token(head) not in run.output
    client = Client(skylet_service.address(head), patience=180)
    assert client.wait(client.submit(JobSpec("key", run="exit $SKYPILOT_NODE_RANK")))["exit_codes"] == [0, 1]
    client.close()

    assert tally(controller.run([down, down])) == {"first": 2, "second": 1}
    assert not processes.of_node(head.root) | processes.of_node(worker.root)
    assert not head.ray.exists() and not skylet_service.settings_file(head).exists()
    assert (head.skylet / "jobs.db").exists()


def test_on_a_clusters_nodes_only_what_is_due_runs_a_module(tmp_path):
    def node(name, role, start_ray, start_skylet):
        ray = {"root": str(tmp_path / name), "role": role, "head_address": "10.0.0.1" if role == "worker" else None}
        skylet = {"cluster_name": "lab"} if role == "head" else None
        return {"sky_node": {"ray": ray, "skylet": skylet, "start_ray": start_ray, "start_skylet": start_skylet}}

    hosts = {
        "cold": node("cold", "head", True, True),
        "warm": node("warm", "head", False, False),
        "joining": node("joining", "worker", True, False),
    }
    run = controller_of(tmp_path, hosts).run([play(RAY, SKYLET)], "--check", "--diff")
    assert tally(run) == {"cold": 2, "warm": 0, "joining": 1}
    assert all(f'+    "{wanted}' in run.output for wanted in ('lean": true', 'head_address": "10.0.0.1"'))
    assert '"cluster_name": "lab"' in run.output


def test_of_a_whole_request_only_the_token_is_a_secret():
    """Ansible hides each value below a secret option wherever it appears later, be it `0` or `head`."""
    specs = yaml.safe_load((REPOSITORY / "roles/ray/meta/argument_specs.yml").read_text())
    request = specs["argument_specs"]["main"]["options"]["ray_request"]
    source = (REPOSITORY / "plugins/modules/ray_start.py").read_text()
    assert set(request["options"]) == set(yaml.safe_load(source.split('r"""')[1].split('"""')[0])["options"])
    assert [name for name, option in {"all": request, **request["options"]}.items() if option.get("no_log")] == [
        "token"
    ]
