"""Which clusters the inventory plugin lists, and in which groups. test_jobs.py and test_inclusion.py reach them."""

import re

import yaml

from tests.fakes.aws.cloud import FakeAws
from tests.integration.awx.commands import command, listed
from tests.support.ansible import Controller


def instances(name, owner, state="present", nodes=1, **resources):
    task = {"num_nodes": nodes, "resources": {"infra": "aws/us-east-1", "instance_type": "m5.large", **resources}}
    return {"skylaunch.cluster.sky_instances": {"cluster": name, "owner": owner, "task": task, "state": state}}


def test_running_nodes_are_grouped_and_filtered_and_a_silent_provider_is_reported(tmp_path):
    def source(**options):
        text = yaml.safe_dump({"plugin": "skylaunch.cluster.sky", "log_in": False, **options})
        (tmp_path / "sky.yml").write_text(text)
        return "sky.yml"

    with FakeAws() as aws:
        controller = Controller(tmp_path, aws.environment, {"sky_catalog_dir": tmp_path})
        tasks = [
            instances("Exp.A", "ada", nodes=2, instance_type="g4dn.xlarge", accelerators="T4"),
            instances("eval", "bob"),
            instances("asleep", "bob"),
            instances("asleep", "bob", "stopped"),
        ]
        controller.run([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
        aws.calls.clear()

        groups, hosts = listed(controller, source())
        assert {name: len(members) for name, members in groups.items()} == {
            "sky_nodes": 3, "sky_head": 2, "sky_workers": 1, "sky_provider_aws": 3, "sky_accelerator_T4": 2,
            "sky_cluster_Exp_A": 2, "sky_cluster_eval": 1, "sky_owner_ada": 2, "sky_owner_bob": 1,
        }  # fmt: skip
        running = {instance.id: instance.public_ip for instance in aws.instances() if instance.state == "running"}
        assert {host["sky_node"]["id"]: host["ansible_host"] for host in hosts.values()} == running
        assert listed(controller, source(owners=["bob"]))[0]["sky_nodes"] == groups["sky_cluster_eval"]
        assert listed(controller, source(clusters=["Exp.A"]))[0]["sky_nodes"] == groups["sky_owner_ada"]
        assert not aws.writes()

        aws.deny("*")
        assert "not shown" in command(controller, "ansible-inventory", "-i", source(), "--graph").stderr
    misspelt = command(controller, "ansible-inventory", "-i", source(provider=["aws"]), "--graph")
    assert "Did you mean 'providers'?" in " ".join(misspelt.stderr.split())


def test_the_cache_answers_the_same_question_and_keeps_no_partial_answer(tmp_path):
    def clusters(*flags, env=None, **options):
        cache = {"cache": True, "cache_plugin": "ansible.builtin.jsonfile", "cache_connection": str(tmp_path / "kept")}
        source = {"plugin": "skylaunch.cluster.sky", "log_in": False, **cache, **options}
        (tmp_path / "sky.yml").write_text(yaml.safe_dump(source))
        aws.calls.clear()
        graph = command(controller, "ansible-inventory", "-i", "sky.yml", "--graph", *flags, env=env).stdout
        return sorted(re.findall(r"@(?:sky_cluster|made)_(\w+)", graph)), bool(aws.calls)

    def play(*tasks):
        controller.run([{"hosts": "localhost", "gather_facts": False, "tasks": list(tasks)}])

    with FakeAws() as aws:
        controller = Controller(tmp_path, aws.environment, {"sky_catalog_dir": tmp_path})
        play(instances("one", "ada"))
        assert clusters() == (["one"], True)
        play(instances("two", "bob"))
        assert clusters(groups={"made_afresh": "true"}) == (["afresh", "one"], False)
        assert clusters("--flush-cache") == (["one", "two"], True)
        assert clusters(owners=["bob"]) == (["two"], True)
        (kept,) = (tmp_path / "kept").iterdir()
        assert aws.environment["AWS_SECRET_ACCESS_KEY"] not in kept.read_text()

        aws.deny("*")
        for _ in range(2):
            assert clusters(owners=["bob"], env={"AWS_SESSION_TOKEN": "of-another-role"}) == ([], True)
