"""Input that is too large, or no file at all, gets a message in a process that may use 1 GiB and little time."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.paths import REPOSITORY

# The limit on processor time holds on a loaded machine too. The alarm is for what waits without working.
READER = """
import json, resource, signal, sys, time
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.listing import list_folder

def give_up(*_):
    raise RuntimeError("it took too long")

signal.signal(signal.SIGALRM, give_up)
signal.signal(signal.SIGPROF, give_up)
for line in sys.stdin:
    signal.alarm(60)
    signal.setitimer(signal.ITIMER_PROF, 10)
    try:
        task = Request(json.loads(line), {}).tasks[0]
        task.workdir and list_folder(task.workdir)
        answer = "accepted"
    except InputError as error:
        answer = f"refused: {error}"
    except Exception as error:
        answer = f"crashed: {type(error).__name__}"
    signal.alarm(0)
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(json.dumps(answer[:2000]), flush=True)
"""
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
LABELS = ", ".join(f"k{n}: v" for n in range(20_000))
REGIONS = ", ".join(f"{{region: r{n}}}" for n in range(1000))
FILES = {
    "nodes": ("num_nodes: 5001", "line 1: num_nodes must be at most 5000"),
    "base 60": ("num_nodes: 1:1:1:1:1:1:1:1", "line 1: num_nodes must be a whole number"),
    "long base 60": ("num_nodes: 1" + ":1" * 400_000, "line 1: num_nodes must be a whole number"),
    "digits": ("num_nodes: " + "9" * 900_000, "line 1: num_nodes must be a whole number"),
    "hexadecimal": ("resources: {cpus: 0x" + "f" * 900_000 + "}", "resources.cpus must be a number"),
    "workers": ("pool: {workers: 1000000000}", "pool.workers must be at most 5000"),
    "documents": ("run: a\n---\n" * 90_000, "line 513: a file holds at most 256 documents"),
    "expansion": (f"envs: {{A: {'a' * 400_000}}}\nworkdir: {'$A' * 200_000}", "workdir: with $A expanded"),
    "bucket's expansion": (
        f"envs: {{A: {'a' * 400_000}}}\nfile_mounts:\n  /x: {{name: {'$A' * 200_000}}}",
        "file_mounts./x: with $A expanded",
    ),
    "aliases": (ALIASES, "with its aliases expanded"),
    "nesting": ("run: " + "[" * 100, "nested more than 64 levels"),
    "endless nesting": ("run: " + "[" * 500_000, "nest"),  # some versions of libyaml give up first
    "size": ("#" * 2**20 + "\nrun: a", "is larger than 1 MiB"),
    "accelerators": (
        "resources: {accelerators: [" + ", ".join(f"'1GB+:{n + 1}'" for n in range(60_000)) + "]}",
        "more than 1000 alternatives",
    ),
    "inheritance": (f"resources: {{labels: {{{LABELS}}}, any_of: [{REGIONS}]}}", "more than 100000 values"),
}
VARIABLES = {
    "nodes": ({"num_nodes": 10**12}, "sky_num_nodes must be at most 5000"),
    "jobs": ({"num_jobs": 10_001}, "sky_num_jobs must be at most 10000"),
    "workers": ({"workers": "1e9"}, "sky_workers must be at most 5000"),
    "number": ({"task": {"num_nodes": 10**200}}, "sky_task holds a number of more than 100 digits"),
    "documents": ({"task": [{"run": "a"}] * 257}, "sky_task: a file holds at most 256 documents"),
    "task in a pipe": ({"task": "pipe"}, "pipe is a pipe, a socket or a device"),
    "task in a device": ({"task": "/dev/zero"}, "/dev/zero is a pipe, a socket or a device"),
    "task in a folder": ({"task": "folder"}, "folder can't be read: Is a directory"),
    "NUL in a path": ({"task": "a\0b"}, "holds a character that no path can"),
    "env file in a pipe": ({"env_file": "pipe"}, "sky_env_file pipe is a pipe"),
    "large env file": ({"env_file": "folder/.skyignore"}, "is larger than 1 MiB"),
    "large ignore file": ({"workdir": "folder"}, ".skyignore is larger than 1 MiB"),
    "aliases in config": ({"config": ALIASES}, "with its aliases expanded"),
    "nesting in envs": ({"envs": "A: " + "[" * 100}, "nested more than 64 levels"),
    "places times accelerators": (
        {"task": f"resources: {{any_of: [{REGIONS}]}}", "gpus": "1GB+"},
        "sky_gpus: with the task's places",
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("limits")
    os.mkfifo(top / "pipe")
    (top / "folder").mkdir()
    with (top / "folder/.skyignore").open("wb") as sparse:
        sparse.truncate(2**31)
    return top


@pytest.fixture(scope="module")
def read(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", READER], cwd=folder, text=True, **pipes) as reader:

        def ask(variables):
            print(json.dumps({"run": "true", **variables}), file=reader.stdin, flush=True)
            return json.loads(reader.stdout.readline())

        yield ask


@pytest.mark.parametrize("case", FILES)
def test_fault_52_a_file_past_a_limit_is_refused_under_a_cap_on_memory(read, folder, case):
    text, complaint = FILES[case]
    (folder / "task.yaml").write_text(text)
    answer = read({"task": "task.yaml"})
    assert answer.startswith("refused: task.yaml") and complaint in answer


@pytest.mark.parametrize("case", VARIABLES)
def test_fault_52_a_variable_past_a_limit_is_refused_under_a_cap_on_memory(read, case):
    variables, complaint = VARIABLES[case]
    answer = read(variables)
    assert answer.startswith("refused: ") and complaint in answer


@pytest.mark.parametrize(
    "text",
    [
        "num_nodes: 5000\n---\n" * 256,
        f"resources: {{cpus: 4+, labels: {{a: b}}, ports: [80, 443], any_of: [{REGIONS}]}}",
        f"config:\n  aws:\n    ? {'k' * 500_000}\n    : [{'1,' * 20_000}]",
    ],
    ids=["documents and nodes", "alternatives", "a long key over a long list"],
)
def test_fault_52_a_file_within_the_limits_is_read_under_the_same_cap(read, folder, text):
    (folder / "task.yaml").write_text(text)
    assert read({"task": "task.yaml", "num_jobs": 10_000, "env_file": os.devnull}) == "accepted"


def test_the_manual_states_every_limit():
    from ansible_collections.skylaunch.cluster.plugins.module_utils.task import limits

    table = (REPOSITORY / "docs/task-files.md").read_text().partition("## Limits")[2]
    for name, limit in vars(limits).items():
        if name.startswith("MOST_"):
            assert f"| {f'{limit // 2**20} MiB' if name == 'MOST_BYTES' else f'{limit:,}'} |" in table
