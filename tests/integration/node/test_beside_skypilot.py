"""The same scripts in SkyPilot's wrapper and in ours. What differs must be in the manual, and nothing else."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import runtime, teardown
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet import job_env
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.job_spec import JobSpec
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.settings import Host, Settings
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.store import Job

from tests.integration.node.helpers import start_job
from tests.prepare import skypilot
from tests.support.needs import need
from tests.support.paths import REPOSITORY

IPS = ["10.0.0.1", "10.0.0.2"]
ENVS = {"MODE": "task", "TEXT": 'it\'s "$HOME" `x`!\n\\ \u00e9', "EMPTY": ""}
BASHRC = """
case $- in *i*) ;; *) return;; esac
export MODE=bashrc FROM_BASHRC=yes PATH=$HOME/tools:$PATH
plain=unexported; declare -A table=([a]=b)
greet() { echo "function $1"; }
alias hello='echo alias'
shopt -s globstar; umask 027; cd /
echo noise of bashrc
"""
LIST_VARIABLES = "python3 -c 'import json, os; print(\"@\" + json.dumps(dict(os.environ)))'"
# A probe that differs is named in the manual's table, by the words that are its key here.
PROBES = {
    "from bashrc": 'greet x; hello; echo "$plain ${table[a]} $FROM_BASHRC $(umask) ${PATH##*tools*}"; shopt globstar',
    "own variables": 'printf "[%s]" "$MODE" "$TEXT" "${EMPTY-unset}"; echo',
    "source": "set -e\necho \"alias new='echo new'\" >> ~/.bashrc; source ~/.bashrc >/dev/null\nnew $MODE",
    "called script": "bash -c 'type -t greet hello; echo \"$plain|$FROM_BASHRC|$-\"'",
    "flags": '[[ $- = *i* ]] && echo "${PS1:+prompt}"; shopt login_shell expand_aliases; set -o | grep ^[emnpx]',
    "place": 'echo "${PWD#"$HOME"} $#"; [ "$0" = "$BASH_SOURCE" ] && [ $$ = $BASHPID ] && echo main',
    "streams": "[ -t 0 ] || [ -t 1 ] || echo no terminal; cat; echo error >&2",
    "last status": "false\necho goes on\n(exit 5)",
    "errexit": "set -eo pipefail\nfalse | true\necho goes on",
    "errexit and nounset": "set -eu\n{ echo $nothing; } 2>/dev/null\necho goes on",
    "exit trap": "trap 'echo trap $?' EXIT\nexit 4",
    "exec": "exec echo replaced\necho goes on",
    "trace": "set -x\necho traced",
    "background": "(exit 3) & wait $!; echo $?; sleep 0 & wait; jobs",
    "An exclamation mark": 'echo "done!now" a!b',
    "broken pipe": "yes | head -n 1; echo ${PIPESTATUS[0]}",
    "syntax error": "exec 2>/dev/null; echo before\nfi\necho goes on",
    "unbuffered": "echo $PYTHONUNBUFFERED",
    "An unset variable": "exec 2>/dev/null\n: ${nothing:?}\necho goes on",
    "failed exec": "exec 2>/dev/null\nexec /no/such/program\necho goes on",
    "Error messages": "/no/such/program",
    "`SIGTERM`": "kill -TERM $$\nsleep 0.2; echo goes on",
    "History": "[[ -o history ]] && echo kept || echo none",
}
BEGIN = "exec 2>&1; echo BEGIN\n"  # one stream, or the order of lines would be left to chance
NOISE = "What `~/.bashrc` prints"
# Of the machine, or made afresh for each job.
ONLY_BY_NAME = {"HOME", "PWD", "OLDPWD", "PATH", "SHLVL", "_", "SHELL", "USER", "LOGNAME"}


def after_mark(output):
    return output.partition("BEGIN\n")[2]


def listed_variables(output):
    return json.loads(next(line[1:] for line in output.splitlines() if line.startswith("@")))


def our_variables(phase, cloud="aws"):
    settings = Settings("dev", cloud, "us-east-1", "us-east-1a")
    job = Job(id=7, username="tester", run_timestamp="sky-2030-01-02-03-04-05-678901", gpus=[["0"], ["0"]])
    spec = JobSpec("request", envs=ENVS, accelerator="L4", accelerator_count=1)
    hosts = [Host(index, ip, "~") for index, ip in enumerate(IPS)]
    return {"setup": job_env.for_setup, "run": job_env.for_run}[phase](settings, job, spec, hosts, 0)


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    need(skypilot.PYTHON.exists(), "SkyPilot: python -m tests.prepare skypilot")
    home = tmp_path_factory.mktemp("skypilot")
    (home / "sky_workdir").mkdir()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "sky-user-env"], check=True)
    probes = {f"{number}": BEGIN + script for number, script in enumerate(PROBES.values())}
    asked = {"ips": IPS, "envs": ENVS, "bashrc": BASHRC, "list_variables": LIST_VARIABLES, "probes": probes}
    login = {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "SHELL": "/bin/bash", "TMPDIR": str(home)}
    login |= {"USER": "tester", "LOGNAME": "tester", "SKYPILOT_USER": "tester"}
    argv = [skypilot.PYTHON, Path(__file__).with_name("skypilot_job.py"), home / "answer"]
    subprocess.run(argv, input=json.dumps(asked), text=True, env=login, start_new_session=True, check=True)
    return json.loads((home / "answer").read_text())


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    layout = Layout(tmp_path_factory.mktemp("ours"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.environ", {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"})
        runtime.ensure(layout, runtime.RuntimeRequest(borrowed_python=sys.executable))

    def outcome(script, phase="run"):
        (layout.private_home / ".bashrc").write_text(BASHRC)
        job = start_job(layout, script, **our_variables(phase))
        output = job.communicate(timeout=120)[0]
        return [job.returncode, output]

    yield outcome
    teardown.erase(layout.root)


def manual_table(heading):
    """The first cell of each row."""
    section = (REPOSITORY / "docs/from-skypilot.md").read_text().partition(f"### {heading}\n")[2].partition("\n#")[0]
    return [line.split("|")[1].strip() for line in section.splitlines() if line.startswith("|")][2:]


def test_the_shell_differs_only_as_the_manual_says(theirs, ours):
    differences = {}
    for (name, script), (their_status, their_output) in zip(PROBES.items(), theirs["probes"].values(), strict=True):
        status, output = ours(BEGIN + script)
        assert "BEGIN\n" in output and "BEGIN\n" in their_output, name
        if (status, after_mark(output)) != (their_status, after_mark(their_output)):
            differences[name] = (status, after_mark(output)), (their_status, after_mark(their_output))
        if ("noise of bashrc" in output) != ("noise of bashrc" in their_output):
            differences[NOISE] = "noise"
    assert set(differences) == set(manual_table("The shell")), differences


def test_the_variables_differ_only_as_the_manual_says(theirs, ours):
    def form(name, value):
        return "" if name in ONLY_BY_NAME else re.sub(r"\d", "0", value) if name == "SKYPILOT_TASK_ID" else value

    differing = set()
    for phase, output in theirs["variables"].items():
        their, our = listed_variables(output), listed_variables(ours(LIST_VARIABLES, phase)[1])
        del their["TMPDIR"]
        given = {name: form(name, value) for name, value in their.items() if name.startswith("SKYPILOT_")}
        assert len(given) >= 7 and given.items() <= {name: form(name, value) for name, value in our.items()}.items()
        pairs = [{(name, form(name, value)) for name, value in side.items()} for side in (their, our)]
        differing |= {name for name, _value in pairs[0] ^ pairs[1] if not name.startswith("BASH_FUNC___conda")}
    assert differing == {name for cell in manual_table("Variables") for name in re.findall(r"`(.+?)`", cell)}


def test_clouds_have_the_names_that_skypilot_gives_them(theirs):
    infos = {name: our_variables("run", name)["SKYPILOT_CLUSTER_INFO"] for name in registry.names()}
    expected = {name: name if name in ("local", "inventory") else theirs["clouds"][name] for name in infos}
    assert {name: json.loads(info)["cloud"] for name, info in infos.items()} == expected
