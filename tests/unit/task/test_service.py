"""The `service` and `pool` sections. tests/integration/task compares them with SkyPilot's readings."""

import json
import random
from dataclasses import asdict

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.description import describe
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.overrides import Overrides, apply
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.reader import read_mapping, read_text
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.service import service_port
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.service_model import Scaling, Service

from tests.unit.task.services import damaged, service_task

POLICY = "service:\n  replica_policy:\n    min_replicas: 2\n    "
PROBE = "service:\n  ports: 80\n  readiness_probe:\n    "


def settled(text, **overrides):
    return apply(read_text(text + "\nrun: serve", "t.yaml").tasks[0], Overrides(**overrides), {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("service: 2", "line 1: service must be a mapping"),
        ("service:\n  replica: 2", "line 2: service.replica: unknown key. Did you mean 'replicas'"),
        ("service:\n  min_replicas: 2", "line 2: .* Did you mean 'service.replica_policy.min_replicas'"),
        ("service:\nreplicas: 2", "line 2: .* Did you mean 'service.replicas'"),
        ("service:\n  replicas: -1", "line 2: service.replicas must be a whole number of at least 0"),
        ("service:\n  replicas: 1e9", "line 2: service.replicas must be at most 5000"),
        ("service:\n  ports: 80-81", "line 2: service.ports must be a whole number from 1 to 65535"),
        ("service:\n  readiness_probe: http://x/health", "line 2: .* must start with `/`"),
        ("service:\n  load_balancing_policy: round-robin", "line 2: .* Did you mean 'round_robin'"),
        ("service:\n  load_balancing_policy: instance_aware_least_load", "line 2: .* or use least_load"),
        ("service:\n  load_balancer: {stream_timeout_seconds: 0}", "line 2: .* seconds above 0"),
        ("service:\n  tls: {keyfile: k}", "line 2: service.tls: .* Add `certfile`"),
        ("service:\n  replicas: 1\n  replica_policy: {min_replicas: 1}", "line 3: .* Keep one of the two"),
        ("service:\n  replica_policy: {max_replicas: 1}", "line 2: .* needs `min_replicas`"),
        (POLICY + "max_replicas: 1", "line 4: .* below the minimum, which is 2"),
        (POLICY + "max_replicas: 3", "line 4: .* Add `target_qps_per_replica`"),
        (POLICY + "target_qps_per_replica: 3", "line 4: .* Add `max_replicas`"),
        (POLICY + "max_replicas: 3\n    target_qps_per_replica: 0", "line 5: .* a number above 0"),
        (POLICY + "max_replicas: 3\n    target_qps_per_replica: {L4: 1}", "line 5: .* instance_aware_least_load"),
        (PROBE + "timeout_seconds: 3", "line 3: .* needs a `path`"),
        (PROBE + "path: /\n    post_data: hello", "line 5: .* is not JSON"),
        ("pool: {workers: 1}\nservice: {}", "line 2: service: .* not both"),
        ("pool:\n  min_workers: 3\n  max_workers: 2", "line 3: pool.max_workers: it is below the minimum"),
        ("pool:\n  max_workers: 2\n  queue_length_threshold: 0", "line 3: .* at least 1"),
    ],
)
def test_a_bad_section_gets_its_line_and_cure(text, message):
    with pytest.raises(InputError, match=f"^t.yaml, {message}"):
        read_text(text, "t.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: x", "has no `service` section"),
        ("service: {}", "line 1: service: it is not clear at which port"),
        ("service: {}\nresources: {ports: 80-81}", "not clear at which port"),
        ("service: {}\nresources: {any_of: [{ports: 80}, {ports: 90}]}", "not clear at which port"),
        ("service: {}\nresources: {ports: 80, any_of: [{use_spot: true}, {cpus: 2}]}", "line 2: .* all spot"),
        (POLICY + "dynamic_ondemand_fallback: true", "line 4: .* Add `use_spot: true`"),
        (PROBE + "path: $UNSET", "line 3: .* must start with `/`"),
        (PROBE + 'path: /\n    headers: {A: "1\\nB: 2"}', "line 5: .* line breaks"),
    ],
)
def test_what_can_be_launched_but_not_served(text, message):
    task = settled(text)
    with pytest.raises(InputError, match=message):
        service_port(task)


def test_the_port_is_the_services_or_the_only_open_one():
    assert service_port(settled("service: {ports: 90}\nresources: {ports: [80, 90]}")) == 90
    assert service_port(settled(POLICY + "spot_placer: dynamic_fallback\nresources: {ports: 80}", use_spot=True)) == 80


def test_variables_and_secrets_fill_the_probe_and_secrets_are_shown_nowhere():
    text = PROBE + "path: /$MODEL\n    post_data: {model: $MODEL, key: $KEY}\n    headers: {Key: Bearer $KEY}\n"
    text += "envs: {MODEL: old}\nsecrets: {KEY: hunter2}"
    task = settled(text, envs={"MODEL": 'a"\\b'})
    assert json.loads(task.service.probe.post_data) == {"model": 'a"\\b', "key": "hunter2"}
    assert (task.service.probe.path, task.service.probe.headers) == ('/a"\\b', {"Key": "Bearer hunter2"})
    assert "hunter2" not in repr([task, task.service, describe(read_text(text, "t.yaml").tasks[0])])


def test_a_probe_cannot_expand_without_bound():
    with pytest.raises(InputError, match=r"line 1: service: .* over 1 MiB"):
        settled(PROBE + "path: /" + "$A" * 2000, envs={"A": "x" * 1000})


def test_launch_is_pointed_to_serve_up():
    (hint,) = read_text("run: x\nservice: {replicas: 2}", "t.yaml").unsupported
    assert hint.is_hint
    assert hint.message.startswith("t.yaml, line 2: service is ignored. One replica runs.")
    assert "serve_up" in hint.message


def test_a_pool_without_a_maximum_keeps_its_size_and_is_told():
    file = read_text("pool: {min_workers: 2}", "t.yaml")
    assert (file.tasks[0].pool, file.tasks[0].pool_workers) == (Scaling(2, 2), 2)
    assert [(key.path, key.is_hint) for key in file.unsupported] == [("pool.min_workers", True)]


def test_any_section_is_read_or_refused_and_what_is_read_can_be_stored():
    read = 0
    for seed in range(600):
        dice = random.Random(seed)
        data = damaged(service_task(dice), dice)
        try:
            task = apply(read_mapping(data, "t").tasks[0], Overrides(), {})
        except InputError as error:
            assert str(error).startswith("t: "), seed
            continue
        read += 1
        scaling = task.pool or (task.service or Service()).scaling
        assert 0 <= scaling.minimum <= scaling.maximum, seed
        if task.service:
            assert Service.from_json(json.loads(json.dumps(asdict(task.service)))) == task.service, seed
    assert 50 < read < 500
