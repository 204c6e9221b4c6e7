"""What the command and the playbooks share: `config.yaml`, `NAME=VALUE`, and the variables for resources."""

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place
from hypothesis import given
from hypothesis import strategies as st

ENVIRON = {"SKYLAUNCH_HOME": "/nonexistent", "MINE": "from the shell"}


def envs(value):
    return Request({"envs": value}, ENVIRON).task.envs


@pytest.mark.parametrize(
    ("value", "read"),
    [
        ("A=1", {"A": "1"}),
        ("MINE", {"MINE": "from the shell"}),
        ("MINE,A=1,2, B=x y C=\nMINE", {"MINE": "from the shell", "A": "1,2", "B": "x y", "C": ""}),
        (["A=1,B=2", "MINE", "C=a: b"], {"A": "1,B=2", "MINE": "from the shell", "C": "a: b"}),
        ("A: b=c\nD: 1", {"A": "b=c", "D": "1"}),
        ("{A: 3.10}", {"A": "3.10"}),
    ],
)
def test_sky_envs(value, read):
    assert envs(value) == read


@given(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])))
def test_a_value_in_a_list_is_never_changed(value):
    assert envs([f"A={value}"]) == {"A": value}


def test_the_variables_for_resources_replace_the_tasks():
    task = {"resources": {"disk_size": 50, "ports": 22, "cpus": 2, "image_id": "ami-1", "infra": "aws/us-east-1"}}
    given = {"disk_size": "1TB", "ports": "80,81,90-91", "image_id": "docker:ubuntu", "instance_type": "m5.large"}
    [read] = Request({"task": task, **given, "disk_tier": "best"}, ENVIRON).task.resources
    assert (read.disk_size, read.ports, read.docker_image) == (1024, ("80-81", "90-91"), "ubuntu")
    assert (read.instance_type, read.disk_tier, read.cpus.value, read.region) == ("m5.large", "best", 2, "us-east-1")
    assert not read.images
    assert Request({"disk_size": 10}, ENVIRON, resources={"disk_size": "20"}).task.resources[0].disk_size == 20


def test_config_yaml_yields_to_the_launch_the_task_and_the_variable(home):
    def settings(**given):
        env = Environment.of(Request({"cluster": "dev", **given}, {"SKYLAUNCH_HOME": str(home)}))
        return env, dict(env.context("gcp").settings)

    (home / "config.yaml").write_text("gcp: {project_id: standing, vpc_name: net}\ndocker: {run_options: [--ipc=host]}")
    env, found = settings()
    assert found == {"project_id": "standing", "vpc_name": "net"}
    assert Request({}, env.environ).task.config["docker"] == {"run_options": ["--ipc=host"]}
    env.cache.remember(Place("gcp"), {"project_id": "at-launch"})
    task = {"config": {"gcp": {"project_id": "task"}}}
    assert settings()[1]["project_id"] == settings(task={"run": "true"})[1]["project_id"] == "at-launch"
    assert settings(task=task)[1] == {"project_id": "task", "vpc_name": "net"}
    assert settings(task=task, config={"gcp": {"project_id": "given"}})[1]["project_id"] == "given"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("gcp: {projekt_id: a}", "Did you mean 'project_id'"),
        ("gpc: {}", "Did you mean 'gcp'"),
        ("gcp: [", "not valid YAML"),
        ("- a", "mapping"),
        ("active_workspace: a", "not supported"),
    ],
)
def test_a_fault_in_config_yaml_names_that_file(home, text, said):
    (home / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=said) as refusal:
        Environment.of(Request({"task": {"run": "true"}}, {"SKYLAUNCH_HOME": str(home)}))
    assert str(refusal.value).startswith(str(home / "config.yaml"))
