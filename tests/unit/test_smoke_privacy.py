"""What a smoke test's report hides, and what it keeps."""

import json
import random
import string

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

from tests.smoke_privacy import Scrubber


def scrubber(provider="aws", **environ):
    return Scrubber(registry.about(provider), environ)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("User: arn:aws:sts::123456789012:assumed-role/ops/ada is not", "User: <id> is not"),
        ("account 123456789012, in vpc-0a1b2c3d4e5f60718.", "account <id>, in <id>."),
        ("'/subscriptions/6F1C3A52-0000-4000-8000-00000000005B/x'", "'/subscriptions/<id>/x'"),
        ("'projects/acme-ml/zones', in the project acmeml.", "'projects/<id>/zones', in the project <id>."),
        ("as ci@acme-ml.iam.gserviceaccount.com.", "as <email>."),
        ("in ocid1.tenancy.oc1..aaaab at Uocm:US-ASHBURN-AD-1", "in <id> at <id>:US-ASHBURN-AD-1"),
        ("at 203.0.113.7:22 or 2001:db8::7 or https://me:pw@corp.example/x", "at <address>:22 or <address> or <url>"),
        ("Bearer ya29.a0AfH6SMBx3kq9Zr81LmNoPqRs_Tu-Vw ended", "Bearer <token> ended"),
        ("-----BEGIN PRIVATE KEY-----\nabc\ndef", "<key>"),
    ],
)  # fmt: skip
def test_what_looks_private_is_hidden(text, left):
    assert scrubber().scrub({"error": [text]}) == {"error": [left]}


@pytest.mark.parametrize(
    "text",
    [
        "AWS answered ec2:RunInstances in us-east-1 with InsufficientInstanceCapacity at 12:30:05.",
        "2x Standard_ND96isr_MI300X_v5 on azure/westus2: standardNDISv5Family: 96 needed, 0 of 0 free.",
        "Quota 'GPUS_ALL_REGIONS' exceeded. Limit: 0.0. ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS, L-DB2E81BA",
    ],
)
def test_what_explains_a_failure_stays(text):
    assert scrubber().scrub(text) == text


def test_values_from_the_environment_and_from_credential_files_are_hidden_whatever_they_look_like(tmp_path):
    draw = random.Random(18)
    for _round in range(20):
        token, in_file, in_home = ("".join(draw.choices(string.ascii_letters + "+/._-", k=12)) for _ in range(3))
        (tmp_path / "key.json").write_text(json.dumps({"private_key_id": in_file}))
        (tmp_path / ".config/gcloud").mkdir(parents=True, exist_ok=True)
        (tmp_path / ".config/gcloud/application_default_credentials.json").write_text(json.dumps({"secret": in_home}))
        files = {"HOME": str(tmp_path), "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "key.json")}
        scrubbed = scrubber("gcp", HF_TOKEN=token, **files).scrub(f"x{token}x {in_file}, {in_home}")
        assert scrubbed == "x<hidden>x <hidden>, <hidden>"


def test_an_identity_and_a_private_place_are_hidden_as_words():
    private = scrubber("kubernetes")
    private.hide_identity("ada, in the namespace research")
    private.note_place("kubernetes/acme-prod")
    assert private.scrub("kubernetes/acme-prod: ada can't adapt in Research") == (
        "kubernetes/<hidden>: <hidden> can't adapt in <hidden>"
    )
