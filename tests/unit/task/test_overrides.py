import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.task import values
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import (
    Accelerator,
    Amount,
    BucketMount,
    FileMount,
    GitWorkdir,
    Resources,
    Volume,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.overrides import Overrides, apply, require_values
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.reader import read_text


def applied(text, environ=None, **variables):
    return apply(read_text(text, "t.yaml").tasks[0], Overrides(**variables), environ or {})


def test_variables_arrive_as_strings_and_win():
    task = applied(
        "run: a\nresources: {infra: aws/us-east-1/us-east-1a, accelerators: [L4, T4], use_spot: true, disk_size: 9}",
        run="echo {{ x }}\r\n", infra="GCP", gpus="a100:2", cpus="4+", memory=16, num_nodes="4", use_spot="false",
        max_hourly_cost="10",
    )  # fmt: skip
    assert (task.run, task.num_nodes, task.ordered) == ("echo {{ x }}\n", 4, False)
    assert task.resources == (
        Resources("gcp", accelerator=Accelerator("A100", 2), cpus=Amount(4, True), memory=Amount(16), disk_size=9,
                  max_hourly_cost=2.5),
    )  # fmt: skip
    assert task.locate("resources.accelerators") == "t.yaml: resources.accelerators"
    assert task.locate("resources.disk_size") == "t.yaml, line 2: resources.disk_size"


def test_an_empty_string_means_not_set():
    text = "run: a\nworkdir: .\nresources: {gpus: L4, use_spot: true}"
    assert applied(text, **dict.fromkeys(Overrides.__dataclass_fields__, "")) == read_text(text, "t.yaml").tasks[0]


@pytest.mark.parametrize(
    ("gpus", "names", "ordered"),
    [
        ("{L4:1, T4:2}", ["L4:1", "T4:2"], False),
        ("[T4, L4]", ["T4:1", "L4:1"], True),
        (["A100", "a100-40gb"], ["A100:1"], False),
        ({"H100": 8}, ["H100:8"], False),
        ("none", ["None"], False),
    ],
)
def test_forms_of_sky_gpus(gpus, names, ordered):
    task = applied("resources: {gpus: [V100, K80]}", gpus=gpus)
    assert ([str(each.accelerator) for each in task.resources], task.ordered) == (names, ordered)


@pytest.mark.parametrize(
    "variables",
    [
        {"infra": "gpc"}, {"gpus": "L4:0"}, {"cpus": "many"}, {"memory": -1}, {"num_nodes": "1.5"}, {"run": ["a"]},
        {"use_spot": "maybe"}, {"max_hourly_cost": "nan"}, {"envs": "1=A"}, {"secrets": "{A: "}, {"git_ref": "main"},
        {"env_file": "/no/such/file"}, {"workdir": ".", "git_url": "https://example.org/r"},
    ],
)  # fmt: skip
def test_an_error_names_the_variable(variables):
    with pytest.raises(InputError, match=f"^sky_{next(iter(variables))}"):
        applied("run: a", **variables)


def test_git_variables_replace_their_part():
    git = "workdir: {url: u, ref: r}"
    assert applied(git, git_url="v").workdir == GitWorkdir("v", "r")
    assert applied(git, git_ref=1234567).workdir == GitWorkdir("u", "1234567")
    assert applied("workdir: .", git_url="v").workdir == GitWorkdir("v")
    assert applied(git, workdir="src").workdir == "src"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_order_of_sources_and_a_dotenv_file_from_windows(encoding, tmp_path):
    (tmp_path / "e").write_bytes('B=file\r\n# c\r\nexport C=file\r\nD="${B} é\r\n2"\r\nS=file\r\n'.encode(encoding))
    task = applied(
        "envs: {A: task, B: task, C: , MOVED: }\nsecrets: {S: , T: , U: task}",
        {"A": "shell", "S": "shell", "T": "shell", "U": "shell", "MOVED": "shell"},
        env_file=tmp_path / "e",
        envs="{C: 3.10}",
        secrets=["MOVED"],
    )
    assert task.envs == {"A": "task", "B": "file", "C": "3.10", "D": "${B} é\n2"}
    assert task.secrets == {"S": "file", "T": "shell", "U": "task", "MOVED": "shell"}


@pytest.mark.parametrize("secrets", ["A, B", "[A, B]", '{"A": null, "B": "2"}', {"A": None, "B": 2}])
def test_forms_of_sky_secrets(secrets):
    assert applied("run: a", {"A": "1", "B": "2"}, secrets=secrets).secrets == {"A": "1", "B": "2"}


def test_a_bad_dotenv_line_is_named_but_not_quoted(tmp_path):
    (tmp_path / "e").write_text("A=1\n\n\nTOKEN: hunter2\n")
    with pytest.raises(InputError, match="line 4: write NAME=VALUE") as caught:
        applied("run: a", env_file=str(tmp_path / "e"))
    assert "hunter2" not in str(caught.value)


def test_variables_expand_in_paths_after_the_overrides_and_only_once():
    task = applied(
        """
envs: {N: old, DATA: "s3://d", MODE: copy, ODD: '"$N\\1'}
workdir: {url: "https://example.org/$N", ref: "${N}_1"}
file_mounts: {/$N: $DATA, /b: {name: b-$N, mode: $MODE}, /c: $ODD/$NOT/$N_}
volumes: {/v: $N}
run: echo $N
""",
        envs={"N": "new"},
    )
    assert task.workdir == GitWorkdir("https://example.org/new", "new_1")
    assert task.buckets == (BucketMount("/b", "COPY", name="b-new"), BucketMount("/new", "COPY", ("s3://d",)))
    assert task.file_mounts == (FileMount("/c", '"$N\\1/$NOT/$N_'),)
    assert (task.volumes, task.run) == ((Volume("/v", "new"),), "echo $N")


@pytest.mark.parametrize(
    ("mount", "message"),
    [
        ("{name: a, store: $GONE}", "GONE is not set"),
        ("{name: a, store: $E}", "must be one of s3"),
        ("s3://$S", "S is a secret"),
        ("{name: , mode: MOUNT}", "needs a `name`"),
    ],
)
def test_a_mount_with_a_gap_is_refused_at_launch(mount, message):
    with pytest.raises(InputError, match=f"line 4: file_mounts./a.*{message}"):
        applied(f"envs: {{E: floppy}}\nsecrets: {{S: x}}\nfile_mounts:\n  /a: {mount}")


def test_a_blank_volume_is_refused_at_launch():
    with pytest.raises(InputError, match=r"line 2: volumes./a: the volume's name is blank"):
        applied("volumes:\n  /a:  # yours")


def test_every_missing_value_is_named():
    text = "envs: {A: , B: , C: ''}\nsecrets: {S: , T: }\nfile_mounts: {/a: {name: a, store: $A}}"
    with pytest.raises(
        InputError, match=r"(?s)line 1: envs: no value for A, B\..*line 2: secrets: no value for S, T\."
    ):
        require_values(applied(text))
    require_values(applied(text, {"S": "", "T": "t"}, envs={"A": "s3", "B": 0}))


def test_parsers_for_other_variables():
    assert Request({"config": "gcp: {vpc_name: a}"}, {}).config == {"gcp": {"vpc_name": "a"}}
    assert Request({"config": ""}, {}).config == {}
    assert [values.idle_minutes(text, "x") for text in ("-1", 0, "90s", "1.5h")] == [-1, 0, 2, 90]
    assert [values.boolean(text, "x") for text in ("Yes", 0, True)] == [True, False, True]
