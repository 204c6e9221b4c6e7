import time
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import (
    BadRequestError,
    DeniedError,
    NoCapacityError,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_stopped
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator, Amount, Resources

from tests.contract.suite import ApiContract
from tests.fakes.common.cloud import API_KEY
from tests.fakes.common.journey import Journey
from tests.fakes.vsphere import inventory
from tests.fakes.vsphere.cloud import USERNAME, FakeVSphere


def launched(harness, settings=None, **more):
    spec = harness.spec(num_nodes=1, **more)
    provider = harness.provider(**settings or {})
    return provider, spec, ensure_present(provider, spec).machines


class TestVSphere(Journey, ApiContract):
    fake = FakeVSphere

    def test_offers_are_cut_to_size_and_count_only_free_gpus_on_usable_hosts(self, harness):
        harness.add_foreign_machine("render", inventory.GPU_IDS[:3])
        provider = harness.provider()

        def offered(**wanted):
            offers = provider.offers(Resources(**wanted), 1)
            return [(offer.cpus, offer.memory, offer.available_nodes, offer.price) for offer in offers]

        assert offered(accelerator=Accelerator("A100-80GB", 2)) == [(8, 32, 2, 0)]
        assert offered(cpus=Amount(10, at_least=True), memory=Amount(8, per_cpu=True)) == [(10, 80, 6, 0)]
        assert offered(instance_type="cpu.2xlarge") == [(8, 64, 6, 0)]
        assert offered(instance_type="gpu.A100-80GB") == [(4, 16, 5, 0)]
        assert offered(accelerator=Accelerator("H100")) == offered(cpus=Amount(64)) == offered(region="other") == []
        assert [(row.accelerator, row.node, row.total, row.free) for row in provider.stock()] == [
            ("A100-80GB", None, 8, 5),
            ("A100-80GB", "esx10", 4, 1),
            ("A100-80GB", "esx11", 4, 4),
        ]

    def test_vms_go_where_gpus_are_free_and_none_is_cloned_unless_all_fit(self, harness):
        harness.add_foreign_machine("render", inventory.GPU_IDS[:3])
        with pytest.raises(NoCapacityError, match="GPUs"):
            ensure_present(harness.provider(), harness.spec(num_nodes=6))
        assert not harness.bodies("clone")
        ensure_present(harness.provider(), harness.spec(num_nodes=5))
        assert (
            sorted(body["spec"].location.host._moId for body in harness.bodies("clone"))
            == ["host-10"] + ["host-11"] * 4
        )

    def test_the_task_and_the_settings_reach_the_clone(self, harness):
        provider, spec, (machine,) = launched(harness, resources=Resources(disk_size=100))
        assert (machine.record, machine.place) == (spec.record, spec.place)
        assert provider.access(machine).host == harness.machines[machine.id].ip
        settings = {"folder": "lab/vm/team", "datastore": "local"}
        launched(harness, settings, name="small", resources=Resources(disk_size=10))
        usual, chosen = harness.bodies("clone")
        assert (usual["folder"], usual["spec"].location.datastore) == (inventory.VM_FOLDER, inventory.LARGE_STORE)
        assert (chosen["folder"], chosen["spec"].location.datastore) == (inventory.TEAM_FOLDER, inventory.SMALL_STORE)
        config = usual["spec"].config
        assert (config.numCPUs, config.memoryMB, config.deviceChange[0].device.capacityInKB) == (4, 16384, 100 * 2**20)
        assert [change.operation for change in chosen["spec"].config.deviceChange] == ["add"]

    def test_a_template_that_was_made_from_an_ova_still_reads_our_user_data(self, harness):
        _provider, spec, (machine,) = launched(harness)
        assert spec.public_key in harness.machines[machine.id].data["script"]

    def test_a_datastore_in_maintenance_is_passed_over(self, harness):
        harness.fixed[inventory.LARGE_STORE]["summary.maintenanceMode"] = "inMaintenance"
        launched(harness)
        assert harness.bodies("clone")[0]["spec"].location.datastore == inventory.SMALL_STORE

    def test_a_template_that_is_too_old_for_gpus_is_refused_before_a_clone_and_serves_without_them(self, harness):
        harness.fixed[inventory.TEMPLATE]["config.version"] = "vmx-10"
        with pytest.raises(BadRequestError, match=r"virtual hardware 10.*Upgrade"):
            launched(harness)
        assert not harness.bodies("clone")
        without_gpus = replace(harness.spec(num_nodes=1), offer=replace(harness.offer(), accelerator=None))
        assert ensure_present(harness.provider(), without_gpus).machines

    def test_a_template_with_bios_gets_a_warning_with_gpus(self, harness):
        harness.fixed[inventory.TEMPLATE]["config.firmware"] = "bios"
        provider, said = harness.provider(), []
        provider.context = replace(provider.context, say=said.append)
        ensure_present(provider, harness.spec(num_nodes=1))
        assert "Use one with EFI" in said[0]

    def test_a_vm_that_shows_no_configuration_stays_in_its_clusters_place(self, harness):
        spec = harness.spec()
        head = ensure_present(harness.provider(), spec).machines[0]
        harness.machines[head.id].data["options"] = {}
        found = [(machine.state, machine.place) for machine in harness.provider().machines(spec.key)]
        assert found == [("starting", spec.place), ("running", spec.place)]

    def test_one_of_several_templates_must_be_named(self, harness):
        harness.templates["item-2"] = "cuda"
        assert "config.vsphere.template" in harness.provider().check().problems[0]
        with pytest.raises(DeniedError, match="no VM templates named 'rocky'"):
            launched(harness, {"template": "rocky"})
        launched(harness, {"template": "rocky"}, resources=Resources(images={None: "cuda"}))
        assert harness.bodies("get_template")[-1] == {"template_library_item": "item-2"}

    def test_a_guest_that_ignores_the_shutdown_is_powered_off_and_restarts_with_a_new_lifetime(self, harness):
        deadline = int(time.time()) + 3600
        provider, spec, machines = launched(harness, lifetime=Lifetime(deadline))
        assert machines[0].expires_at == deadline
        harness.obeys_shutdown, provider.shutdown_seconds = False, 0.1
        harness.session = "session-2"  # the first has expired
        ensure_stopped(provider, spec.key)
        assert not harness.machines[machines[0].id].running
        assert ensure_present(provider, replace(spec, lifetime=Lifetime())).machines[0].expires_at is None

    def test_logins_come_from_skypilots_file_and_each_refusal_names_its_cure(self, harness, tmp_path):
        def problems(environ, **settings):
            return " ".join(harness.provider(environ, **settings).check().problems)

        login, home = harness.environment, {"HOME": str(tmp_path)}
        assert "VMWARE_HOST" in problems(home)
        assert "VMWARE_PASSWORD" in problems({**login, "VMWARE_PASSWORD": ""})
        assert "InvalidLogin" in problems({**login, "VMWARE_PASSWORD": "wrong"})
        assert "config.vsphere.ca_file" in problems(login, ca_file=None)
        (tmp_path / ".vsphere").mkdir()
        entry = f"name: 127.0.0.1, port: {login['VMWARE_PORT']}, username: {USERNAME}, password: {API_KEY}"
        for cluster, expected in [("compute", ""), ("other", "no usable host")]:
            text = f"vcenters:\n- {{{entry}, skip_verification: true, clusters: [{{name: {cluster}}}]}}\n"
            (tmp_path / ".vsphere/credential.yaml").write_text(text)
            found = problems(home, ca_file=None)
            assert expected in found and bool(found) == bool(expected)
        (tmp_path / ".vsphere/credential.yaml").write_text(f"vcenters: [{API_KEY}")
        assert "credential.yaml" in problems(home) and API_KEY not in problems(home)
