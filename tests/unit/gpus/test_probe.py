import os

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.gpu_check import maker_of
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import NoGpuError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import launcher
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import container_toolkit, gpus, job_environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.profile import Profile
from ansible_collections.skylaunch.cluster.plugins.module_utils.task import accelerators


@pytest.fixture
def node(tmp_path, monkeypatch):
    """`node(name=script)` makes programs that come first on a job's path, and on this process's."""
    layout = Layout(tmp_path / "node")
    Profile().save(layout)
    layout.bin.mkdir()
    monkeypatch.setattr(gpus, "_awaits_driver", lambda: False)

    def with_programs(**scripts):
        for name, script in scripts.items():
            (path := layout.bin / name.replace("_", "-")).write_text(f"#!/bin/sh\n{script}\n")
            path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{layout.bin}:{os.environ['PATH']}")
        return layout

    return with_programs


def test_each_known_accelerator_has_its_maker_and_others_are_left_alone():
    assert {maker_of(name) for name in accelerators._MEMORY["nvidia"]} == {"nvidia"}
    assert {maker_of(name) for name in ("GB200", "RTXPRO6000", "GTX1080", "TITANV", "A100-MIG-1G.5GB")} == {"nvidia"}
    assert [maker_of(name) for name in ("MI300X", "Trainium2", "Inferentia")] == ["amd", "neuron", "neuron"]
    assert {maker_of(name) for name in ("tpu-v4-8", "Gaudi HL-205", "Radeon Pro V520", "V620", "N300")} == {None}


def test_without_python_nvidia_smi_is_asked_and_slices_are_no_gpus(node):
    listing = "echo 'GPU 0: A100'; echo '  MIG 1g.5gb Device 0:'; echo 'GPU 1: A100'"
    layout = node(python3="exit 1", python="exit 1", nvidia_smi=listing)
    assert gpus.look(layout, "nvidia", 2, {}) == gpus.Sight(2)
    assert not list(layout.jobs.iterdir())


def test_a_driver_that_is_still_starting_is_waited_for_within_a_limit(node, tmp_path, monkeypatch):
    starting = "echo '@cuda-error 802 (system not yet initialized)'"
    layout = node(python3=f"[ -e {tmp_path}/asked ] && echo @count 8 || {starting}; touch {tmp_path}/asked")
    assert gpus.look_patiently(layout, "nvidia", 8, {}, False, print).count == 8
    monkeypatch.setattr(gpus, "_STARTING_SECONDS", 0.1)
    sight = gpus.look_patiently(node(python3=starting), "nvidia", 8, {}, False, print)
    assert (sight.count, "fabric manager" in sight.cause) == (0, True)


def test_a_broken_shell_says_nothing_about_the_gpus(node):
    layout = node()
    Profile().workdir(layout).mkdir(parents=True)
    (layout.private_home / ".bashrc").write_text("builtin exit\n")
    sight = gpus.look(layout, "nvidia", 1, {})
    assert (sight.count, "~/.bashrc ended its shell" in sight.cause) == (None, True)


def test_another_makers_device_file_must_exist(node, tmp_path, monkeypatch):
    monkeypatch.setitem(gpus._DEVICE_FILES, "amd", str(tmp_path / "kfd"))
    assert gpus.look(node(), "amd", 8, {}).count == 0
    (tmp_path / "kfd").touch()
    assert gpus.look(node(), "amd", 8, {}).count == 8


def test_a_mounted_driver_comes_before_the_images_libraries(tmp_path, monkeypatch):
    monkeypatch.setattr(job_environment, "MOUNTED_LIBRARIES", str(tmp_path))
    image = {"PATH": "/usr/bin", "LD_LIBRARY_PATH": f"/usr/local/cuda/compat:{tmp_path}"}
    assert job_environment.with_mounted_driver(image) == image
    (tmp_path / "libcuda.so.1").touch()
    assert job_environment.with_mounted_driver(image) == {
        "PATH": "/usr/bin:/usr/local/nvidia/bin",
        "LD_LIBRARY_PATH": f"{tmp_path}:/usr/local/cuda/compat",
    }


def test_docker_is_restarted_once_for_a_new_toolkit_and_never_under_running_containers(node, tmp_path, monkeypatch):
    monkeypatch.setattr(container_toolkit.programs, "as_root", list)
    log = f'echo "${{0##*/}} $*" >>{tmp_path}/log'
    layout = node(docker="echo 3f2a", systemctl=log)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(layout.bin))
        assert container_toolkit.is_missing(layout)
    with pytest.raises(SkyError, match="Stop its containers first"):
        container_toolkit.connect(node(nvidia_ctk=log))
    for _launch in range(2):
        assert not container_toolkit.is_missing(layout)
        container_toolkit.connect(node(docker="true"))
    assert (tmp_path / "log").read_text() == "nvidia-ctk runtime configure --runtime=docker\nsystemctl restart docker\n"


def test_a_managed_job_is_not_launched_again_for_it(tmp_path, monkeypatch):
    def bring_up(*arguments):
        raise NoGpuError("It sees none.")

    monkeypatch.setattr(launcher.Site, "open", lambda *arguments: (None, Request({}, {})))
    monkeypatch.setattr(launcher, "plan_with", lambda *arguments: None)
    monkeypatch.setattr(launcher, "bring_up", bring_up)
    orders = {"folder": str(tmp_path), "target": {"cluster": "a", "folder": "b"}, "preference": {}}
    assert launcher.carry_out(orders) == launcher.Launched("refused", "It sees none.")
