"""Whatever users write and Google answers is read into a value or a clear error."""

import json

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster import failures as kinds
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.gcp import failures, settings
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.gcp.about import ABOUT
from hypothesis import given
from hypothesis import strategies as st

SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
KEYS = st.sampled_from(["run_duration", "provision_timeout", "team", 7])
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(KEYS, SCALARS, max_size=2)


@given(st.sampled_from(ABOUT.settings), VALUES)
def test_a_setting_is_read_or_refused_by_name(key, value):
    try:
        outcome = settings.read({key: value})
    except InputError as error:
        assert str(error).startswith(f"config.gcp.{key.replace('instance_tags', 'labels')}")
    else:
        assert outcome.external_ips or key == "use_internal_ips"


@pytest.mark.parametrize(
    ("codes", "kind"),
    [
        (["VM_MIN_COUNT_NOT_REACHED"], kinds.NoCapacityError),
        (["VM_MIN_COUNT_NOT_REACHED", "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS"], kinds.NoCapacityError),
        (["VM_MIN_COUNT_NOT_REACHED", "QUOTA_EXCEEDED"], kinds.QuotaError),
        (["VM_MIN_COUNT_NOT_REACHED", "RESOURCE_ALREADY_EXISTS"], failures.ExistsError),
        (["RESOURCE_OPERATION_RATE_EXCEEDED"], kinds.RateLimitError),
        (["INVALID_FIELD_VALUE"], kinds.UnknownRefusalError),
    ],
)
def test_an_operations_failure_goes_by_its_codes_and_not_its_words(codes, kind):
    errors = [{"code": code, "message": "quota exceeded, permission denied, no stock"} for code in codes]
    operation = {"error": {"errors": errors}, "httpErrorStatusCode": 400}
    assert type(failures.from_operation(operation, "compute.instances.bulkInsert", "p")) is kind


@pytest.mark.parametrize(
    "body", [b"<html>Bad gateway</html>", b"", b"\xff", b"[]", json.dumps({"error": "x"}).encode()]
)
def test_a_proxys_error_page_means_unreachable(body):
    assert isinstance(failures.from_reply(502, body, "compute.instances.get", "p"), kinds.UnreachableError)
