"""What Slurm prints and what users write, in forms that the test cluster does not have."""

import subprocess
import time
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.fleet import wanted_count
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Record
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.slurm import capacity, settings, ways_in
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.slurm.allocations import (
    Allocation,
    Comment,
    once_each,
    way_mark,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import login_shell
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator, Amount, Resources
from hypothesis import given
from hypothesis import settings as effort
from hypothesis import strategies as st

NODES = [
    capacity.Node.parse(line)
    for line in (
        "c1|cpu|up|idle~|0/64/0/64|1|0|(null)|gpu:0",
        "g1|gpu*|up|mixed|8/24/0/32|262144|1024|gpu:nvidia_a100_80gb:4(S:0,1),shard:8|gpu:nvidia_a100_80gb:3(IDX:0,2-3)",
        "g2|gpu*|up|drained|0/0/32/32|262144|0|gpu:nvidia_a100_80gb:4(S:0-1)|gpu:nvidia_a100_80gb:0(IDX:N/A)",
        "m1|mig|up|idle|0/8/0/8|16384|0|gpu:a100_1g.5gb:7|gpu:a100_1g.5gb:0(IDX:N/A)",
        "u1|old|up|mixed|1/7/0/8|16384|0|gpu:2(S:0)|gpu:(null):1(IDX:0)",
    )
]
RECORD = Record(ClusterId("ada", "train"), 2)
NOW = int(time.time())


def offered(config=None, num_nodes=1, **wanted):
    found = capacity.offers("lab", NODES, settings.read(config or {}, "lab"), Resources(**wanted), num_nodes)
    return [(each.place.zone, each.cpus, each.memory, each.details.get("gres"), each.details["room"]) for each in found]


def test_a_gpu_is_found_by_its_usual_name_and_by_its_type_and_a_drained_node_is_no_room():
    for name in ("A100-80GB", "nvidia_a100_80gb"):
        assert offered(accelerator=Accelerator(name)) == [("gpu", 4, 16, "gpu:nvidia_a100_80gb:1", "yes")]
    assert offered(accelerator=Accelerator("A100-80GB", 2)) == [("gpu", 8, 32, "gpu:nvidia_a100_80gb:2", "no")]
    assert offered(accelerator=Accelerator("A100")) == []
    assert offered(accelerator=Accelerator("A100-80GB"), num_nodes=3) == []


def test_gpus_without_a_type_are_named_by_the_settings():
    assert offered(accelerator=Accelerator("V100")) == []
    config = {"gpu_partition_map": {"V100": "old"}}
    assert offered(config, accelerator=Accelerator("V100")) == [("old", 4, 8, "gpu:1", "yes")]
    rows = capacity.stock("lab", NODES, settings.read(config, "lab"))
    assert {row.accelerator: (row.total, row.free) for row in rows if not row.node} == {
        "A100-80GB": (8, 1),
        "a100_1g.5gb": (7, 7),
        "V100": (2, 1),
    }


def test_a_task_without_gpus_goes_first_where_it_blocks_none_and_asks_no_memory_where_that_is_not_counted():
    assert offered()[:2] == [("cpu", 2, None, None, "yes"), ("gpu", 2, 4, None, "yes")]
    assert offered(cpus=Amount(30), memory=Amount(2, per_cpu=True))[1:] == [("gpu", 30, 60, None, "no")]


def test_narrower_settings_win_and_can_take_an_option_back():
    of_partition = {"quota": {"queue": "high"}, "sbatch_options": {"exclusive": False}}
    config = {
        "account": "all",
        "sbatch_options": {"exclusive": True, "--mail_type": "END", "nice": 0},
        "cluster_configs": {"lab": {"account": "lab", "partition_configs": {"gpu": of_partition}}},
    }
    common = {"mail-type": "END", "nice": "0"}
    assert settings.read(config, "other").options == {**common, "account": "all", "exclusive": None}
    assert settings.read(config, "lab", "gpu").options == {**common, "account": "lab", "qos": "high"}


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"sbatch_options": {"job-n": "x"}}, "job-n: Skylaunch sets that itself"),
        ({"sbatch_options": {"tres_per_task": "gres/gpu:1"}}, "tres_per_task: Skylaunch sets that itself"),
        ({"sbatch_options": {"A": "x"}}, "not the long name"),
        ({"sbatch_options": {"constraint": "a\n#SBATCH -N9"}}, "line break"),
        ({"sbatch_options": ["--exclusive"]}, "a mapping"),
        ({"tmpdir": "/tmp/a,b"}, "config.slurm.tmpdir"),
        ({"provision_timeout": "soon"}, "number of seconds"),
        ({"cluster_configs": {"lab": {"tmp_dir": "/x"}}}, "lab.tmp_dir is not supported.*tmpdir"),
    ],
)
def test_a_bad_setting_is_named(config, said):
    with pytest.raises(InputError, match=said):
        settings.read(config, "lab")


