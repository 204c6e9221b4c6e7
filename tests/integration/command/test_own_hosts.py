"""Where the command needs Ansible: an inventory, and roles."""

import os

import yaml

from tests.support.ansible import Controller
from tests.support.command import at_a_terminal, skylaunch
from tests.support.runtime_image import boot_with_runtime

ROLE = [{"ansible.builtin.copy": {"dest": "/tmp/from-the-role", "content": "by {{ who }}\n", "mode": "0644"}}]


def test_an_inventory_is_read_once_and_remembered_and_a_role_runs_before_setup(bed, tmp_path):
    boot_with_runtime(bed, "dev")
    user, host = Controller(tmp_path), bed.boot("gpu1", delay_ms=20)
    inventory = bed.inventory(tmp_path / "hosts.yml", {"gpus": [host]})
    files = {
        "group_vars/gpus.yml": "who: the inventory",
        "roles/mine/tasks/main.yml": yaml.safe_dump(ROLE),
        "task.yaml": "{workdir: project, setup: cat /tmp/from-the-role, run: 'echo {{ kept }} ${#HOME}'}",
    }
    for name, text in {**files, "project/small": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    launch = ("launch", "-y", "-c", "dev", "task.yaml", "--infra", "inventory/gpus", "--inventory", "hosts.yml")
    launch += ("--package-index", bed.variables["sky_package_index"])

    [refusal] = skylaunch(user, *launch, "--role", "mien", status=1).lines[-1:]
    assert refusal.startswith("Error: --role: there is no role 'mien'")
    assert not host.path("/var/tmp/skylaunch-claim").exists()
    launched = skylaunch(user, *launch, "--role", "mine")
    print(launched.err)
    assert "by the inventory" in launched.out
    assert "[rank 0] {{ kept }} " in launched.out

    # From another folder, with no flag, and with no Ansible to be had.
    (tmp_path / "broken" / "ansible").mkdir(parents=True)
    (tmp_path / "broken" / "ansible" / "__init__.py").write_text("raise SystemExit('Ansible was started')")
    elsewhere = {"cwd": tmp_path / "project", "env": {"PYTHONPATH": str(tmp_path / "broken")}}
    assert skylaunch(user, "exec", "dev", "hostname", **elsewhere).out == "[rank 0] gpu1\n"
    assert [each["name"] for each in skylaunch(user, "status", "--json", **elsewhere).json["clusters"]] == ["dev"]
    inventory.write_text(inventory.read_text() + "# edited\n")
    assert "Ansible was started" in skylaunch(user, "queue", "dev", status=1, **elsewhere).err

    (tmp_path / "project" / "big").write_bytes(os.urandom(40_000_000))
    with at_a_terminal(user, "exec", "dev", "--workdir", "project", "wc -c < big") as terminal:
        terminal.expect("% of 40.0 MB")
        assert terminal.wait() == 0
    assert terminal.shown[0] == "[rank 0] 40000000"
    assert skylaunch(user, "down", "-y", "--all").out.startswith("Deleted the cluster 'dev' on inventory/gpus")
    assert not host.path("/var/tmp/skylaunch-claim").exists()
