from concurrent.futures import ThreadPoolExecutor

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.converge import converge
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_absent
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.kubernetes import exposure

from tests.fakes.kubernetes.cluster import BALANCER_ADDRESS
from tests.fakes.kubernetes.control_plane import until
from tests.integration.kubernetes.support import spec_of


def launch(provider, *ports):
    spec = spec_of(ports=ports)
    machines = ensure_present(provider, spec).machines
    return spec, machines, provider.open_ports(spec, machines)


def test_a_load_balancer_has_the_annotations_and_its_address_is_awaited(kube, new_provider, said):
    kube.assigns_addresses.clear()
    provider = new_provider(custom_metadata={"annotations": {"example.com/scheme": "internal"}})
    spec, machines, changed = launch(provider, "8000", "9000-9001")
    service = kube.get("services", spec.key)
    assert changed
    assert service["spec"]["type"] == "LoadBalancer"
    assert service["metadata"]["annotations"] == {
        "example.com/scheme": "internal",
        "service.beta.kubernetes.io/coreweave-load-balancer-type": "public",
    }
    selector = service["spec"]["selector"].items()
    assert [pod["metadata"]["name"] for pod in kube.pods() if selector <= pod["metadata"]["labels"].items()] == [
        machines[0].id
    ]
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(provider.endpoints, machines, spec.resources.ports)
        until(lambda: any("Waiting for an address" in line for line in said), "the notice")
        kube.assigns_addresses.set()
    assert asking.result() == {port: f"{BALANCER_ADDRESS}:{port}" for port in ("8000", "9000", "9001")}

    assert not launch(provider, "8000")[2]
    assert launch(new_provider(ports="ingress"), "7000")[2]
    grown = kube.get("services", spec.key)["spec"]
    assert (grown["type"], grown["ports"][0]["port"], grown["ports"][1:]) == (
        "LoadBalancer",
        7000,
        service["spec"]["ports"],
    )
    ensure_absent(new_provider(), spec.key)
    assert not kube.left()


def test_an_ingress_serves_each_port_under_a_path(kube, new_provider):
    provider = new_provider(ports="Ingress")
    spec, machines, _changed = launch(provider, "8000")
    prefix = f"/skylaunch/ml/{spec.key}/8000"
    assert new_provider().endpoints(machines, ["8000"]) == {"8000": f"{BALANCER_ADDRESS}:80{prefix}"}
    [path] = kube.get("ingresses", spec.key)["spec"]["rules"][0]["http"]["paths"]
    assert path["path"].startswith(prefix)
    assert path["backend"] == {"service": {"name": spec.key, "port": {"number": 8000}}}
    assert not launch(provider, "8000")[2]
    ensure_absent(new_provider(), spec.key)
    assert not kube.left()


def test_podip_gives_the_heads_address_and_makes_nothing(kube, new_provider):
    provider = new_provider(ports="podip")
    spec, machines, changed = launch(provider, "8000")
    assert not changed
    assert not kube.get("services", spec.key)
    assert provider.endpoints(machines, ["8000"]) == {"8000": f"{kube.pods()[0]['status']['podIP']}:8000"}


def test_an_address_that_never_comes_is_said_with_the_cure(kube, new_provider, said, monkeypatch):
    monkeypatch.setattr(exposure, "ADDRESS_TIMEOUT", 0.1)
    kube.assigns_addresses.clear()
    provider = new_provider()
    assert provider.endpoints(launch(provider, "8000")[1], ["8000"]) == {}
    assert "podip" in said[-1]


def test_fault_40_exact_ports_close_the_others_and_labels_follow_the_task(kube, new_provider):
    provider = new_provider(ports="ingress")
    key = launch(provider, "8000", "9000")[0].key

    def change(**resources):
        return converge(provider, spec_of(**resources), provider.machines(key), has_task=True, exact_ports=True)

    assert change(ports=("9000",), labels={"team": "vision", "run": "1"})
    assert [entry["port"] for entry in kube.get("services", key)["spec"]["ports"]] == [9000]
    assert len(kube.get("ingresses", key)["spec"]["rules"][0]["http"]["paths"]) == 1
    assert change(labels={"team": "speech"})
    assert not change(labels={"team": "speech"})
    assert not [item for item in provider.leftovers(key) if item.kind in ("Service", "Ingress")]
    labels = kube.pods()[0]["metadata"]["labels"]
    assert (labels["team"], "run" in labels) == ("speech", False)
