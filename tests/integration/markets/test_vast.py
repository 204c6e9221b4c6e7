import random

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import NoCapacityError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present, try_place
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_stopped
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.failover import fail_over
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Cluster, Plan
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.choice import Choice
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.vast import gpu_names
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.accelerators import canonical_name
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator, Amount, Resources
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.contract.harness import new_public_key
from tests.fakes.vast.cloud import FakeVast, market_offer
from tests.integration.markets.suite import EndsItself, Keyed, MapsPorts, end_from_the_head, launched
from tests.support.engine import Caller

BROKEN_RUNTIME = "Error response from daemon: failed to create task: OCI runtime create failed: no such device"


def found_ids(harness, name=None, **settings):
    offers = harness.provider(**settings).offers(Resources(accelerator=name and Accelerator(name)), 1)
    return [int(offer.details["id"]) for offer in offers]


def test_every_gpu_that_the_sdk_names_is_found_by_the_name_that_a_plan_shows():
    from vastai.data import query

    names = [value for key, value in vars(query).items() if key[0].isupper() and isinstance(value, str)]
    assert len(names) > 100
    for name in [*names, "B300", "RTX PRO 7000", "RTX 6090 Ti"]:
        for megabytes in (16_000, 96_000):
            assert name in gpu_names.spellings(canonical_name(gpu_names.accelerator_name(name, megabytes)))


class TestVast(Keyed, EndsItself, MapsPorts):
    fake = FakeVast
    key_file = (".config/vastai/vast_api_key", "{key}\n")

    def check_running_cluster(self, cloud, machine, launch):
        assert "Watchdog: a machine that nothing has looked after for an hour is stopped" in launch.output
        newcomer = new_public_key()
        cloud.provider().authorize(cloud.provider().machines(), newcomer)
        assert newcomer in machine.node.path("/root/.ssh/authorized_keys").read_text()
        end_from_the_head(machine, "stop")
        assert not machine.running

    @pytest.mark.parametrize(("name", "id"), [("RTX4090", "71"), ("A100-80GB", "72"), ("RTX6000-Ada", "73")])
    def test_a_search_finds_a_gpu_by_the_name_that_tasks_use(self, harness, name, id):
        wanted = Resources(accelerator=Accelerator(name), region="ca", cpus=Amount(8, True), memory=Amount(32, True))
        (offer,) = harness.provider(datacenter_only=True).offers(wanted, 1)
        assert (offer.accelerator.name, offer.details["id"]) == (name, id)

    def test_each_edition_of_the_rtx_pro_6000_is_found(self, harness):
        editions = ("", " S", " WS", " Max-Q")
        harness.offers += [market_offer(id, f"RTX PRO 6000{edition}", 97887) for id, edition in enumerate(editions)]
        offers = harness.provider().offers(Resources(accelerator=Accelerator("RTXPRO6000")), 1)
        assert [offer.accelerator.name for offer in offers] == ["RTXPRO6000"] * 4

    def test_hosts_under_a_floor_are_left_out_until_it_is_lowered(self, harness):
        assert found_ids(harness) == [71, 72, 73, 74]
        assert found_ids(harness, "RTX4090", min_cuda_version="12.2") == [71, 81]
        assert found_ids(harness, "RTX4090", min_reliability=0.5) == [71, 82]
        assert found_ids(harness, "RTX4090", min_download_mbps=0) == [71, 83]

    def test_an_old_card_or_one_without_cuda_is_found_by_its_name(self, harness):
        harness.offers.append(market_offer(90, "InstinctMI210", cuda_max_good=0.0))
        assert (found_ids(harness, "GTX750TI"), found_ids(harness, "MI210")) == ([84], [90])

    @pytest.mark.parametrize("value", [90, -1, "high", "nan", True, [0.9]])
    def test_a_bad_floor_is_named(self, harness, value):
        with pytest.raises(InputError, match=r"config\.vast\.min_reliability: .* from 0 to 1"):
            found_ids(harness, min_reliability=value)

    @pytest.mark.parametrize(
        ("shown", "said"),
        [
            *(({"actual_status": status}, status) for status in ("exited", "offline", "unknown")),
            ({"actual_status": "created", "status_msg": BROKEN_RUNTIME}, "no such device"),
            (
                {
                    "actual_status": "loading",
                    **dict.fromkeys(("intended_status", "cur_state", "next_state"), "stopped"),
                },
                "stopped",
            ),
        ],
    )
    def test_fault_17_a_bad_host_is_left_at_once_for_another_in_its_country(self, harness, tmp_path, shown, said):
        harness.offers += [market_offer(75, "RTX 4090", machine_id=171), market_offer(76, "RTX 4090")]
        harness.bad_hosts[171] = shown
        run = Caller({}, {"HOME": str(tmp_path), "SKYLAUNCH_HOME": str(tmp_path / "home")})
        provider = run.env._loaded["vast"] = harness.provider()
        provider.boot_timeout = 20
        wanted = Resources(accelerator=Accelerator("RTX4090"))
        choices = tuple(Choice(offer, wanted, 1) for offer in provider.offers(wanted, 1))
        plan, _spec, presence = run(fail_over, Plan(Cluster(run.request.cluster), choices), try_place)
        tried = [(each.choice.offer.details["id"], each.scope) for each in plan.attempts]
        assert tried == [("71", "host"), ("76", None)]
        assert "did not start: Vast lists it as" in plan.attempts[0].detail and said in plan.attempts[0].detail
        assert harness.machine_ids() == [presence.machines[0].id]

    @pytest.mark.parametrize("status", ["exited", "offline", "unknown"])
    def test_an_instance_that_has_run_is_not_given_up_with_its_disk(self, harness, status):
        provider, spec, machines = launched(harness)
        harness.machines[machines[0].id].data["shows"] = {"actual_status": status}
        for each in (provider, harness.provider()):
            (machine,) = each.machines(spec.key)
            assert (machine.state, "run down" in machine.reason) == ("starting", True)

    def test_fault_26_a_spot_instance_bids_and_fails_when_outbid(self, harness):
        spot = harness.provider().offers(Resources(use_spot=True), 1)[0]
        harness.offer = lambda: spot
        provider, spec, machines = launched(harness)
        assert (spot.price, harness.bodies("rent")[0]["price"], provider.can_stop(spec)) == (0.25, 0.2, False)
        harness.set_power(machines[0].id, False)
        assert provider.machines(spec.key)[0].state == "failed"

    def test_fault_11_a_start_without_free_gpus_is_withdrawn_and_keeps_the_disk(self, harness):
        provider, spec, machines = launched(harness)
        ensure_stopped(provider, spec.key)
        harness.gpus_are_taken = True
        with pytest.raises(NoCapacityError, match="stay stopped"):
            ensure_present(provider, spec)
        assert harness.machines[machines[0].id].data["intended"] == "stopped"

    def test_a_taken_offer_rules_out_no_other(self, harness):
        harness.limit_capacity(0)
        with pytest.raises(NoCapacityError) as caught:
            launched(harness)
        assert caught.value.scope == "offer"

    def test_the_start_script_has_room_for_a_long_rsa_key(self, harness):
        numbers = rsa.RSAPublicNumbers(65537, int.from_bytes(random.Random(0).randbytes(512)) | 1 | 1 << 4095)
        key = numbers.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
        launched(harness, public_key=key.decode())
        assert len(harness.bodies("rent")[0]["onstart"]) <= 4048