def listed(size=2, seconds=None, ends=NOW + 3600, name=RECORD.id.key, more=""):
    comment = Comment(0, "0123456789ab", seconds, "/tmp", "python3", RECORD).encode() + more
    return Allocation.parse(f"7|{name}|RUNNING|gpu|{size}|g[1-3]|{NOW}|{NOW}|{ends}|None|{comment}|/home/a|b")


def test_a_job_is_ours_by_name_and_comment_and_a_later_format_opens():
    assert listed(more=",later").comment == listed().comment
    assert (listed().comment.record, listed().folder) == (RECORD, "/home/a|b")
    assert listed(name="other") is None


@given(st.text())
def test_no_other_line_is_ours(line):
    assert Allocation.parse(line) is None


def test_the_end_is_the_time_limit_whoever_set_it():
    assert listed(seconds=3590).expires_at == NOW + 3590
    assert listed(seconds=600).expires_at == listed().expires_at == NOW + 3600
    assert listed(ends=NOW + 365 * 86400).expires_at is None


def test_a_shrinking_that_was_cut_off_leaves_a_cluster_that_is_still_too_large():
    assert wanted_count(listed(size=3).machines("lab", [("g", "10.0.0.1")] * 3)) == 3


@pytest.mark.parametrize(
    ("reason", "is_queued", "is_barred"),
    [
        ("None", False, False),
        ("SchedDefer", False, False),
        ("Resources", True, False),
        ("QOSMaxGRESPerUser", True, False),
        ("ReqNodeNotAvail, Reserved for maintenance", True, False),
        ("QOSMaxGRESPerJob", True, True),
        ("BadConstraints", True, True),
        ("MaxMemPerLimit", True, True),
        ("Reservation mine is invalid", True, True),
        ("Job's QOS not permitted to use this partition (gpu allows high not normal)", True, True),
        ("uid 1000 not in group permitted to use this partition (gpu). groups allowed: vision", True, True),
    ],
)
def test_a_reason_tells_whether_slurm_has_decided_and_whether_waiting_can_help(reason, is_queued, is_barred):
    pending = replace(listed(), slurm_state="PENDING", reason=reason)
    assert (pending.is_queued, pending.is_barred) == (is_queued, is_barred)


@pytest.mark.parametrize(("launched_by", "kept"), [("two", "two"), ("a name of another controller", "one")])
def test_a_job_that_two_login_nodes_list_counts_once_and_its_namesake_on_another_slurm_stays(launched_by, kept):
    job = listed(size=1, more=f",via={way_mark(launched_by)},later")
    namesake = replace(job, comment=replace(job.comment, token="f" * 12))
    seen = [*job.machines("one", ()), *job.machines("two", ()), *namesake.machines("far", ())]
    assert [machine.place.region for machine in once_each(seen)] == [kept, "far"]


@pytest.mark.parametrize("jump", ["ProxyJump gate", "proxyjump=ada@gate:2222 # x", "ProxyJump far,ssh://ada@gate:22"])
def test_a_bastion_is_no_cluster(tmp_path, jump):
    (tmp_path / "config").write_text(f"Host gate\n User a\nHost lab\n {jump}\n", newline="\r\n")
    context = Context(tmp_path, environ={ways_in.CONFIG_VARIABLE: str(tmp_path / "config")})
    assert ways_in.find(context) == {"lab": "config"}


def test_each_host_line_is_one_cluster(tmp_path):
    (tmp_path / ".slurm").mkdir()
    (tmp_path / ".slurm" / "config").write_text('Host *\n User a\nhost=lab l # x\n HostName h\n  Host !b "big"\n')
    assert ways_in.find(Context(tmp_path, environ={"HOME": str(tmp_path)})) == {"lab": "config", "big": "config"}


@effort(max_examples=25)
@given(st.lists(st.text(st.characters(exclude_characters="\0", codec="utf-8"), max_size=40), min_size=1, max_size=4))
def test_any_words_pass_a_login_shell_unchanged(words):
    argv = [*login_shell.words_prefix(["sh", "-c"]), "printf", "%s\\0", *words]
    assert subprocess.run(argv, capture_output=True, check=True).stdout.decode().split("\0")[:-1] == words
