"""The module gcp_mig alone: once through Ansible, and its harder cases in process."""

import json
import threading
import time

import pytest
import yaml
from ansible_collections.skylaunch.cluster.plugins.action.gcp_mig import ActionModule
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import (
    BadRequestError,
    NoCapacityError,
    QuotaError,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.gcp import standalone
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for
from ansible_collections.skylaunch.cluster.plugins.modules import gcp_mig

from tests.fakes.gcp import errors
from tests.support.ansible import Controller

GROUP = {"name": "train", "zone": "us-central1-a", "machine_type": "a2-highgpu-1g", "run_duration": 3600}
DEFAULTS = {name: option.get("default") for name, option in ActionModule.argument_spec.items()}


@pytest.fixture
def mig(gcp, tmp_path):
    def run(check_mode=False, **options):
        context = Context(tmp_path, {}, gcp.environment, run.said.append)
        return standalone.run(context, DEFAULTS | GROUP | options, check_mode)

    run.said = []
    return run


@pytest.fixture
def step(gcp, mig):
    def in_check_mode_then_twice(changes=True, **options):
        gcp.calls.clear()
        assert mig(check_mode=True, **options)["changed"] == changes
        assert not gcp.writes()
        assert mig(**options)["changed"] == changes
        writes = gcp.writes()
        again = mig(**options)
        assert not again["changed"]
        assert not mig(check_mode=True, **options)["changed"]
        assert gcp.writes() == writes
        return again

    return in_check_mode_then_twice


def states(gcp):
    return [(request["state"], request["resizeBy"]) for request in gcp.all("resizeRequests").values()]


def test_create_grow_and_delete(gcp, step):
    gcp.page_size = 1
    assert [machine["status"] for machine in step(size=2)["machines"]] == ["RUNNING"] * 2
    properties = gcp.all("instanceTemplates")["train-a"]["properties"]
    assert properties["scheduling"]["provisioningModel"] == "FLEX_START"
    assert properties["scheduling"]["maxRunDuration"] == gcp.all("resizeRequests")["train-r1"]["requestedRunDuration"]

    assert len(step(size=5)["machines"]) == 5
    assert states(gcp) == [("SUCCEEDED", 2), ("SUCCEEDED", 3)]

    assert step(state="absent")["machines"] == []
    assert not gcp.left()


def test_it_shrinks_from_the_newest_down_to_nothing_and_grows_again(gcp, mig, step):
    first = mig(size=1)["machines"]
    grown = mig(size=4)["machines"]
    assert grown[:1] == first
    assert [side["size"] for side in mig(check_mode=True, size=2)["diff"].values()] == [4, 2]
    assert step(size=2)["machines"] == grown[:2]
    assert len(gcp.instances()) == 2
    emptied = step(size=0)
    assert (emptied["machines"], emptied["template"], gcp.instances()) == ([], "train-a", [])
    assert len(step(size=1)["machines"]) == 1


def test_shrinking_gives_up_queued_requests_before_machines(gcp, mig, step):
    running = mig(size=2)["machines"]
    gcp.hold_queue()
    mig(size=3, wait=False)
    mig(size=6, wait=False)
    assert step(size=4, wait=False)["machines"] == running
    assert states(gcp) == [("SUCCEEDED", 2), ("ACCEPTED", 1), ("CANCELLED", 3), ("ACCEPTED", 1)]
    shrunk = step(size=1)
    assert (shrunk["machines"], shrunk["queued"]) == (running[:1], [])


def test_a_queued_request_is_picked_up_and_not_repeated(gcp, step):
    gcp.hold_queue()
    queued = step(size=2, wait=False)
    assert (queued["queued"], queued["machines"]) == ([{"name": "train-r1", "size": 2}], [])
    step(size=3, wait=False)
    threading.Timer(0.5, gcp.grant_queue).start()
    assert len(step(size=3, changes=False)["machines"]) == 3
    assert states(gcp) == [("SUCCEEDED", 2), ("SUCCEEDED", 1)]


def test_a_request_that_times_out_is_cancelled_each_time(gcp, mig):
    gcp.hold_queue()
    for count in (1, 2):
        assert mig(check_mode=True, provision_timeout=1)["changed"]
        with pytest.raises(NoCapacityError, match=r"1 s of waiting.*cancelled.*provision_timeout"):
            mig(provision_timeout=1)
        assert states(gcp) == [("CANCELLED", 1)] * count
    gcp.grant_queue()
    assert not gcp.instances()


def test_fault_19_missing_quota_is_said_at_the_first_look(gcp, mig):
    gcp.no_quota("us-central1")
    with pytest.raises(QuotaError, match="CPUS"):
        mig(provision_timeout=1)
    assert len(mig.said) == 1 or mig.said[1].startswith("Waiting")
    assert "stays queued. GCP quota: Quota 'CPUS' exceeded" in mig.said[0]
    assert states(gcp) == [("CANCELLED", 1)]


def test_a_request_that_fails_shows_its_error(gcp, mig):
    def fail():
        request = wait_for(lambda: gcp.all("resizeRequests").get("train-r1"), "the request", 60)
        with gcp.world.lock:
            request.update(state="FAILED", status={"error": errors.no_stock("there").in_compute_operation()["error"]})

    gcp.hold_queue()
    threading.Thread(target=fail).start()
    with pytest.raises(NoCapacityError, match="'there' does not have enough"):
        mig()


def test_absent_waits_out_creating_and_cancels_on_every_page(gcp, mig, step):
    gcp.hold_queue()
    gcp.page_size = 1
    mig(size=1, wait=False)
    mig(size=2, wait=False)
    gcp.groups.creating_reads = 3
    mig(size=3, wait=False)
    assert [state for state, _size in states(gcp)] == ["ACCEPTED", "ACCEPTED", "CREATING"]
    step(state="absent")
    assert [method.rsplit(".", 2)[1:] for method in gcp.writes()] == [
        *[["instanceGroupManagerResizeRequests", "cancel"]] * 3,
        ["instanceGroupManagers", "delete"],
        ["regionInstanceTemplates", "delete"],
    ]
    assert not gcp.left()


def test_one_failed_cancel_stops_no_other_and_is_reported(gcp, mig):
    gcp.hold_queue()
    mig(size=1, wait=False)
    mig(size=2, wait=False)
    gcp.fail("*.cancel", 400)
    with pytest.raises(SkyError, match="train-r1 could not be cancelled"):
        mig(state="absent")
    assert states(gcp) == [("ACCEPTED", 1), ("CANCELLED", 1)]
    assert "compute.instanceGroupManagers.delete" in gcp.writes()


def test_a_request_granted_while_it_is_cancelled_counts_as_granted(gcp, mig, monkeypatch):
    cancel = gcp.groups.instanceGroupManagerResizeRequests_cancel
    monkeypatch.setattr(
        gcp.groups, "instanceGroupManagerResizeRequests_cancel", lambda call: (gcp.grant_queue(), cancel(call))[1]
    )
    gcp.hold_queue()
    assert len(mig(provision_timeout=1)["machines"]) == 1


def test_a_template_is_replaced_only_when_nothing_uses_it(gcp, mig, step):
    mig(size=0)
    step(size=1, machine_type="n1-standard-8", accelerators="T4:2")
    assert gcp.instances()[0].resource["guestAccelerators"] == [
        {"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 2}
    ]
    gcp.calls.clear()
    with pytest.raises(InputError, match=r"differs.*1 machine"):
        mig(size=1)
    with pytest.raises(InputError, match=r"differs.*1 machine"):
        mig(size=0)
    assert not gcp.writes()


def test_a_group_of_the_users_own_is_never_touched(gcp, mig):
    gcp.add("regions/us-central1/instanceTemplates/train-a", description="mine")
    for state in ("present", "absent"):
        with pytest.raises(BadRequestError, match="made by something else"):
            mig(state=state)
    assert not gcp.writes()


@pytest.mark.parametrize(
    "options",
    [{"spot": True}, {"run_duration": 599}, {"run_duration": 604801}, {"run_duration": None}, {"name": "Train"},
     {"zone": "us-central1"}, {"size": -1}, {"accelerators": "T4:half"}, {"labels": {"Team": "x"}},
     {"auth_kind": "accesstoken"}, {"auth_kind": "machineaccount", "service_account_contents": "{}"},
     {"access_token": "t", "credentials_file": "/key.json"}],
    ids=str,
)  # fmt: skip
def test_bad_options_are_named_before_any_call(gcp, mig, options):
    with pytest.raises(InputError, match=f"^{next(iter(options))}: "):
        mig(**options)
    assert not gcp.calls


def test_each_auth_kind_takes_its_own_credentials(gcp, tmp_path):
    def run(environ, **options):
        base = {name: value for name, value in gcp.environment.items() if value != str(gcp.key_file)}
        context = Context(tmp_path, {}, base | {"GCP_PROJECT": key["project_id"]} | environ)
        return standalone.run(context, DEFAULTS | GROUP | options, True)["changed"]

    key, good, bad = json.loads(gcp.key_file.read_text()), str(gcp.key_file), "/missing.json"
    wrong = {"GOOGLE_APPLICATION_CREDENTIALS": bad, "GCP_SERVICE_ACCOUNT_CONTENTS": "{}", "GCP_AUTH_KIND": "other"}
    assert run(wrong, service_account_contents=json.dumps(key))
    assert run(wrong, auth_kind="serviceaccount", credentials_file=good)
    assert run(wrong, auth_kind="accesstoken", access_token=gcp.access.issue(key["client_email"])["access_token"])
    assert run(wrong | {"GOOGLE_APPLICATION_CREDENTIALS": good}, auth_kind="application")
    assert run({"GOOGLE_APPLICATION_CREDENTIALS": bad, "GCP_SERVICE_ACCOUNT_FILE": good}, auth_kind="serviceaccount")
    with pytest.raises(InputError, match="needs service_account_file or service_account_contents"):
        run({}, auth_kind="serviceaccount")
    with pytest.raises(InputError, match=r"^GCP_AUTH_KIND: 'other'"):
        run(wrong)
    with pytest.raises(SkyError, match="GCP rejected the access token"):
        run({}, access_token="ya29.expired")


def test_a_key_given_as_a_dictionary_signs_in_and_shows_nowhere(gcp, tmp_path):
    key = json.loads(gcp.key_file.read_text())
    options = GROUP | {"auth_kind": "serviceaccount", "api_endpoint": gcp.url}
    broken = {**key, "private_key": key["private_key"][:200]}
    tasks = [
        {"name": "Make", "skylaunch.cluster.gcp_mig": options | {"service_account_contents": key}},
        {"skylaunch.cluster.gcp_mig": options | {"service_account_contents": broken}},
    ]
    run = Controller(tmp_path).run([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}], "-vvvv", fails=True)
    assert len(gcp.instances()) == 1
    assert "no valid GCP credentials in service_account_contents" in run.output
    assert key["private_key"].splitlines()[1] not in run.output


def test_a_reservation_is_ignored_with_a_warning(mig):
    assert "ignored" in mig(reservation="mine")["warnings"][0]


def test_the_documented_options_are_those_of_the_action():
    documented = yaml.safe_load(gcp_mig.DOCUMENTATION)["options"]
    for option in documented.values():
        del option["description"]
    assert documented == ActionModule.argument_spec


def test_the_examples_run_and_reap_cancels_only_an_overdue_request(gcp, mig, tmp_path):
    queue, wait, give_back = yaml.safe_load(gcp_mig.EXAMPLES)
    tasks = [
        queue | {"name": "Check", "check_mode": True, "diff": True},
        queue | {"name": "Queue"},
        wait,
        {"ansible.builtin.assert": {"that": "group.machines | map(attribute='status') | list == ['RUNNING'] * 2"}},
        give_back | {"name": "Delete"},
        give_back | {"name": "Delete again"},
    ]
    play = {"hosts": "localhost", "gather_facts": False, "environment": gcp.environment, "tasks": tasks}
    run = Controller(tmp_path / "module").run([play])
    assert run.changed_tasks == ["Check", "Queue", "Delete"]
    assert '+    "size": 2' in run.output
    assert not gcp.left()

    mig(size=1)
    gcp.hold_queue()
    mig(size=2, wait=False, provision_timeout=1)
    mig(name="patient", wait=False)
    time.sleep(2)
    Controller(tmp_path / "reaper", gcp.environment).run("reap")
    assert states(gcp) == [("SUCCEEDED", 1), ("CANCELLED", 1), ("ACCEPTED", 1)]
    assert len(gcp.instances()) == 1
