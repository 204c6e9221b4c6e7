import os
import re
import subprocess

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.control.containers import missed
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import container_ssh, host_scripts
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Task
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("mpirun -H $nodes x", ["sshd"]),
        ("/opt/bin/deepspeed train.py && curl x", ["sshd", "curl"]),
        ("cat ~/.ssh/config; ./pipeline --no-curl", []),
    ],
)
def test_a_missing_tool_matters_where_the_task_names_it(script, expected):
    assert missed(Task(run=script), ["sshd", "curl", "pip"]) == expected


@given(st.dictionaries(st.text('AB_"=,', min_size=1), st.text('a ,"\\\n=')))
def test_no_variable_breaks_out_of_the_authorized_key(environment):
    line = container_ssh.authorized_key("KEY", {**environment, "PATH": "/bin", "HUGE": "x" * 20000})
    option = r'environment="(\w+)=((?:\\"|[^"\n])*+)"'  # as sshd reads it
    assert re.fullmatch(rf"{option}(,{option})* KEY\n", line)
    read = {name: value.replace('\\"', '"') for name, value in re.findall(option, line)}
    assert read.pop("PATH") == "/bin"
    assert read.items() <= environment.items()


@pytest.fixture
def sudo(tmp_path):
    """As root finds it in an image that has no real one."""
    script = (host_scripts.SCRIPTS / "container_sudo.sh").read_text()
    (tmp_path / "sudo").write_text(script.replace("/usr/bin/sudo /bin/sudo", f"{tmp_path}/real"))
    (tmp_path / "id").write_text("#!/bin/sh\necho 0\n")
    (tmp_path / "id").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "KEPT": "kept", "HOME": str(tmp_path)}
    return lambda *words: subprocess.run(
        ["sh", tmp_path / "sudo", *words], env=env, input="", capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    "options", ["", "-E", "-EH -n", "--preserve-env=A --", "-u root", "-Euroot", "--user=root", "-s", "-i", "A=b"]
)
def test_sudo_runs_the_command_as_it_is(sudo, options):
    done = sudo(*options.split(), "sh", "-c", 'echo "$KEPT $1"; exit 7', "sh", "-u two  words")
    assert (done.returncode, done.stdout) == (7, "kept -u two  words\n")


def test_sudo_does_not_guess_at_other_options(sudo, tmp_path):
    refused = sudo("-g", "staff", "echo", "ran")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "Install it in setup" in refused.stderr
    (tmp_path / "real").symlink_to("/bin/echo")
    assert sudo("-g", "staff", "true").stdout == "-g staff true\n"
    assert sudo("-E", "echo", "plain").stdout == "plain\n"
