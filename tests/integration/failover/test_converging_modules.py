from types import SimpleNamespace

from tests.contract.firewalls import open_to
from tests.support.clouds import both_clouds


def instances(provider, resources, **settings):
    task = {"resources": {"cpus": 2, **resources}, "config": {provider: settings}}
    return {"skylaunch.cluster.sky_instances": {"cluster": f"on-{provider}", "infra": provider, "task": task}}


def test_fault_40_sky_instances_leaves_exactly_what_it_names(tmp_path):
    tasks = []
    for provider in ("aws", "gcp"):
        narrowed = instances(provider, {"ports": [9000], "labels": {"team": "b"}}, ssh_source_ranges=["203.0.113.0/24"])
        tasks += [
            instances(provider, {"ports": [8000, 9000], "labels": {"team": "a"}}),
            {**narrowed, "check_mode": True, "register": "foreseen"},
            {**narrowed, "register": "first"},
            {**narrowed, "register": "second"},
            {"ansible.builtin.assert": {"that": ["foreseen is changed", "first is changed", "second is not changed"]}},
        ]
    with both_clouds(tmp_path) as clouds:
        clouds.controller().run([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
        fakes = SimpleNamespace(aws=clouds.aws, gcp=clouds.gcp)
        for provider in ("aws", "gcp"):
            (machine,) = getattr(clouds, provider).provider(tmp_path).machines()
            assert open_to(provider, fakes, machine.key, "192.0.2.9", [22, 8000, 9000]) == [9000]
            assert open_to(provider, fakes, machine.key, "203.0.113.5", [22]) == [22]
            assert machine.labels["team"] == "b"
