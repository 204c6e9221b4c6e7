import csv
import os
import socket

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import (
    cleanup,
    containers,
    programs,
    ray_node,
    ray_plan,
    runtime,
    tuning,
    views,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.container_engine import Engine
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.containers import ContainerRequest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.ray_plan import RayRequest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.runtime import RuntimeRequest
from hypothesis import given
from hypothesis import strategies as st


@pytest.fixture
def layout(tmp_path):
    yield Layout(tmp_path / "node")
    cleanup.remove_outside(Layout(tmp_path / "node"))


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        (RayRequest(role="boss"), "role"),
        (RayRequest(role="worker"), "head_address"),
        (RayRequest(role="worker", head_address="host:6380"), "head_address"),
        (RayRequest(port=70000), "port"),
        (RayRequest(accelerators={"A100": "many"}), "accelerators.A100"),
        (RayRequest(accelerators={"A100": float("nan")}), "accelerators.A100"),
        (RayRequest(extra_options=["--port=1"]), "extra_options"),
        (RayRequest(extra_options=["--resources=[1]"]), "extra_options"),
        (RuntimeRequest(python_version="3.9"), "python_version"),
        (RuntimeRequest(proxy="me:secret@host"), "proxy"),
        (RuntimeRequest(wheel_dir="/no/such/folder"), "wheel_dir"),
        (ContainerRequest("--privileged"), "image_id"),
        (ContainerRequest("ubuntu", username="me"), "SKYPILOT_DOCKER_PASSWORD"),
        (ContainerRequest("ubuntu", run_options=["-e 'open"]), "run_options"),
    ],
)
def test_bad_input_is_refused_by_name_before_anything_is_made(layout, wrong, named):
    stage = {RayRequest: ray_node, RuntimeRequest: runtime, ContainerRequest: containers}[type(wrong)]
    with pytest.raises(InputError, match=named) as refusal:
        stage.ensure(layout, wrong)
    assert "secret" not in str(refusal.value)
    assert not layout.root.exists()


def test_a_machine_of_its_own_uses_the_usual_ports_and_a_shared_one_does_not(layout):
    usual = {"--port=6380", "--object-manager-port=8076", "--min-worker-port=11002", "--dashboard-port=8266"}
    request = RayRequest(node_ip="10.0.0.1", num_cpus=4, num_gpus=0)
    assert usual | {"--disable-usage-stats", "--dashboard-host=127.0.0.1"} <= set(
        ray_plan.make(layout, request)["options"]
    )
    assert ray_plan.environment(layout, request)["RAY_worker_maximum_startup_concurrency"] == "12"
    shared = ray_plan.make(layout, RayRequest(node_ip="10.0.0.1", num_gpus=0, shared_machine=True))["options"]
    assert {"--object-manager-port=0", "--min-worker-port=0"} <= set(shared)


def test_the_heads_port_is_remembered_until_something_else_takes_it(layout):
    first = ray_node.head_port(layout, shared_machine=True)
    assert ray_node.head_port(layout, shared_machine=True) == first
    with socket.create_server(("127.0.0.1", first)):
        assert ray_node.head_port(layout, shared_machine=True) != first


@pytest.mark.parametrize(
    ("accelerators", "gpus"),
    [({"A100": 8}, 8), ({"A10": 0.5}, 1), ({"tpu-v6e-8": 1}, 0), ({"Trainium": 16}, 0), ({}, 2)],
)
def test_gpus_are_counted_from_the_offer_or_else_by_the_driver(accelerators, gpus, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf 'GPU 0: A100\\n  MIG 1g.5gb Device 0:\\nGPU 1: A100\\n'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert ray_plan.count_gpus(RayRequest(accelerators=accelerators)) == gpus


@pytest.mark.parametrize(
    ("image", "server", "full"),
    [
        ("ubuntu:24.04", None, "docker.io/library/ubuntu:24.04"),
        ("vllm/vllm-openai", "https://index.docker.io/v1/", "docker.io/vllm/vllm-openai"),
        ("nvcr.io/nvidia/pytorch:24.01-py3", "nvcr.io", "nvcr.io/nvidia/pytorch:24.01-py3"),
        ("team/app", "https://registry.example:5000/", "registry.example:5000/team/app"),
        ("localhost/app", None, "localhost/app"),
    ],
)
def test_an_image_is_named_with_its_registry(image, server, full):
    assert ContainerRequest(image, server=server).full_image() == full


@pytest.mark.system  # an absolute destination needs user namespaces
def test_gpus_are_asked_for_in_each_engines_words_and_the_users_options_win(layout):
    def options(engine, *given):
        return containers.create_options(layout, ContainerRequest("a", given, gpus=True), Engine([engine], {}))

    views.place(layout, '/odd, "name":ro').mkdir()
    assert {"--gpus=all", "--network=host"} <= set(options("docker"))
    assert "--device=nvidia.com/gpu=all" in options("podman")
    mounts = csv.reader(word.removeprefix("--mount=") for word in options("docker") if word.startswith("--mount="))
    assert 'target=/odd, "name":ro' in [target for _type, _source, target in mounts]
    chosen = options("docker", "--net bridge", "--ipc=host", "--gpus 1")
    assert not [word for word in chosen if word.startswith(("--network", "--shm-size", "--gpus="))]


@pytest.mark.parametrize(
    ("script", "mentions"),
    [
        ("conda activate x", True),
        ('eval "$(conda shell.bash hook)"', True),
        ("source activate x", True),
        ("source ~/miniconda3/bin/activate", True),
        ("  # no conda here\npip install anaconda-client conda-pack", False),
        ("source .venv/bin/activate; pip install mamba-ssm", False),
        ("python train.py --model mamba", False),
        ("cd x && mamba install y", True),
    ],
)
def test_conda_is_wanted_only_where_it_is_used(script, mentions):
    assert runtime.mentions_conda(None, script) == mentions


@pytest.mark.system  # an absolute destination needs user namespaces
@given(st.lists(st.sampled_from(["..", ".", "", "a", "~", "b c"]), min_size=1, max_size=5).map("/".join))
def test_no_destination_is_placed_outside_the_nodes_folder(tmp_path_factory, destination):
    layout = Layout(tmp_path_factory.getbasetemp() / "placing")
    try:
        path = views.place(layout, destination)
    except InputError:
        assert ".." in destination or os.path.realpath(destination) == "/"
    else:
        assert layout.root in path.resolve().parents


@given(st.text(), st.text("abc\n"), st.text("abc\n"))
def test_our_block_in_a_file_is_replaced_and_the_rest_kept(text, old, new):
    assert tuning.with_block(tuning.with_block(text, old), new) == tuning.with_block(text, new)
    assert tuning.with_block(text, new).endswith(text)


@given(st.text("ab:%@!", min_size=1))
def test_credentials_in_an_address_never_show(credentials):
    assert programs.without_credentials(f"at https://{credentials}@host/a@b") == "at https://****@host/a@b"


def test_only_a_private_folder_of_ours_is_removed_through_a_link(layout, tmp_path):
    ours = cleanup.short_folder(layout, "sockets")
    assert cleanup.short_folder(layout, "sockets") == ours
    (tmp_path / "precious").mkdir(mode=0o700)
    (layout.outside / "planted").symlink_to(tmp_path / "precious")
    cleanup.remove_outside(layout)
    assert (ours.exists(), (tmp_path / "precious").exists()) == (False, True)
