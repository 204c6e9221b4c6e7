"""SkyPilot itself says what a `service` or a `pool` means, and which of them are wrong."""

import json
import random
import subprocess
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.overrides import Overrides, apply
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.reader import read_file, read_mapping
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.service import service_port

from tests.integration.task.test_against_skypilot import keys_without_a_class
from tests.prepare import skypilot
from tests.support.needs import need
from tests.support.paths import SHARED
from tests.unit.task.services import service_task

FOLDER = SHARED / "data" / "tasks"
GENERATED = [service_task(random.Random(seed)) for seed in range(200)]


def public_tasks():
    """By file. Left out is what SkyPilot would look for on this machine or in a cloud."""
    found = {}
    for name in json.loads((FOLDER / "expected.json").read_text()) if FOLDER.exists() else ():
        for task in yaml.load_all((FOLDER / name).read_text(), yaml.CSafeLoader):
            if task and (task.get("service") or task.get("pool")):
                kept = {key: task[key] for key in ("service", "pool", "run") if key in task}
                for key in ("envs", "secrets"):
                    kept[key] = {one: "given" if to is None else to for one, to in (task.get(key) or {}).items()}
                found[name] = {**kept, "resources": ports_and_spot(task.get("resources") or {})}
    return found


def ports_and_spot(resources):
    lists = {key: [*map(ports_and_spot, resources[key])] for key in ("any_of", "ordered") if key in resources}
    return {key: resources[key] for key in ("ports", "use_spot") if key in resources} | lists


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    need(skypilot.PYTHON.exists(), "SkyPilot: python -m tests.prepare skypilot")
    home, public = tmp_path_factory.mktemp("oracle"), public_tasks()
    subprocess.run(
        [skypilot.PYTHON, Path(__file__).with_name("service_oracle.py"), home / "answer.json"],
        input=json.dumps([*GENERATED, *public.values()]).encode(),
        env={"HOME": str(home), "PATH": "/usr/bin:/bin", "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"},
        cwd=home,
        check=True,
    )
    answer = json.loads((home / "answer.json").read_text())
    return {**answer, "public": dict(zip(public, answer["readings"][len(GENERATED) :], strict=True))}


def reading(task):
    missing = {name: "given" for name, value in (*task.envs.items(), *task.secrets.items()) if value is None}
    task = apply(task, Overrides(envs=missing), {})
    if task.pool:
        return asdict(task.pool)
    found = asdict(task.service)
    found["probe"]["post_data"] = json.loads(task.service.probe.post_data or "null")
    try:
        return {**found, "port": service_port(task)}
    except InputError:
        return {**found, "port": None}


def test_every_key_of_the_schema_has_a_class(oracle):
    assert oracle["schema"]["properties"]
    assert list(keys_without_a_class("service", oracle["schema"])) == []


def test_every_public_service_and_pool_reads_alike(oracle):
    need(FOLDER.exists(), "the public task files")
    assert len(oracle["public"]) > 40
    for name, theirs in oracle["public"].items():
        (task,) = read_file(FOLDER / name).tasks
        assert reading(task) == theirs, name


def test_generated_ones_are_read_or_refused_alike(oracle):
    readings = oracle["readings"][: len(GENERATED)]
    assert len(GENERATED) / 5 < readings.count(None) < len(GENERATED) * 3 / 5
    for data, theirs in zip(GENERATED, readings, strict=True):
        try:
            ours = reading(read_mapping(data, "generated").tasks[0])
        except InputError:
            ours = None
        assert ours == theirs, data
