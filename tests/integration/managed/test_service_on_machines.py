"""Services, managed jobs and pools on test machines: the user's own hosts, the AWS fake and Kubernetes."""

import json

import pytest

from tests.fakes.aws.cloud import FakeAws
from tests.fakes.aws.ec2 import Ec2, Refusal
from tests.fakes.kubernetes.cluster import KubeCluster, need_kubernetes
from tests.integration.managed.load import SERVER, Load, ask
from tests.support.ansible import Controller
from tests.support.clouds import write_prices
from tests.support.runtime_image import boot_with_runtime
from tests.support.watching import eventually, files_holding, kill, processes_of

pytestmark = [pytest.mark.long, pytest.mark.timeout(2400)]
TOKEN = "t0ken-of-a-service-under-test"


def service_on(infra, **resources):
    return {
        "name": "web",
        "service": {"readiness_probe": "/", "replicas": 1, "ports": 8000},
        "resources": {"infra": infra, **resources},
        "envs": {"WORD": "hello", "SERVER": SERVER},
        "run": 'python3 -c "$SERVER"',
    }


def bring_up_twice(site, task, **variables):
    first = site.run("serve_up", sky_task=task, **variables)
    print(first.output)
    service = first.result["service"]
    assert (service["status"], [each["status"] for each in service["replicas"]]) == ("READY", ["READY"])
    assert ask(service["endpoint"])[1][:2] == ["hello", "1"]
    assert "open to all" in first.output
    again = site.run("serve_up", sky_task=task, **variables)
    assert (again.changed_tasks, again.result["service"]["version"]) == ([], 1)
    return service


def take_down(site, service):
    assert site.run("serve_down", sky_service="web").changed_tasks
    with pytest.raises(ConnectionRefusedError):
        ask(service["endpoint"])


def is_claimed(host):
    return host.path("/var/tmp/skylaunch-claim").exists()


def test_own_hosts_serve_and_take_a_pool_and_its_job_from_a_controller_on_this_machine(bed, tmp_path):
    host = bed.boot("gpu1")
    site = Controller(tmp_path, {}, bed.variables, bed.inventory(tmp_path / "hosts.yml", {"gpus": [host]}))
    try:
        service = bring_up_twice(site, service_on("inventory/gpus"))
        assert service["replicas"][0]["infra"] == "inventory/gpus"
        # With no host to spare, the old replica goes first, and requests wait for the new one.
        with Load(service["endpoint"]) as load:
            site.run("serve_up", sky_task=service_on("inventory/gpus"), sky_envs={"WORD": "new"})
            eventually(lambda: "new" in dict(load.heard_from()), "an answer of the new version")
        assert load.failures == []
        # The only host is taken, so the job waits for it.
        site.run("jobs_launch", sky_infra="inventory/gpus", sky_run="echo on $(hostname)", sky_detach=True)
        take_down(site, service)
        assert "on gpu1" in site.run("jobs_logs").output
        assert not is_claimed(host)

        pool = {"pool": {"min_workers": 0, "max_workers": 1}, "resources": {"infra": "inventory/gpus"}}
        assert site.run("pool_apply", sky_task=pool, sky_pool="warm").result["pool"]["workers"] == []
        assert "in gpu1" in site.run("jobs_launch", sky_pool="warm", sky_run="echo in $(hostname)").output
        assert not site.run("pool_apply", sky_task=pool, sky_pool="warm").changed_tasks
        site.run("pool_down", sky_pool="warm")
        site.run("down", sky_cluster="jobs-controller-local")
    finally:
        kill(processes_of(site.home / "local"))
    assert not is_claimed(host) and not list(host.path("/home").glob("*/.skylaunch-node/*"))


def test_one_of_the_own_hosts_is_the_controller_with_a_key_that_it_withdraws(bed, tmp_path):
    worker = bed.boot("gpu1")
    boot_with_runtime(bed, "jobs-controller")
    front = bed.boot("front")
    inventory = bed.inventory(tmp_path / "hosts.yml", {"gpus": [worker], "front": [front]})
    site = Controller(tmp_path, {}, {**bed.variables, "sky_controller": "inventory/front"}, inventory)
    keys = worker.path(f"/home/{worker.user}/.ssh/authorized_keys")
    keys_before = keys.read_text().split()

    service = bring_up_twice(site, service_on("inventory/gpus"))
    assert service["endpoint"].startswith(f"http://{front.ip}:")
    assert keys.read_text().count("skylaunch-jobs-controller") == 1
    take_down(site, service)
    eventually(lambda: keys.read_text().split() == keys_before, "the controller's key to be withdrawn")
    site.run("down", sky_cluster="jobs-controller")
    assert not is_claimed(worker) and not is_claimed(front)


