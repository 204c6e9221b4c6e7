"""Verbs say what they did, and what they could not ask."""

import json

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId

from tests.integration.verbs.plays import instances, play, task, with_only

UNDER_AWX = {"vars": {"awx_job_id": 7, "awx_user_name": "tester"}}


def test_fault_36_down_and_stop_say_what_they_did_and_what_exists(clouds):
    printed = play(
        with_only(clouds, clouds.gcp),
        {
            "make": instances(name="train", cpus=2),
            "bob's": instances(name="eval", owner="bob", infra="local"),
            "typo": instances(name="trian", state="absent"),
            "stop typo": instances(name="trian", state="stopped"),
            "pool": task("sky_pool", pool="warm", state="absent"),
            "stop": instances(name="train", state="stopped"),
            "stop again": instances(name="train", state="stopped"),
            "check": instances({"check_mode": True}, name="train", state="absent"),
            "down": instances(name="train", state="absent"),
        },
    )
    what_exists = "has no cluster named 'trian'. Asked: local, gcp. Clusters there: eval (of bob), train."
    where = "the cluster 'train' on gcp/us-central1/us-central1-a"
    expected = {
        "typo": ("ok", f"Nothing was deleted: tester {what_exists}"),
        "stop typo": ("failed", what_exists),
        "pool": ("ok", "Nothing was taken down: tester has no jobs controller, and so no pool. Asked: local, gcp."),
        "stop": ("changed", f"Stopped {where}. The disks stay, and are billed until down."),
        "stop again": ("ok", f"Nothing was stopped: {where} is not running."),
        "check": ("changed", f"Would delete {where}: 1 machine(s)."),
        "down": ("changed", f"Deleted {where}: 1 machine(s)."),
    }
    for name, (outcome, words) in expected.items():
        assert words in printed[name]
        assert printed[name].outcome == outcome, name


def test_fault_36_under_awx_with_no_provider_to_ask_down_fails(controller):
    printed = play(
        controller,
        {
            "down": instances(UNDER_AWX, name="train", state="absent"),
            "pool": task("sky_pool", UNDER_AWX, pool="warm", state="absent"),
            "local": instances(UNDER_AWX, name="train", infra="local", state="absent"),
        },
    )
    for name in ("down", "pool"):
        assert (printed[name].outcome, "no provider to ask" in printed[name]) == ("failed", True), name
    assert printed["local"].outcome == "ok"


def test_fault_36_fault_37_a_remembered_cluster_that_cannot_be_asked_about_is_not_absent(clouds):
    only_in_settings = {"gcp": {"credentials_file": str(clouds.gcp.key_file), "api_endpoint": clouds.gcp.url}}
    play(with_only(clouds, clouds.aws), {"make": instances(name="Train.1", cpus=2)})
    controller = with_only(clouds)
    # As the release left it for a cluster on the user's own hosts.
    folder = controller.home / "clusters" / ClusterId("tester", "lab").key
    folder.mkdir()
    (folder / "place.json").write_text(json.dumps({"format": 1, "place": ["inventory", "gpus", None], "settings": {}}))
    printed = play(
        controller,
        {
            "nothing": task("sky_cluster_info"),
            "make": instances(name="eval", cpus=2, config=only_in_settings),
            "status": task("sky_cluster_info"),
            "cloud": instances(name="Train.1", state="absent"),
            "hosts": instances(name="lab", state="absent"),
        },
    )
    assert "No clusters" not in printed["nothing"]
    assert "Can't ask about the cluster 'Train.1' on aws/us-east-1" in printed["nothing"]
    assert f"Can't ask about the cluster '{folder.name}' on inventory/gpus" in printed["nothing"]
    assert "eval tester UP gcp/us-central1" in printed["status"]
    for name in ("cloud", "hosts"):
        assert (printed[name].outcome, "is not confirmed gone" in printed[name]) == ("failed", True), name
    assert folder.is_dir()
