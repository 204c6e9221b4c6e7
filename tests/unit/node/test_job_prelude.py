"""The shell in which a job's script runs. The comparison with SkyPilot's is in tests/integration/node."""

import signal

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import conda_on_demand, job_shell
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout

from tests.integration.node.helpers import run_job, start_job

GUARDS = ["case $- in *i*) ;; *) return;; esac", '[ -z "$PS1" ] && return', "[[ $- == *i* ]] || return"]


@pytest.fixture
def layout(tmp_path):
    layout = Layout(tmp_path / "it's a node")
    (layout.private_home / "sky_workdir").mkdir(parents=True)
    return layout


def write_bashrc(layout, *lines):
    (layout.private_home / ".bashrc").write_text("\n".join([*lines, ""]))


@pytest.mark.parametrize("guard", GUARDS)
def test_a_guarded_bashrc_is_read_before_the_script_and_again_when_it_asks(layout, guard):
    write_bashrc(layout, guard, "greet() { echo function; }", "alias hello='echo alias'", "plain=unexported")
    script = """(echo 'later=first' >> ~/.bashrc; . ~/.bashrc; echo $later)
        set -e; greet; hello; echo $plain
        echo "alias again='echo again'" >> ~/.bashrc; source ~/.bashrc
        again"""
    assert run_job(layout, script).split() == ["first", "function", "alias", "unexported", "again"]


def test_the_jobs_variables_win_and_reach_no_command_line(layout):
    write_bashrc(layout, "export MODE=bashrc SKYPILOT_NODE_RANK=9 SEEN=$MODE OTHER=bashrc", "unset TOKEN; set -eux")
    own = {"MODE": "task", "SKYPILOT_NODE_RANK": "0", "TOKEN": "a 'b'\n$(c) !d", "odd.name": "kept"}
    output = run_job(layout, "false; printenv MODE SKYPILOT_NODE_RANK TOKEN odd.name SEEN OTHER", **own)
    assert output == "\n".join([*own.values(), "task", "bashrc", ""])
    assert own["TOKEN"] not in " ".join(job_shell.command(layout, "script", own).argv)
    assert run_job(layout, "compgen -v | grep -E '^(SKYLAUNCH|__sky|BASH_ENV)'; ls /dev/fd/[78] 2>/dev/null", 2) == (
        "SKYLAUNCH_NODE\n"
    )


@pytest.mark.parametrize("line", ["exec sh", "exit", "exec >/dev/null", "trap 'echo bye' EXIT", "set -- a; cd /", "fi"])
def test_a_bashrc_cannot_take_the_script_away(layout, line):
    write_bashrc(layout, "inner=$(exec echo in; echo no)$(exit; echo no)", line)
    assert run_job(layout, 'echo "$inner $# ${PWD##*/}"; exit 3', 3) == "in 0 sky_workdir\n"


def test_a_bashrc_that_ends_the_shell_fails_the_job_and_is_named(layout):
    write_bashrc(layout, "builtin exit 0")
    assert run_job(layout, "echo ran", 1) == "The job did not start: ~/.bashrc ended its shell.\n"


def test_a_script_ends_as_scripts_do(layout):
    assert run_job(layout, "\n: ${DIR:?is needed}\necho goes on", 1).endswith("line 2: DIR: is needed\n")
    with start_job(layout, "echo started; while :; do sleep 0.1; done") as job:
        assert job.stdout.readline() == "started\n"
        job.terminate()
        assert job.wait(60) == -signal.SIGTERM


def test_any_conda_on_the_path_can_activate_in_called_scripts_too(layout):
    base = layout.private_home / "base"
    for name, text in (
        ("bin/conda", "#!/bin/sh\necho program"),
        ("etc/profile.d/conda.sh", "conda() { echo function; }"),
    ):
        (base / name).parent.mkdir(parents=True)
        (base / name).write_text(text)
        (base / name).chmod(0o755)
    write_bashrc(layout, "PATH=~/base/bin:$PATH")
    assert run_job(layout, "conda; bash -c conda").split() == ["function", "function"]


@pytest.mark.parametrize(
    ("run", "cannot_wait", "installs_its_own"),
    [
        ("cd deep && ./outer", True, False),
        ('bash "$HOME/sky_workdir/deep/inner.sh"', True, False),
        ("cat notes.md; python x.py; . plain.sh; sh loop.sh /dev/zero\n# ./own.sh", False, False),
        ("sh own.sh", True, True),
    ],
)
def test_the_scripts_that_a_job_calls_are_searched_for_conda(tmp_path, run, cannot_wait, installs_its_own):
    (tmp_path / "deep").mkdir()
    files = {
        "script": run,
        "deep/outer": '#!/usr/bin/env bash\n. "$HERE/inner.sh"',
        "deep/inner.sh": "source activate train",
        "notes.md": "source activate train",
        "plain.sh": "conda activate train",
        "loop.sh": "sh loop.sh",
        "own.sh": "bash Miniconda3-latest-Linux-x86_64.sh -b; . ~/miniconda3/bin/activate",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    scripts = conda_on_demand.called_scripts(tmp_path / "script", tmp_path)
    assert conda_on_demand.cannot_wait(scripts) == cannot_wait
    assert conda_on_demand.installs_its_own(scripts) == installs_its_own
