"""The flags, beside the variables and beside what SkyPilot's users type."""

import collections
import re
import shlex
import subprocess
import sys
import typing

import click
import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.variables import READERS

import skylaunch
from skylaunch.call import Call
from skylaunch.command import main, refused
from skylaunch.command.flags import FLAGS
from skylaunch.command.registry import ALIASES, VERBS
from skylaunch.options import Options
from tests.support.needs import need
from tests.support.paths import REPOSITORY, SHARED

LEAVES = [words for words, (target, _summary) in VERBS.items() if target]


def verb_named(words):
    found = main.skylaunch
    for word in words.split():
        found = found.get_command(click.Context(found), word)
    return found


def spellings_of(words):
    return {name for each in verb_named(words).params for name in (*each.opts, *each.secondary_opts)}


class Accepted(BaseException):
    pass


@pytest.fixture
def variables_of(command, monkeypatch):
    """What a command line gives to the engine; or how it ended, if it was refused."""

    def stop(call, **more):
        raise Accepted(call.variables | {name: value for name, value in more.items() if value is not None})

    def read(line):
        try:
            return command(*shlex.split(line))
        except Accepted as accepted:
            return accepted.args[0]

    monkeypatch.setattr(Call, "request", stop)
    return read


def test_every_flag_has_a_variable_and_every_variable_a_flag():
    assert {flag.variable or key for key, flag in FLAGS.items()} == READERS.keys()
    assert READERS.keys() <= FLAGS.keys()


def test_every_flag_of_the_table_is_taken_by_a_verb():
    taken = {variable for words in LEAVES for variable in getattr(verb_named(words), "variables", ())}
    assert [
        key for key, flag in FLAGS.items() if not flag.names.isupper() and (flag.variable or key) not in taken
    ] == []


def test_the_python_api_takes_what_launch_takes():
    keywords = typing.get_type_hints(Options).keys() - {"inventory", "dryrun", "quiet"}
    assert keywords <= READERS.keys()
    assert set(verb_named("launch").variables) - keywords == {"cluster"}
    assert all(getattr(skylaunch, name) for name in skylaunch.__all__)


@pytest.mark.parametrize("words", LEAVES)
def test_a_verb_has_help_and_no_spelling_twice(command, words):
    names = [name for each in verb_named(words).params for name in each.opts if name.startswith("-")]
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []
    shown = command(*words.split(), "--help")
    assert (shown.status, shown.err) == (0, "")
    assert shown.out.startswith(f"Usage: skylaunch {words} ")


def test_the_manual_has_every_verb():
    pages = "".join(path.read_text() for path in (REPOSITORY / "docs").glob("*.md"))
    assert [words for words in LEAVES if f"skylaunch {words}" not in pages and f"`{words}" not in pages] == []


def test_help_loads_neither_the_engine_nor_ansible():
    code = "import sys; sys.argv[1:] = ['--help']\nfrom skylaunch.command.main import main\n"
    code += "try: main()\nfinally: print([name for name in sys.modules if name.startswith(('ansible', 'yaml'))])"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "jobs " in shown
    assert shown.endswith("[]\n")


@pytest.mark.parametrize(
    ("line", "variables"),
    [
        (
            "launch -c dev t.yaml -i30 --down -r -d -n a --no-use-spot --ports 80 --ports 90-91 -t big --cloud k8s",
            {"cluster": "dev", "task": "t.yaml", "idle_minutes": "30", "down": True, "retry_for": "7d", "detach": True}
            | {"job_name": "a", "use_spot": False, "ports": ["80", "90-91"], "instance_type": "big", "infra": "k8s"},
        ),
        ("launch -i -1 --no-setup --fast echo a.yaml", {"idle_minutes": "-1", "setup": "never", "run": "echo a.yaml"}),
        ("launch 'cat a.yaml'", {"run": "cat a.yaml"}),
        ("exec dev --env A=1,B=2 --env C 'echo $A'", {"cluster": "dev", "envs": ["A=1,B=2", "C"], "run": "echo $A"}),
        ("exec -c a --secret A=b=c --secret D ls", {"cluster": "a", "secrets": {"A": "b=c", "D": None}, "run": "ls"}),
        ("exec dev -- ls -l", {"cluster": "dev", "run": "ls -l"}),
        (
            "status --config gcp.project_id=p --config gcp.labels.a=1 --config 'aws.zones=[a, b]'",
            {"config": {"gcp": {"project_id": "p", "labels": {"a": 1}}, "aws": {"zones": ["a", "b"]}}},
        ),
        ("down a 'b*'", {"matching": ["a", "b*"]}),
        ("stop -a", {"all_clusters": True}),
        ("autostop dev", {"cluster": "dev", "idle_minutes": 5}),
        ("autostop dev --down", {"cluster": "dev", "idle_minutes": 5, "down": True}),
        ("autostop dev --no-down", {"cluster": "dev", "down": False}),
        ("autostop dev --max-hours 2", {"cluster": "dev", "max_hours": "2"}),
        ("autostop dev --cancel", {"cluster": "dev", "idle_minutes": -1}),
        ("queue dev -s", {"cluster": "dev", "all": False}),
        ("cancel dev 1 train", {"cluster": "dev", "job": ["1", "train"]}),
        ("gpus list A100:8", {"gpus": "A100:8"}),
        ("check aws gcp", {"providers": ["aws", "gcp"]}),
        ("jobs launch -p warm --num-jobs 3 t.yml", {"pool": "warm", "num_jobs": "3", "task": "t.yml"}),
    ],
)  # fmt: skip
def test_a_command_line_becomes_variables(variables_of, line, variables):
    assert variables_of(line) == variables


