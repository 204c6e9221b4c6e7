"""The example playbooks on the fakes, with their READMEs' commands: under --check, for real, and again."""

import re
import shlex
import shutil
import subprocess

import pytest

from tests.support import price_lists
from tests.support.clouds import both_clouds
from tests.support.paths import REPOSITORY
from tests.support.runtime_image import boot_with_runtime
from tests.testbed.fixtures import bed  # noqa: F401

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
def clouds(tmp_path, bed):  # noqa: F811
    with both_clouds(tmp_path, bed) as clouds:
        yield clouds


class Example:
    def __init__(self, name, clouds):
        self.controller = clouds.controller()
        shutil.copytree(REPOSITORY / "examples", self.controller.folder / "examples")
        settings = "".join(f"{key}={value}\n" for key, value in clouds.variables.items())
        (self.controller.folder / "hosts").write_text(f"[all:vars]\n{settings}")
        self.controller.env["ANSIBLE_INVENTORY"] = str(self.controller.folder / "hosts")
        text = (REPOSITORY / "examples" / name / "README.md").read_text()
        self.commands = re.findall(r"^ansible-playbook .*", text, re.MULTILINE)

    def run(self, number):
        options = {"cwd": self.controller.folder, "env": self.controller.env, "stdin": subprocess.DEVNULL, "text": True}
        done = subprocess.run(shlex.split(self.commands[number], True), capture_output=True, check=False, **options)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
        return done.stdout

    def changes(self, number):
        output = self.run(number)
        return output, [int(count) for count in re.findall(r" changed=(\d+) ", output.rpartition("PLAY RECAP")[2])]

    def converge(self, clouds, nodes):
        """Returns what the check printed."""
        foreseen, changes = self.changes(0)
        assert sum(changes) and not clouds.aws.left() and not clouds.gcp.left(), foreseen
        output, changes = self.changes(1)
        assert len(changes) == 1 + nodes and all(changes), output
        output, changes = self.changes(1)
        assert changes == [0] * (1 + nodes), output
        output, changes = self.changes(0)
        assert changes == [0] * (1 + nodes), output
        return foreseen


def test_the_site_playbook(clouds, bed):  # noqa: F811
    boot_with_runtime(bed, "lab")
    example = Example("site", clouds)
    assert "+ 2 machine(s) on gcp/us-central1" in example.converge(clouds, nodes=2)
    output = example.run(2)
    assert all(f"[rank {rank}] {line}\n" in output for rank in (0, 1) for line in (f"Node {rank} of lab", "site.yml"))
    example.run(3)
    assert not clouds.gcp.left()


def test_the_clusters_in_group_vars(clouds):
    size = {"InstanceType": "g6.xlarge", "vCPUs": 4, "MemoryGiB": 16, "AcceleratorName": "L4", "AcceleratorCount": 1}
    row = {**size, "Region": "us-east-1", "AvailabilityZone": "use1-az1", "Price": 0.8}
    price_lists.write_rows(clouds.variables["sky_catalog_dir"], "aws", [row])
    example = Example("clusters", clouds)
    foreseen = example.converge(clouds, nodes=3)
    assert "+ 2 machine(s) on aws/us-east-1" in foreseen and "+ 1 machine(s) on gcp/us-central1" in foreseen
    assert [instance.tags["team"] for instance in clouds.aws.instances()] == ["vision"] * 2
    assert len(set(re.findall(r"^\[rank [01]\] (\S+)$", example.run(2), re.MULTILINE))) == 2
    example.run(3)
    example.run(4)
    assert not clouds.aws.left() and not clouds.gcp.left()


def test_the_queued_gpus(clouds):
    example = Example("queued-gpus", clouds)
    (keys := example.controller.folder / "user/.ssh").mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / "id_ed25519"], check=True)
    # ssh finds its user's home in /etc/passwd.
    example.controller.env["ANSIBLE_SSH_EXTRA_ARGS"] = f"-o UserKnownHostsFile={clouds.folder}/known_hosts"
    example.controller.env["ANSIBLE_PIPELINING"] = "true"
    example.converge(clouds, nodes=2)
    running = [" ".join(node.machine.processes()) for node in clouds.gcp.instances()]
    assert all("raylet" in processes for processes in running)
    assert sorted(("gcs_server" in each, "skylet.daemon" in each) for each in running) == [(False, False), (True, True)]
    example.run(2)
    assert not clouds.gcp.left()
