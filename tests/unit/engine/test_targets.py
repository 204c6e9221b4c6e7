"""Which account, which jobs and which variable are meant."""

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Record
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import spelling, variables
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.task_environment import TaskEnvironment
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("own", "outranked", "kept"),
    [
        ("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_SHARED_CREDENTIALS_FILE"),
        ("AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL"),
        ("AWS_SHARED_CREDENTIALS_FILE", "AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
        ("GCP_SERVICE_ACCOUNT_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "GCP_PROJECT"),
        ("GOOGLE_CLOUD_PROJECT", "GCP_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS"),
        ("KUBECONFIG", "K8S_AUTH_HOST", "AWS_PROFILE"),
        ("AZURE_SECRET", "AZURE_CLIENT_SECRET", "AZURE_SUBSCRIPTION_ID"),
        ("OCI_CONFIG", "OCI_CLI_CONFIG_FILE", "OCI_CLI_PROFILE"),
        ("DIGITALOCEAN_TOKEN", "DIGITALOCEAN_ACCESS_TOKEN", "LAMBDA_API_KEY"),
    ],
)
def test_fault_32_what_would_outrank_a_tasks_variable_is_dropped_from_the_shells(own, outranked, kept):
    assert TaskEnvironment({outranked: "shell", kept: "shell"}, {own: "task"}) == {kept: "shell", own: "task"}


@given(st.sampled_from(sorted(name for name in variables.READERS if len(name) > 3)), st.data())
def test_fault_38_a_letter_lost_or_doubled_is_always_noticed(name, data):
    at = data.draw(st.integers(0, len(name) - 1))
    typed = "sky_" + name[:at] + name[at] * data.draw(st.sampled_from([0, 2])) + name[at + 1 :]
    slips = spelling.misspelt({typed: "1"}, lambda _name: "1", variables.READERS, ())
    assert [slip.is_certain for slip in slips] == ([] if typed[4:] in variables.READERS else [True])


def test_a_record_keeps_its_folder_and_one_without_is_written_as_before():
    plain, marked = Record(ClusterId("ada", "task")), Record(ClusterId("ada", "task"), folder="abcdef")
    assert [Record.decode(each.encode()) for each in (plain, marked)] == [plain, marked]
    assert len(plain.encode()) < len(marked.encode())
