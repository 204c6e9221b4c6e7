"""sshd hands each command to the user's login shell, whose quoting may not be sh's."""

import os
import random

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.inventory.hosts import Host
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import transfer
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.agent import Agent
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.connect import open_channel

from tests.support.shells import PROGRAMS, install_shells, set_login_shell

AWKWARD = [*"'\"\\!\n\t $`%#~*?{}[]();&|<>^=-07ac\u00e9\U0001f600", "\\\\", "\\'", "!!", "\\c", "\\0101", "%s"]


@pytest.fixture(scope="module")
def machine(module_bed):
    machine = module_bed.boot()
    install_shells(machine)
    return machine


@pytest.mark.parametrize("shell", ["bash", *PROGRAMS])
def test_fault_54_commands_files_and_the_agent_pass_any_login_shell(module_bed, machine, tmp_path, shell):
    user = f"uses{shell}"
    machine.authorize(module_bed.public_key, user)
    if shell != "bash":
        set_login_shell(machine, user, shell)
    access = Host(machine.name, {**module_bed.host_variables(machine), "ansible_user": user}).access()
    channel = open_channel(access, machine.name, tmp_path)

    chance = random.Random(54)
    words = ["".join(chance.choices(AWKWARD, k=length)) for length in [*range(40), 8000]]
    done = channel.run(["sh", "-c", 'printf "%s\\0" "$@"\ncat; exit 7', "sh", *words], b"input")
    assert (done.status, done.stdout.decode().split("\0")) == (7, [*words, "input"]), done.stderr

    folder = f"/home/{user}/it's here! \\\\ $HOME\nand here"
    assert channel.run(["mkdir", folder]).status == 0
    (tmp_path / "file").write_text("sent")
    transfer.send_file(channel, os.fspath(tmp_path / "file"), folder, "file")
    assert machine.path(f"{folder}/file").read_text() == "sent"

    agent = Agent(channel, "~/node", "python3")
    assert agent.call("nodes.facts", own_machine=True)["user"] == user
    agent.close()
    channel.close()
