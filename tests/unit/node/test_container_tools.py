import os
import re
import subprocess

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.containers import missed
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.nodes import raise_failures
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import NoToolkitError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import containers, interfaces, volumes
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.container_engine import Engine
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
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


def test_volumes_are_mounted_in_the_container(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for folder in "disk", "home/data":
        (tmp_path / folder).mkdir(parents=True)
    layout = Layout(tmp_path / "node")
    volumes.remember(layout, [str(tmp_path / "disk"), "~/data"])
    options = containers.create_options(layout, containers.ContainerRequest("a"), Engine(["docker"], {}))
    assert f"--mount=type=bind,source={tmp_path}/disk,target={tmp_path}/disk" in options
    assert f"--mount=type=bind,source={tmp_path}/home/data,target=/root/data" in options


def test_a_container_that_does_not_start_gets_the_cure_that_fits():
    no_gpus = containers.start_failure('could not select device driver "" with capabilities: [[gpu]]')
    assert isinstance(no_gpus, NoToolkitError)
    assert "toolkit" in str(no_gpus)
    no_bash = containers.start_failure('exec: "bash": executable file not found in $PATH')
    assert not isinstance(no_bash, NoToolkitError)
    assert "have bash" in str(no_bash)
    assert str(containers.start_failure("no space left on device")) == "no space left on device"


def test_one_node_without_the_toolkit_decides_the_kind_of_failure():
    with pytest.raises(NoToolkitError, match="head: full\nworker1: no GPUs"):
        raise_failures([SkyError("head: full"), NoToolkitError("worker1: no GPUs")])


@pytest.mark.parametrize(
    ("hosts", "misleads"),
    [
        ("127.0.0.1 localhost\n127.0.1.1 gpu1.lab gpu1", True),
        ("192.0.2.1 gpu1\n127.0.1.1 gpu1", False),
        ("\n127.0.0.1 localhost gpu10 # gpu1", False),
    ],
)
def test_a_name_that_leads_to_loopback_is_noticed(hosts, misleads):
    assert interfaces.is_named_for_loopback("gpu1", hosts) == misleads
