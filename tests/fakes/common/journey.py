"""The end-to-end test that each provider inherits. The test class names its `FakeCloud` as `fake`."""

import shlex
import subprocess

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

from tests.fakes.common import late_boot
from tests.fakes.common.cloud import API_KEY
from tests.support import price_lists
from tests.support.ansible import Controller
from tests.support.runtime_image import boot_with_runtime


class Journey:
    fake = None

    @pytest.fixture
    def harness(self):
        with self.fake() as cloud:
            yield cloud

    @pytest.fixture
    def real_cloud(self, bed):
        with self.fake(bed) as cloud:
            yield cloud

    def test_launch_runs_a_job_and_down_from_an_empty_home_leaves_nothing(self, real_cloud, tmp_path):
        cloud, offer = real_cloud, real_cloud.offer()
        boot_with_runtime(cloud.bed, "journey")
        (tmp_path / "prices").mkdir()
        if rows := cloud.price_rows():
            price_lists.write_rows(tmp_path / "prices", cloud.name, rows)
        variables = {
            **cloud.bed.variables,
            "sky_cluster": "journey",
            "sky_config": {cloud.name: cloud.settings},
            "sky_catalog_dir": tmp_path / "prices",
        }
        if registry.about(cloud.name).why_only_when_named:
            variables["sky_infra"] = cloud.name
        task = {
            "resources": {"accelerators": offer.accelerator and str(offer.accelerator)},
            "run": 'echo "ran as $(id -un) with $SKYPILOT_NUM_GPUS_PER_NODE GPU"',
        }
        first = Controller(tmp_path / "first", cloud.environment, variables)
        late_boot.delay_boot_scripts(cloud.bed, first)
        if runs_boot_script := registry.about(cloud.name).capabilities.boot_script:
            task["run"] = late_boot.OUTLAST_THE_WATCHDOG + task["run"]

        launch = first.run("launch", sky_task=task)

        (machine,) = cloud.machines.values()
        cluster = launch.result["cluster"]
        assert launch.result["job"]["status"] == "SUCCEEDED"
        assert f"ran as {cloud.user} with {offer.accelerator.count if offer.accelerator else 0} GPU" in launch.output
        assert (cluster["infra"], cluster["nodes"][0]["id"]) == (str(offer.place), machine.id)
        assert launch.result["plan"]["chosen"]["hourly_cost"] == pytest.approx(offer.price)
        assert cluster["hourly_cost"] == pytest.approx(offer.price)
        assert bool(machine.node.boot_script) == runs_boot_script
        if runs_boot_script:
            late_boot.assert_a_late_watchdog_is_content(machine.node)
            subprocess.run([*shlex.split(cluster["ssh"]), "true"], check=True)  # with no key that was only lent
        self.check_the_key_stayed_at_home(cloud, machine.node, launch.output)
        self.check_running_cluster(cloud, machine, launch)

        down = Controller(tmp_path / "second", cloud.environment, variables).run("down")

        assert down.result["cluster"]["status"] == "ABSENT"
        assert not cloud.everything()
        assert not cloud.bed.machines

    def check_running_cluster(self, cloud, machine, launch):
        """For more that one provider can prove on the machine that is there anyway."""

    def check_the_key_stayed_at_home(self, cloud, node, output):
        assert API_KEY not in output
        assert not [name for name, kind, request in cloud.calls if API_KEY in str(request.body)]
        orders = node.run(["sh", "-c", "find /home /root -maxdepth 5 -name end.json -exec cat {} +"]).stdout
        assert API_KEY not in orders
