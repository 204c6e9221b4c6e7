"""A node on an inventory's host is that host to the user's roles."""

import json

from tests.support.ansible import Controller
from tests.support.runtime_image import boot_with_runtime

SEEN = """
- ansible.builtin.copy:
    content: >-
      {{ [group_names, inventory_hostname in groups.gpus, rack, inline, from_file, hostname, braces, password]
         | to_json }}
    dest: ~/seen.json
  no_log: true
"""


def test_roles_see_the_hosts_groups_and_variables_and_without_roles_the_groups_stay_as_they_were(bed, tmp_path):
    boot_with_runtime(bed, "own")
    host = bed.boot("gpu1")
    files = {
        "roles/seen/tasks/main.yml": SEEN,
        "group_vars/gpus.yml": "{rack: 7, inline: outranked, skylet_state: absent}",
        "host_vars/gpu1.yml": "from_file: '{{ inventory_hostname }}'\nhostname: lab-1\nbraces: !unsafe '{{ 1 }}'\n"
        "password: open-sesame\nlater: '{{ not_yet_known }}'",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    inventory = bed.inventory(tmp_path / "hosts.yml", {"gpus": [host]}, {"gpu1": {"inline": [1, 2]}})
    variables = {**bed.variables, "sky_infra": "inventory/gpus", "sky_cluster": "own", "sky_run": "true"}
    controller = Controller(tmp_path, variables=variables, inventory=inventory)

    run = controller.run("launch", "-vv", sky_roles="seen")

    groups = ["gpus", "sky_cluster_own", "sky_head", "sky_nodes"]
    seen = json.loads(host.path("/home/ubuntu/seen.json").read_text())
    assert seen == [groups, True, 7, [1, 2], "gpu1", "lab-1", "{{ 1 }}", "open-sesame"]
    assert run.result["job"]["status"] == "SUCCEEDED" and "open-sesame" not in run.output

    later = {"hosts": "gpus", "gather_facts": False, "tasks": [{"assert": {"that": "groups.gpus == ['gpu1']"}}]}
    controller.run([{"import_playbook": "skylaunch.cluster.launch"}, later])
