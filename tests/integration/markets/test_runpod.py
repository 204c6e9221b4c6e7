import os
import subprocess
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import (
    BadRequestError,
    DeniedError,
    NoCapacityError,
    ProviderError,
    UnreachableError,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_stopped
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import reaping, rules
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.common.names import MachineName
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.runpod.own_key import own_key
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Amount, Resources
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.contract.suite import take_down
from tests.fakes.common.server import Refusal
from tests.fakes.runpod.cloud import GPU_IDS, FakeRunPod, error
from tests.integration.markets.suite import EndsItself, Keyed, MapsPorts, end_from_the_head, launched
from tests.integration.markets.test_reap import caller
from tests.support.needs import need_programs


def offering(harness, **changes):
    offer = replace(harness.offer(), **changes)
    harness.offer = lambda: offer
    return offer


def created(harness):
    return harness.bodies("create_pod")[-1]


def add_pod_of_the_first_release(harness, spec, volume=0):
    """Its name and variables are those that release wrote through GraphQL."""
    env = {"SKYLAUNCH_RECORD": spec.record.encode(), "SKYLAUNCH_PLACE": "CA/CA-MTL-1", "SKYLAUNCH_CREATED": "1790.500"}
    mounts = {"persistent": {"size": volume, "path": "/workspace"}} if volume else {}
    return harness.add_machine(str(MachineName(spec.key, 0)), {"ports": ["22/tcp"], "env": env, "mounts": mounts})


class TestRunPod(Keyed, EndsItself, MapsPorts):
    fake = FakeRunPod
    key_file = (".runpod/config.toml", '[default]\napi_key = "{key}"\n')

    def check_running_cluster(self, cloud, machine, launch):
        assert "Watchdog: a machine that nothing has looked after for an hour is deleted" in launch.output
        end_from_the_head(machine, "stop")
        assert not machine.running

    def test_a_pod_of_the_first_release_is_listed_stopped_started_and_deleted(self, harness):
        spec = harness.spec()
        pod = add_pod_of_the_first_release(harness, spec, volume=100)
        (machine,) = harness.provider().machines()
        assert (machine.id, machine.state, machine.place) == (pod.id, "running", spec.place)
        assert (machine.record, machine.created_at) == (spec.record, 1790.5)
        assert ensure_stopped(harness.provider(), spec.key) and not pod.running
        assert ensure_present(harness.provider(), spec).machines[0].id == pod.id
        take_down(harness, spec)

    def test_fault_26_a_spot_pod_of_the_first_release_fails_when_outbid_and_no_new_one_is_made(self, harness):
        offering(harness, use_spot=True)
        provider, spec = harness.provider(), harness.spec()
        harness.set_power(add_pod_of_the_first_release(harness, spec).id, False)
        assert provider.machines(spec.key)[0].state == "failed"
        assert not provider.about.capabilities.spot
        with pytest.raises(BadRequestError, match="use_spot: RunPod no longer"):
            ensure_present(provider, spec)
        assert not harness.everything()

    def test_only_a_pod_with_a_volume_stops_and_it_stays_stopped_without_free_gpus(self, harness):
        provider, spec, machines = launched(harness, {"volume_size": 100})
        assert provider.can_stop(spec)
        assert not harness.provider().can_stop(spec)
        assert "/workspace" in provider.validate(spec)[0]
        assert ensure_stopped(harness.provider(), spec.key)

        harness.fail("write", error(400, "There are not enough free GPUs on the host machine to start this pod."))
        with pytest.raises(NoCapacityError, match="stay stopped"):
            ensure_present(provider, spec)
        assert [machine.id for machine in ensure_present(provider, spec).machines] == [machines[0].id]

    def test_fault_42_the_idle_rule_says_what_a_stop_erases(self, harness):
        able = harness.provider().about.capabilities
        rule = rules.idle_rule(None, None, able, can_stop=True)
        said = "the cluster stops, and loses every file outside /workspace, after 30 idle minutes."
        assert rules.in_words(rule, None, False, able, True, 3600)[0] == f"Idle rule: {said}"
        assert rules.change_in_words(None, rule, able) == [f"+ idle rule: {said}"]

    def test_fault_02_a_stop_or_start_whose_reply_is_lost_succeeds_but_a_refused_one_does_not(self, harness):
        provider, spec, machines = launched(harness, {"volume_size": 100})
        harness.fail("write", None)
        assert ensure_stopped(provider, spec.key)
        harness.fail("write", None)
        assert ensure_present(provider, spec).changed
        assert [body["action"] for body in harness.bodies("pod_action")] == ["stop", "stop", "start", "start"]
        harness.fail("write", error(409, "the pod is locked"))
        with pytest.raises(ProviderError, match="locked"):
            provider.stop(machines)

    def test_a_new_pod_in_error_is_given_up_but_not_one_whose_volume_was_in_use(self, harness):
        harness.new_pods_end_in = "ERROR"
        with pytest.raises(NoCapacityError, match="RunPod lists it as ERROR"):
            launched(harness, {"volume_size": 100})
        assert not harness.everything()

        harness.new_pods_end_in = None
        provider, spec, machines = launched(harness, {"volume_size": 100})
        harness.machines[machines[0].id].data["status"] = "ERROR"
        assert [machine.id for machine in ensure_present(provider, spec).machines] == [machines[0].id]

    @pytest.mark.parametrize(("status", "scope"), [(402, "provider"), (403, "offer"), (422, "offer")])
    def test_fault_17_only_an_empty_account_rules_out_more_than_the_offer(self, harness, status, scope):
        harness.fail("create", error(status, "refused"))
        with pytest.raises(ProviderError) as caught:
            launched(harness)
        assert (caught.value.scope, isinstance(caught.value, DeniedError)) == (scope, status == 402)

    def test_fault_18_a_list_that_never_ends_is_an_error(self, harness):
        harness.fail("read", Refusal(200, {"pods": [], "pagination": {"hasNextPage": True, "nextCursor": "a"}}), None)
        with pytest.raises(UnreachableError, match="no last page"):
            harness.provider().machines()

    def test_an_images_name_stays_text(self, harness):
        image = 'a", templateId: "b\\'
        launched(harness, resources=Resources(docker_image=image, disk_size=40))
        given = created(harness)
        assert (given["image"], given["disk"], "templateId" in given) == (image, 40, False)

    def test_the_price_lists_names_become_runpods_ids(self, harness):
        for name, id in GPU_IDS.items():
            offer = offering(harness, instance_type=f"2x_{name}_COMMUNITY")
            spec, machines = launched(harness, name=name)[1:]
            assert (created(harness)["gpu"], created(harness)["cloud"]) == ({"id": id, "count": 2}, "COMMUNITY")
            assert machines[0].place == offer.place
            take_down(harness, spec)

    def test_cpus_and_memory_are_asked_for_by_the_gpu(self, harness):
        offering(harness, instance_type="2x_A40_SECURE", cpus=18, memory=96)
        launched(harness, resources=Resources(cpus=Amount(16, True), memory=Amount(64, True)))
        assert created(harness)["gpu"] == {"id": "NVIDIA A40", "count": 2, "minVcpuCountPerGpu": 9, "minRamPerGpu": 48}

    @pytest.mark.parametrize(
        ("kind", "asked", "disk"), [("cpu3c-2-4", 256, 20), ("cpu5c-4-8", 256, 60), ("cpu3g-32-128", 300, 300)]
    )
    def test_a_cpu_pod_gets_the_disk_that_it_can_have_and_no_volume(self, harness, kind, asked, disk):
        offering(harness, instance_type=kind, accelerator=None)
        provider, spec, machines = launched(harness, {"volume_size": 50}, resources=Resources(disk_size=asked))
        assert (created(harness)["disk"], machines[0].record.disk_size) == (disk, disk)
        *about_the_disk, about_the_volume = provider.validate(spec)
        assert about_the_disk == ([f"On RunPod {kind} has {disk} GB of disk."] if disk < asked else [])
        assert "volume_size is ignored" in about_the_volume

    def test_a_disk_that_a_cpu_pod_cannot_have_is_refused_with_the_cure(self, harness):
        offering(harness, instance_type="cpu3c-2-4", accelerator=None)
        with pytest.raises(BadRequestError, match=r"disk_size: .* at most 20 GB .* cpus: 8\+"):
            launched(harness, resources=Resources(disk_size=75))
        assert not harness.bodies("create_pod")

    @pytest.mark.parametrize(("country", "expected"), [("CA", ["CA-MTL-1", "CA-MTL-3"]), ("RO", ["EU-RO-1"])])
    def test_a_country_becomes_its_data_centres(self, harness, country, expected):
        offering(harness, place=Place("runpod", country))
        launched(harness)
        assert created(harness)["dataCenterIds"] == expected

    def test_a_country_without_a_data_centre_gets_no_pod_elsewhere(self, harness):
        offering(harness, place=Place("runpod", "PT"))
        with pytest.raises(NoCapacityError, match="no data centre in PT"):
            launched(harness)
        assert not harness.bodies("create_pod")

    def test_only_data_centres_with_stock_are_tried_unless_none_has_any_or_the_key_may_not_look(self, harness):
        here, there = harness.offer(), harness.next_offer()
        cpus = replace(here, instance_type="cpu3c-2-4", accelerator=None)
        harness.sold_out = ["CA-MTL-1"]
        assert harness.provider().localize([here, there, cpus]) == [there, cpus]
        assert harness.provider().localize([here]) == [here]
        harness.fail("read", harness.forbidden)
        assert harness.provider().localize([here, there]) == [here, there]

    def test_a_volume_has_10_gb_or_more_and_a_bad_size_is_named(self, harness):
        launched(harness, {"volume_size": 5})
        assert created(harness)["mounts"] == {"persistent": {"size": 10, "path": "/workspace"}}
        with pytest.raises(InputError, match=r"config\.runpod\.volume_size"):
            harness.provider(volume_size="big").validate(harness.spec())

    @pytest.mark.parametrize(
        ("allowed", "tool_knows", "outcome"),
        [
            (("POST", "DELETE"), "nothing", (0, [], 0)),
            (("POST",), "nothing", (0, [False], 2)),
            ((), "remove pod", (0, [True], 2)),
            ((), "stop pod", (0, [True], 4)),
            ((), "nothing", (1, [True], 4)),
        ],
    )
    def test_a_pod_tries_each_way_to_delete_itself_and_then_to_stop(
        self, harness, tmp_path, allowed, tool_knows, outcome
    ):
        need_programs("curl", "timeout")
        harness.own_key_may, id = allowed, harness.add_foreign_machine("pod")
        tool, log = tmp_path / "runpodctl", tmp_path / "log"
        log.touch()
        tool.write_text(f'#!/bin/sh\necho "$@" >>{log}\n[ "$* $RUNPOD_API_KEY" = "{tool_knows} {id} pod-key-{id}" ]\n')
        tool.chmod(0o755)
        line = f"id={id} key=pod-key-{id}; {own_key(harness.url).delete}"
        done = subprocess.run(["sh", "-c", line], env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, check=False)
        running = [machine.running for machine in harness.machines.values()]
        assert (done.returncode, running, len(log.read_text().splitlines())) == outcome

    def test_fault_51_reap_ends_a_forgotten_pod_whose_own_key_is_refused(self, real_cloud, tmp_path, monkeypatch):
        cloud = real_cloud
        cloud.own_key_may = ()
        launched(cloud, public_key=caller(cloud, tmp_path).env.login_key.public)
        monkeypatch.setattr(rules, "WATCHDOG_SECONDS", 0)
        (row,) = wait_for(lambda: caller(cloud, tmp_path)(reaping.reap), "the pod to let reap in", 120)
        assert (row["action"], cloud.everything()) == ("delete", [])