def public_lines():
    """Each `sky ...` in a comment that has more than a verb's name, with its continuation lines."""
    spellings = [*LEAVES, *map(" ".join, ALIASES)]
    for path in sorted((SHARED / "data" / "tasks").rglob("*.y*ml")):
        comments = "\n".join(line.partition("#")[2] for line in path.read_text().splitlines())
        comments = re.sub(r"<[\w|-]+>", "X", re.sub(r"\\\n", " ", comments))  # a placeholder
        comments = re.sub(r"\[(--.*)\]", r"\1", comments)  # an optional flag
        for quoted, line in re.findall(r"(`?)\bsky ((?:[^\n`;|)\"]|\"[^\"\n]*\")+)", comments):
            verb = max(
                (words for words in spellings if f"{line.strip()} ".startswith(f"{words} ")), key=len, default=None
            )
            if verb and not (quoted and line.strip() == verb):
                yield line.partition(" #")[0].strip()


@pytest.mark.skipif(not SHARED.exists(), reason="needs the public task files")
def test_every_line_in_the_public_files_is_accepted_or_refused_by_its_flag(variables_of, capfd):
    outcomes = [(line, variables_of(line)) for line in public_lines()]
    refusals = [(line, ended.err) for line, ended in outcomes if not isinstance(ended, dict)]
    with capfd.disabled():
        print(f"\n{len(outcomes) - len(refusals)} public lines are accepted, and {len(refusals)} refused")
    assert len(outcomes) > 90
    for line, error in refusals:
        named = re.fullmatch(r"Error: SkyPilot's (-\S+) is not supported\. .+\n", error)
        assert named and named[1] in line, (line, error)


LIST_SKYPILOTS_FLAGS = """
import click, json
from sky.client.cli.command import cli

def walk(words, command):
    yield " ".join(words), [name for each in command.params for name in each.opts if name.startswith("-")]
    for name, inner in getattr(command, "commands", {}).items():
        yield from walk([*words, name], inner)

print(json.dumps(dict(walk([], cli))))
"""


@pytest.mark.system
def test_every_flag_of_skypilots_is_taken_or_refused_by_name(tmp_path):
    import json

    from tests.prepare import skypilot

    need((skypilot.HOME / "ready").exists(), "SkyPilot: python -m tests.prepare skypilot")
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"}
    argv = [skypilot.HOME / "bin" / "python", "-c", LIST_SKYPILOTS_FLAGS]
    theirs = json.loads(subprocess.run(argv, env=env, capture_output=True, check=True).stdout.splitlines()[-1])
    shared = [words for words in LEAVES if words in theirs]
    assert {"launch", "exec", "show-gpus", "jobs pool apply"} < set(shared)
    unknown = [
        f"{words} {flag}"
        for words in shared
        for flag in theirs[words]
        if flag not in spellings_of(words) and not refused.advice(words, flag)
    ]
    assert unknown == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("st", "status stop start"), ("jobs pool a", "apply"), ("launch --num-n", "--num-nodes"), ("down d", "dev")],
)
def test_completion(command, home, monkeypatch, typed, offered):
    from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
    from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import cache, remembered
    from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place

    assert "_SKYLAUNCH_COMPLETE=zsh_complete" in command("completion", "zsh").out
    for cluster in (ClusterId("tester", "dev"), ClusterId("tester", "train")):
        (kept := cache.ClusterCache(home, cluster.key)).remember(Place("local"), {})
        remembered.keep_identity(kept, cluster)
    asked = {"_SKYLAUNCH_COMPLETE": "bash_complete", "COMP_WORDS": f"skylaunch {typed}"}
    for name, value in {**asked, "COMP_CWORD": str(len(typed.split()))}.items():
        monkeypatch.setenv(name, value)
    assert {line.removeprefix("plain,") for line in command().out.split()} - {"storage"} == set(offered.split())