def test_on_aws_only_the_balancer_reaches_the_replica(bed, tmp_path):
    boot_with_runtime(bed, "jobs-controller")
    with FakeAws(bed) as aws:

        def open_ports():
            groups = aws.client("ec2").describe_security_groups()["SecurityGroups"]
            rules = [rule for group in groups for rule in group["IpPermissions"] if rule.get("FromPort", 0) > 22]
            return sorted((rule["FromPort"], end["CidrIp"]) for rule in rules for end in rule["IpRanges"])

        variables = {**bed.variables, "sky_catalog_dir": write_prices(tmp_path / "prices")}
        site = Controller(tmp_path, aws.environment, variables)
        service = bring_up_twice(site, service_on("aws/us-east-1", cpus=2), sky_max_hourly_cost=0.25)
        balancer, _replica = aws.instances()
        assert open_ports() == [(8000, f"{balancer.ip}/32"), (30001, "0.0.0.0/0")]
        assert service["hourly_cost"] == 0.2
        take_down(site, service)
        assert (aws.instances(), open_ports()) == ([balancer], [])
        site.run("down", sky_cluster="jobs-controller")
        assert not aws.left()


def test_on_aws_an_on_demand_replica_covers_a_preempted_one_until_spot_returns(bed, tmp_path, monkeypatch):
    run_instances = Ec2.RunInstances

    def run_all_but_spot(ec2, params):
        if "InstanceMarketOptions" in params:
            raise Refusal("InsufficientInstanceCapacity", "There is no Spot capacity available.")
        return run_instances(ec2, params)

    boot_with_runtime(bed, "jobs-controller")
    with FakeAws(bed) as aws:
        variables = {**bed.variables, "sky_catalog_dir": write_prices(tmp_path / "prices")}
        site = Controller(tmp_path, aws.environment, variables)
        task = service_on("aws/us-east-1", cpus=2, use_spot=True)
        task["service"] = {"ports": 8000, "replica_policy": {"min_replicas": 1, "dynamic_ondemand_fallback": True}}
        service = site.run("serve_up", sky_task=task).result["service"]

        def replicas():
            return aws.instances()[1:]

        eventually(lambda: [each.spot for each in replicas()] == [True], "the spot replica to be alone", 400)
        monkeypatch.setattr(Ec2, "RunInstances", run_all_but_spot)
        aws.preempt(replicas()[0].id)
        eventually(lambda: [each.spot for each in replicas()] == [False], "an on-demand replica", 400)
        stand_in = int(ask(service["endpoint"])[1][1])
        with Load(service["endpoint"]) as load:
            monkeypatch.setattr(Ec2, "RunInstances", run_instances)
            eventually(lambda: [each.spot for each in replicas()] == [True], "spot to take over again", 600)
            eventually(lambda: len(load.heard_from()) == 2, "an answer of the spot replica")
        assert (load.failures, ("hello", stand_in) in load.heard_from()) == ([], True)
        take_down(site, service)
        site.run("down", sky_cluster="jobs-controller")
        assert not aws.left()


def test_on_aws_a_stopped_controller_keeps_the_token_and_a_deleted_one_leaves_no_replica_unnamed(bed, tmp_path):
    boot_with_runtime(bed, "jobs-controller")
    with FakeAws(bed) as aws:
        variables = {**bed.variables, "sky_catalog_dir": write_prices(tmp_path / "prices")}
        site, task = Controller(tmp_path, aws.environment, variables), service_on("aws/us-east-1", cpus=2)
        first = site.run("serve_up", "-vvv", sky_task=task, sky_service_token=TOKEN)
        balancer, replica = aws.instances()
        assert TOKEN not in first.output + json.dumps(first.result) + repr(aws.calls)
        assert [files_holding(TOKEN, each.machine.path("/home")) for each in (balancer, replica)] == [[], []]

        aws.client("ec2").stop_instances(InstanceIds=[balancer.id])
        eventually(lambda: "is stopped" in site.run("serve_status").output, "the controller to be seen stopped")
        service = site.run("serve_up", sky_task=task).result["service"]
        assert (ask(service["endpoint"])[0], ask(service["endpoint"], token=TOKEN)[1][:2]) == (401, ["hello", "1"])

        aws.preempt(balancer.id)
        orphan = service["replicas"][0]["cluster"]
        assert orphan in site.run("serve_down", sky_service="web", fails=True).result["error"]
        site.run("down", sky_cluster=orphan)
        assert (aws.instances(), site.run("serve_down", sky_service="web").changed_tasks) == ([], [])


def test_on_kubernetes_the_balancer_reaches_pods_that_have_no_service_of_their_own(bed, tmp_path):
    need_kubernetes()
    boot_with_runtime(bed, "jobs-controller")
    with KubeCluster(bed, "real", collect_garbage=False) as kube:
        # Nothing routes a load balancer's address here.
        variables = {**bed.variables, "sky_config": {"kubernetes": {"ports": "podip"}}}
        site = Controller(tmp_path, kube.environment, variables)
        service = bring_up_twice(site, service_on("k8s/real"))
        assert service["replicas"][0]["infra"] == "kubernetes/real"
        addresses = sorted(pod["status"]["podIP"] for pod in kube.pods())
        ends = (service["endpoint"].removeprefix("http://"), service["replicas"][0]["address"])
        assert sorted(each.partition(":")[0] for each in ends) == addresses
        take_down(site, service)
        assert len(kube.pods()) == 1
        assert "in a pod" in site.run("jobs_launch", sky_infra="k8s", sky_run="echo in a pod").output
        site.run("down", sky_cluster="jobs-controller")
        assert not kube.left()
