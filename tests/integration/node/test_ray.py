import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import yaml
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import (
    cleanup,
    processes,
    ray_keeper,
    ray_node,
    ray_plan,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.ray_node import RayRequest
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.integration.node.helpers import Remote, eventually
from tests.support.ansible import Controller
from tests.support.needs import need_programs, need_root
from tests.support.paths import REPOSITORY
from tests.support.users_ray import START_RAY

DRIVER = Path(__file__).with_name("driver.py")
HERE = RayRequest(node_ip="127.9.0.1", shared_machine=True, python=sys.executable)


def drive(layout, *tasks, **env):
    settings = ray_node.driver_settings(layout)
    argv = [sys.executable, DRIVER, settings.address, json.dumps(tasks)]
    return subprocess.run(argv, env={**settings.env, **env}, capture_output=True, text=True, timeout=400, check=False)


def found_by_driver(layout, *tasks):
    done = drive(layout, *tasks)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def on_node(index, **options):
    return {"resources": {ray_node.node_resource(index): 1}, **options}


def server(layout, name):
    (found,) = (pid for pid in ray_keeper.ray_processes(layout) if psutil.Process(pid).name() == name)
    return psutil.Process(found)


@pytest.fixture
def metadata_visitors():
    """Our own listener on the clouds' metadata address, in this test's network. Yields a count of its visitors."""
    need_root()
    need_programs("ip")
    address = ["169.254.169.254/32", "dev", "lo"]
    subprocess.run(["ip", "address", "add", *address], check=True)
    try:
        with socket.create_server(("169.254.169.254", 80)) as listener:
            listener.setblocking(False)

            def count():
                with contextlib.suppress(BlockingIOError):
                    listener.accept()[0].close()
                    return 1 + count()
                return 0

            socket.create_connection(listener.getsockname()).close()
            assert count() == 1
            yield count
    finally:
        subprocess.run(["ip", "address", "delete", *address], check=True)


def test_two_nodes_on_one_machine_start_together_stay_private_and_come_back(new_layout, metadata_visitors):
    head, worker = new_layout("it's a head"), new_layout("long" * 40)
    token = ray_node.new_token()
    for layout in head, worker:
        ray_node.write_token(layout, token)
    for_head = replace(HERE, port=ray_node.head_port(head, True), extra_options=["--resources", '{"disk": 3}'])
    for_worker = replace(
        HERE, role="worker", head_address="127.9.0.1", node_ip="127.9.0.2", port=for_head.port, index=1,
        accelerators={"A100": 2},
    )  # fmt: skip
    with ThreadPoolExecutor() as pool:
        started = pool.map(ray_node.ensure, [worker, head, head], [for_worker, for_head, for_head])
    assert sorted(outcome.changed for outcome in started) == [False, True, True]
    assert ray_node.head_port(head, True) == for_head.port
    assert not ray_node.ensure(worker, for_worker).changed
    assert not ray_node.is_current(worker, replace(for_worker, port=for_head.port + 1))

    found = found_by_driver(head, on_node(0), on_node(1, num_gpus=2))
    assert [answer[:2] for answer in found["answers"]] == [[str(head.root), os.nice(0)], [str(worker.root), os.nice(0)]]
    assert found["answers"][1][2] == "0,1"
    assert (found["nodes"]["127.9.0.1"]["disk"], found["nodes"]["127.9.0.2"]["A100"]) == (3, 2)

    ours = [server(head, "gcs_server"), server(head, "raylet"), server(worker, "raylet")]
    listening = {c.laddr.ip for process in ours for c in process.net_connections() if c.status == "LISTEN"}
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    assert not [process for process in ours if token in str([process.cmdline(), process.environ()])]
    stranger = drive(head, RAY_AUTH_TOKEN="a guess")
    assert stranger.returncode and "Authentication" in stranger.stderr

    ours[0].kill()
    eventually(lambda: not ours[2].is_running() or ours[2].status() == "zombie", "the worker to notice")
    eventually(lambda: ray_node.is_current(head, for_head) and ray_node.is_current(worker, for_worker), "both")
    assert found_by_driver(head, on_node(1))["answers"][0][0] == str(worker.root)

    (sockets,) = (link.resolve() for link in worker.outside.iterdir())
    assert sockets.stat().st_mode & 0o777 == 0o700
    assert [ray_node.stop(layout) for layout in (worker, head, head)] == [True, True, False]
    assert not processes.of_node(head.root) | processes.of_node(worker.root)
    cleanup.remove_outside(worker)
    assert not sockets.exists()
    assert metadata_visitors() == 0


def test_a_start_that_cannot_succeed_says_why_and_leaves_nothing(new_layout):
    layout = new_layout("node")
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(SkyError, match="another program listens"):
        ray_node.ensure(layout, replace(HERE, port=other.getsockname()[1]))
    with pytest.raises(SkyError, match=r"No such option.*--no-such-thing"):
        ray_node.ensure(layout, replace(HERE, port=ray_plan.free_port(), extra_options=["--no-such-thing"]))
    nobody = replace(HERE, role="worker", head_address="127.0.0.1", port=ray_plan.free_port(), timeout=0.5)
    with pytest.raises(SkyError, match=rf"Gave up .* join the head at 127.0.0.1:{nobody.port}"):
        ray_node.ensure(layout, nobody)
    assert not processes.of_node(layout.root)


def starting(layout, name):
    with contextlib.suppress(ValueError, psutil.Error):
        return server(layout, name)
    return None


def test_a_head_that_stalls_while_it_starts_needs_no_second_try(new_layout):
    layout = new_layout("node")
    with ThreadPoolExecutor() as pool:
        start = pool.submit(ray_node.ensure, layout, replace(HERE, port=ray_plan.free_port()))
        gcs = wait_for(
            lambda: starting(layout, "raylet") and starting(layout, "gcs_server"), "Ray", 300, longest_pause=0.01
        )
        gcs.suspend()
        time.sleep(12)  # Ray's own limit is 5 s
        gcs.resume()
        assert start.result().changed
    assert server(layout, "gcs_server") == gcs


def test_a_server_that_ends_while_it_starts_is_named_with_its_cause(new_layout):
    layout = new_layout("node")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = [f"--node-manager-port={taken.getsockname()[1]}"]
        with pytest.raises(SkyError, match=r"(?s)raylet ended while it started.*Address already in use"):
            ray_node.ensure(layout, replace(HERE, port=ray_plan.free_port(), extra_options=options))


def test_fault_01_a_worker_that_waits_for_a_lost_head_gives_way_to_the_next_launch(new_layout):
    layout = new_layout("worker")
    ray_node.write_token(layout, ray_node.new_token())
    worker = replace(HERE, role="worker", head_address="127.0.0.1", port=1, index=1)
    with ThreadPoolExecutor() as pool:
        forgotten = pool.submit(ray_node.ensure, layout, worker)
        eventually(lambda: ray_keeper.keeper_lives(layout), "the first try")
        with pytest.raises(SkyError, match=r"join the head at 127.0.0.1:2"):
            ray_node.ensure(layout, replace(worker, port=2, timeout=0.5))
        with pytest.raises(SkyError, match="Another launch"):
            forgotten.result()


def test_fault_24_a_job_starts_and_stops_a_ray_of_its_own(bed):
    """On a test machine, where `ray stop` can see no other test's processes."""
    machine = bed.boot()
    remote = Remote(machine)
    remote("runtime", own_machine=False, index_url=bed.index_url)
    assert remote("ray_node")["changed"]
    servers = machine.path("/home/ubuntu/node/ray/servers.json").read_text()
    machine.path("/opt/code/driver.py").write_text(DRIVER.read_text())
    script = """
        ray=~/node/runtime/bin/ray
        ours() {
            RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=~/node/ray/token ~/node/runtime/bin/python /opt/code/driver.py \\
                $HEAD:6380 '[{}]' 2>/dev/null
        }
        theirs() { pgrep -ax raylet | grep -c -- '--gcs-address=[^ ]*:6379'; }
        ours
        $ray status 2>&1 | tail -1
        export RAY_AUTH_TOKEN=its-own http_proxy=http://127.0.0.1:1
        RAY_TMPDIR=/tmp start_ray $ray start
        theirs
        earlier=$(cat ~/node/ray/servers.json)
        $ray stop --force > /dev/null
        theirs
        unset RAY_AUTH_TOKEN http_proxy
        for second in $(seq 200); do
            grep -qsvxF -- "$earlier" ~/node/ray/servers.json && break
            sleep 1
        done
        ours
    """
    lines = remote.job(START_RAY + script, HEAD=machine.ip).splitlines()
    assert len(lines) == 5, "\n".join(lines)
    before, status, theirs, left, after = lines
    assert "Could not find any running Ray instance" in status
    assert (theirs, left) == ("1", "0")
    assert json.loads(after)["answers"] == json.loads(before)["answers"]
    assert machine.path("/home/ubuntu/node/ray/servers.json").read_text() != servers
    assert not remote("ray_node")["changed"]


def test_the_role_and_the_module_are_useful_alone(new_layout, tmp_path, metadata_visitors):
    layout = new_layout("alone")
    token = "a-token-that-must-not-show"
    start = {"root": str(layout.root), "node_ip": "127.0.0.1", "accelerators": {"L4": "1"}, "token": "{{ secret }}"}
    module = "skylaunch.cluster.ray_start"
    tasks = [
        {"name": "check", module: start, "check_mode": True},
        {"name": "nothing made", "assert": {"that": f"'{layout.root}' is not exists"}},
        {"import_role": {"name": "skylaunch.cluster.ray"}, "vars": {f"ray_{k}": v for k, v in start.items()}},
        {"name": "again", module: start, "register": "again"},
        {"name": "answers", "assert": {"that": "again.address == ray_result.address == '127.0.0.1:6380'"}},
        {"name": "check a change", module: {**start, "num_cpus": 1}, "check_mode": True},
        {"name": "check a stop", module: {"root": str(layout.root), "state": "stopped"}, "check_mode": True},
    ]
    play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
    run = Controller(tmp_path, {"ANSIBLE_PIPELINING": "1"}).run([play], "-vv", "--diff", secret=token)
    role = "skylaunch.cluster.ray : Start or stop Ray"
    changed = [
        name for name, body in (part.split("]", 1) for part in run.output.split("TASK [")[1:]) if "\nchanged: " in body
    ]
    assert changed == ["check", role, "check a change", "check a stop"]
    assert token not in run.output
    assert found_by_driver(layout, {"runtime_env": {"env_vars": {"SKYLAUNCH_NODE": "x"}}})["answers"][0][0] == "x"
    assert metadata_visitors() == 0


def test_the_modules_examples_run(new_layout, tmp_path):
    layouts = [new_layout(f"user/.skylaunch-node/{name}") for name in ("ray", "worker")]
    source = (REPOSITORY / "plugins/modules/ray_start.py").read_text()
    tasks = yaml.safe_load(source.split('EXAMPLES = r"""')[1].split('"""')[0])
    play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
    run = Controller(tmp_path, {"ANSIBLE_PIPELINING": "1"}).run([play], cluster_token="for-the-examples")
    assert run.changed_tasks == [task["name"] for task in tasks]
    assert [(layout.ray_token.exists(), processes.of_node(layout.root)) for layout in layouts] == [(True, set())] * 2
