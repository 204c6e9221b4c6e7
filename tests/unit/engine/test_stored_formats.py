"""Names and labels are stored at providers, so later releases must read them as they are written here."""

import re

import yaml
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import KEY_PATTERN, ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Record
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator
from ansible_collections.skylaunch.cluster.plugins.module_utils.version import VERSION
from hypothesis import given
from hypothesis import strategies as st

from tests.support.paths import REPOSITORY

names = st.text(min_size=1, max_size=128)
RECORD = Record(
    ClusterId("ada", "Exp.A"),
    2,
    1798000000,
    "a2-highgpu-1g",
    12,
    85,
    Accelerator("A100", 1),
    True,
    256,
    1.1,
    5,
    "awx-job-7",
)


def test_format_1_still_reads():
    assert RECORD.id.key == "sky-exp-a-pcz435g7xxegd"
    stored = (
        "dwfeccuaeakal37s25h7cc5gfvoxictrmekfvgzesi6h5uxmq2m4bifueubc3pkkj7igaoz36uzzefxf"
        "zas5ojrycnmmggie6kwnjmei45xdxnezycjgdrx7ozyv5k5qcq7q"
    )
    assert Record.decode(stored) == RECORD


def test_fault_13_similar_names_and_owners_are_different_clusters():
    similar = ["Exp.A", "exp_a", "x" * 79 + "1", "x" * 79 + "2"]
    assert len({ClusterId(owner, name).key for name in similar for owner in ("ada", "Ada")}) == 8


@given(names, names, names)
def test_any_name_gives_labels_that_every_provider_takes_and_that_read_back(owner, other, name):
    record = Record(ClusterId(owner, name))
    assert KEY_PATTERN.fullmatch(record.id.key)
    assert len(record.id.key) <= 30
    assert ClusterId(other, name).shares_name_with(record.id.key)
    assert all(re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", value) for value in record.labels().values())
    assert Record.from_labels(record.labels()) == record


@given(st.text())
def test_a_strangers_label_is_no_record(text):
    assert Record.from_labels({"skylaunch-r0": text}) is None


def test_the_version_is_the_same_everywhere():
    assert yaml.safe_load((REPOSITORY / "galaxy.yml").read_text())["version"] == VERSION
    assert f'\nversion = "{VERSION}"\n' in (REPOSITORY / "pyproject.toml").read_text()
