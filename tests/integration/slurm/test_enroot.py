"""A `docker:` image at a site that has only Pyxis: a stand-in for enroot, and a real registry that wants a password."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.agent import shell
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import (
    containers,
    enroot,
    job_shell,
    unpacked_image,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.slurm import survey

from tests.fakes.slurm import enroot as stand_in
from tests.support.containers import Registry
from tests.support.needs import need_programs

ODD = "'$(two)\n\\n ${HOME} é 'lines'"


def add_program(folder, name, text):
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)


def output_of(command):
    done = subprocess.run(command.argv, env=command.env, cwd=command.cwd, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_setup_jobs_and_a_shell_share_the_image(tmp_path, monkeypatch):
    need_programs("curl", "unshare")
    home, layout = tmp_path / "real home:1", Layout(tmp_path / "node")
    home.mkdir()
    (home / "data").write_text("shared")
    layout.bin.mkdir(parents=True)
    (layout.bin / "uv").touch()
    add_program(tmp_path, "enroot", f'exec {sys.executable} -IS {stand_in.__file__} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr(enroot, "has_amd_gpus", lambda: False)
    with Registry(tmp_path) as registry:
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        request = containers.ContainerRequest(registry.image, gpus=True, **containers.login_from(registry.login))
        with pytest.raises(SkyError, match="Check the login"):
            unpacked_image.ensure(layout, dataclasses.replace(request, password="$(echo a b c d $e)"))
        assert not list(layout.root.rglob(".credentials"))
        assert unpacked_image.ensure(layout, request).changed
    assert not unpacked_image.ensure(layout, request).changed
    assert not [*layout.root.rglob(".credentials"), *layout.root.rglob("*.sqsh")]

    (layout.jobs / "setup").write_text('sudo mkdir /opt/tool && echo -n "$ODD" > /opt/tool/state && echo kept > /tmp/k')
    setup = job_shell.command(layout, layout.jobs / "setup", {"ODD": ODD})
    assert "lines" not in " ".join(setup.argv)
    output_of(setup)
    script = f'echo $IMAGE_VARIABLE $PWD $(cat /tmp/k "{home}/data") $(ls ~) $(cat /nvidia-hook); cat /opt/tool/state'
    expected = f"from-the-image /root/sky_workdir kept shared sky_workdir all compute,utility\n{ODD}"
    assert output_of(shell.command(layout, "dumb", script)) == expected

    assert unpacked_image.ensure(layout, containers.ContainerRequest()).changed
    assert not list(layout.root.glob("unpacked-image*"))


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("ubuntu:24.04", "registry-1.docker.io#library/ubuntu:24.04"),
        ("docker.io/ubuntu", "registry-1.docker.io#library/ubuntu"),
        ("nvcr.io/nvidia/pytorch:25.01-py3", "nvcr.io#nvidia/pytorch:25.01-py3"),
        ("lab:5000/a/b:1@sha256:0f", "lab:5000#a/b:sha256:0f"),
        ("a/b@sha256:0f", "registry-1.docker.io#a/b:sha256:0f"),
    ],
)
def test_an_image_is_named_as_enroot_wants_it(image, expected):
    assert enroot.address(containers.ContainerRequest(image).full_image()) == f"docker://{expected}"


def test_a_user_name_cannot_add_words_to_the_credentials():
    with pytest.raises(InputError, match="SKYPILOT_DOCKER_USERNAME"):
        enroot.credentials("nvcr.io/a", "a password $(b)", "c")


@pytest.mark.parametrize(("option", "has_pyxis"), [("--container-image=IMAGE", True), ("--container", False)])
def test_pyxis_is_found_by_its_option_of_srun(tmp_path, option, has_pyxis):
    for name in "sinfo", "scontrol", "sacctmgr":
        add_program(tmp_path, name, ":")
    add_program(tmp_path, "srun", f"echo '      {option}'")
    script = Path(survey.__file__).with_name("scripts") / "survey.sh"
    said = subprocess.check_output(["sh", script], env={"PATH": f"{tmp_path}:/usr/bin"}, text=True)
    assert ("@images" in said.splitlines()) == has_pyxis
