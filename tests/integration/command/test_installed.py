"""The command as users install it, outside the checkout, and beside the playbooks."""

import socket
import sys
import sysconfig

import pytest

from tests.integration.packaging.test_installs import clone, outside, run  # noqa: F401
from tests.support.ansible import BIN, Controller
from tests.support.command import skylaunch
from tests.support.watching import kill, processes_of


def install(folder, source):
    """The dependencies and the build's own are those of the tests."""
    options = ("--quiet", "--offline", "--no-cache", "--no-deps", "--no-build-isolation", "--compile-bytecode")
    run(BIN / "uv", "pip", "install", *options, "--python", folder / "env/bin/python", source, cwd=folder)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_five_commands_and_the_playbooks_share_a_cluster(clone, outside, source):  # noqa: F811
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", outside, cwd=clone)
    install(outside, next(outside.glob("skylaunch-*.whl")) if source == "wheel" else f"git+file://{clone}")
    programs = outside / "env/bin"
    (programs / "ansible-playbook").write_text(f'#!/bin/sh\nexec {programs}/python {BIN}/ansible-playbook "$@"\n')
    (programs / "ansible-playbook").chmod(0o755)
    user = Controller(outside, programs=programs)
    del user.env["ANSIBLE_CONFIG"]
    (outside / "task.yaml").write_text("run: echo hello")

    def command(*words):
        return skylaunch(user, *words, program=["skylaunch"])

    where = "import skylaunch.api as ours; print(ours.__file__, ours.overview.__file__)"
    for path in skylaunch(user, "-c", where, program=["python"]).out.split():
        assert path.startswith(str(outside)) and not path.startswith(sysconfig.get_path("purelib"))
    assert next(outside.glob("env/lib/*/site-packages/ansible_collections/skylaunch/cluster/galaxy.yml")).is_file()
    try:
        if source == "git":
            user.run("launch", sky_cluster="dev", sky_infra="local", sky_run="true")
        launched = command("launch", "-y", "-c", "dev", "--infra", "local", "task.yaml")
        assert launched.out == "[rank 0] hello\n"
        assert f"Cluster dev ({'reused' if source == 'git' else 'new'})" in launched.err
        assert command("exec", "dev", "--env", "A=1", "echo $A").out == "[rank 0] 1\n"
        assert [(each["name"], each["status"]) for each in command("status", "--json").json["clusters"]] == [
            ("dev", "UP")
        ]
        assert command("ssh", "dev", "hostname").out == f"{socket.gethostname()}\n"
        if source == "wheel":
            assert "[rank 0] 2" in user.run("exec", sky_cluster="dev", sky_envs="A=2", sky_run="echo $A").output
        assert command("down", "-y", "dev").out.startswith("Deleted the cluster 'dev'")
        assert not processes_of(user.home / "local")
    finally:
        kill(processes_of(user.home / "local"))
