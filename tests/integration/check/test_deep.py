"""`check` with `sky_deep`, from the task to the result. Each provider's own findings are tested in its folder."""

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import checking
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError

from tests.support import price_lists
from tests.support.clouds import both_clouds
from tests.support.engine import Caller


@pytest.fixture
def clouds(tmp_path):
    with both_clouds(tmp_path) as both:
        price_lists.write(tmp_path / "prices")
        yield both
        assert both.gcp.writes() + both.aws.writes() == []


@pytest.fixture
def check(clouds, tmp_path):
    def check(**given):
        environ = {**clouds.gcp.environment, **clouds.aws.environment, "HOME": str(tmp_path)}
        environ["SKYLAUNCH_HOME"] = str(tmp_path / "home")
        caller = Caller({"deep": True, "catalog_dir": tmp_path / "prices", **given}, environ)
        return {row["name"]: row for row in caller(checking.check)}

    return check


def verdicts(row):
    return {one["subject"]: one["verdict"] for one in row["rehearsal"]["findings"]}


@pytest.mark.contract
def test_each_provider_tries_its_own_first_choice(clouds, check):
    clouds.gcp.world.quotas["global", "GPUS_ALL_REGIONS"] = (1, 0)
    task = {"resources": {"any_of": [{"infra": "aws/us-east-2"}, {"infra": "gcp/us-central1"}]}, "num_nodes": 2}
    rows = check(task=task, gpus="T4:1", providers="aws,gcp,lambda")
    aws, gcp = rows["aws"]["rehearsal"], rows["gcp"]["rehearsal"]
    assert (aws["ready"], aws["offer"]["instance_type"], aws["offer"]["num_nodes"]) == (True, "g4dn.xlarge", 2)
    assert aws["offer"]["infra"].startswith("aws/us-east-2/")
    assert (rows["gcp"]["enabled"], gcp["ready"], verdicts(rows["gcp"])["quota"]) == (True, False, "failed")
    assert (rows["lambda"]["enabled"], rows["lambda"]["rehearsal"]) == (False, None)


@pytest.mark.contract
def test_what_could_not_be_asked_is_not_called_ready(clouds, check):
    clouds.aws.deny("servicequotas:GetServiceQuota")
    row = check(infra="aws/us-east-1")["aws"]
    assert (row["rehearsal"]["ready"], verdicts(row)["quota"], verdicts(row)["dry run"]) == (None, "unknown", "passed")


@pytest.mark.contract
def test_a_task_that_a_provider_can_not_run_is_a_finding_and_a_broken_one_an_error(check):
    assert verdicts(check(infra="aws", gpus="tpu-v2-8")["aws"]) == {"plan": "failed"}
    too_large = {"resources": {"disk_size": 70000}}
    assert verdicts(check(infra="aws/us-east-1", task=too_large)["aws"]) == {"plan": "passed", "task": "failed"}
    with pytest.raises(InputError, match="sky_gpus"):
        check(infra="aws", gpus="T4:many")


@pytest.mark.contract
def test_without_sky_deep_no_more_is_asked_or_reported(clouds, check):
    assert list(check(infra="aws", deep=False)["aws"]) == ["name", "enabled", "identity", "problems"]
    assert "servicequotas:GetServiceQuota" not in [call.action for call in clouds.aws.calls]


def test_the_playbook_prints_each_finding_with_its_cure(clouds):
    clouds.aws.quotas["us-east-1", "L-DB2E81BA"] = 0
    run = clouds.controller().run("check", sky_deep="true", sky_infra="aws/us-east-1", sky_gpus="T4:1")
    assert "passed  plan: The first choice is 1x g4dn.2xlarge T4:1 on aws/us-east-1/" in run.output
    assert "failed  quota: Running On-Demand G and VT instances (vCPUs): 8 needed, 0 of 0 free. Ask for" in run.output
    assert "A launch there: it would fail." in run.output
    assert run.result["providers"][0]["rehearsal"]["ready"] is False
