"""`python -m tests.smoke` against the fakes."""

import json
import subprocess
import sys

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present

from tests import smoke
from tests.fakes.aws.cloud import FakeAws
from tests.fakes.gcp.cloud import FakeGcp
from tests.integration.gcp.harness import GcpHarness
from tests.support.ansible import USER, Controller
from tests.support.clouds import write_prices
from tests.support.paths import REPOSITORY
from tests.support.runtime_image import boot_with_runtime


def test_a_run_that_works_reports_each_step_and_leaves_nothing(bed, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGNAME", USER)
    boot_with_runtime(bed, "smoke")
    variables = {**bed.variables, "sky_catalog_dir": write_prices(tmp_path / "prices"), "sky_cluster": "production"}
    with FakeGcp(bed) as gcp:
        environ = Controller(tmp_path, gcp.environment).env
        assert smoke.main(["gcp", "-e", json.dumps(variables, default=str)], environ, "smoke") == 0
        assert not gcp.left()
        assert not [call for call in gcp.calls if "production" in f"{call.params} {call.body}"]
    assert "gcp ran a job, and nothing is left." in capfd.readouterr().out
    text = (tmp_path / "smoke.json").read_text()
    steps = json.loads(text)["steps"]
    assert {name: step["passed"] for name, step in steps.items()} == dict.fromkeys(
        ("check", "launch", "down", "leftovers"), True
    )
    assert steps["check"]["rehearsal"]["ready"]
    assert steps["launch"]["chosen"]["infra"] == "gcp/us-central1/us-central1-a"
    assert steps["launch"]["job"] == {"status": "SUCCEEDED", "exit_codes": [0]}
    assert [word for word in (gcp.project, "launcher", bed.gateway_ip, USER, str(tmp_path)) if word in text] == []


def test_a_run_that_fails_keeps_the_providers_words_without_the_account(tmp_path):
    with FakeAws() as aws:
        secret = aws.environment["AWS_SECRET_ACCESS_KEY"]
        said = f"arn:aws:iam::{aws.id}:user/ada of {aws.id} signed with {secret} as ada for team-blue, which is odd"
        aws.fail("ec2:RunInstances", "FluxCapacitorMisaligned", None, said)
        config = json.dumps({"sky_config": {"aws": {"labels": {"team": "team-blue"}}}})
        ended = subprocess.run(
            [sys.executable, "-m", "tests.smoke", "aws/us-east-1", "-e", config,
             "-e", f"sky_catalog_dir={write_prices(tmp_path / 'prices')}"],
            env={**Controller(tmp_path, aws.environment).env, "PYTHONPATH": str(REPOSITORY)},
            cwd=tmp_path, capture_output=True, text=True, check=False,
        )  # fmt: skip
        assert not aws.left()
    assert (ended.returncode, "Failed: launch." in ended.stdout) == (1, True), ended.stdout + ended.stderr
    (file,) = tmp_path.glob("smoke-*.json")
    text = file.read_text()
    (attempt,) = json.loads(text)["steps"]["launch"]["attempts"]
    assert "in us-east-1 with FluxCapacitorMisaligned: <id> of <id> signed with <hidden>" in attempt["detail"]
    assert [word for word in (aws.id, " ada", "/ada", "team-blue", *aws.environment.values()) if word in text] == []


def test_what_down_left_fails_the_run(tmp_path):
    with FakeGcp() as gcp:
        harness = GcpHarness(gcp, tmp_path)
        ensure_present(harness.provider(), harness.spec("smoke", "ada", num_nodes=1))
        environ = {**gcp.environment, "SKYLAUNCH_HOME": str(tmp_path)}
        run = smoke.Smoke("gcp", ["-e", "sky_owner=ada"], environ, "smoke")
        run.look_for_leftovers()
    assert (run.passed, run.report()["steps"]["leftovers"]["left"]) == (False, ["machine", "service account"])


@pytest.mark.parametrize("arguments", [[], ["--help"], ["nimbus"], ["aws", "-e", "@missing.yml"]])
def test_bad_arguments_get_a_message_and_no_report(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert smoke.main(arguments, {"HOME": str(tmp_path)}) == 2
    assert capsys.readouterr().err
    assert not list(tmp_path.iterdir())
