"""Opens a task's ports on the head, through a load balancer or an ingress, and finds their addresses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...cluster.model import Machine
from ...errors import WaitTimeoutError
from ...waiting import Say, wait_for
from .api import INGRESS, ROLE, SERVICE, Api, Kind, Object
from .manifests import Manifests, ingress_prefix
from .objects import cluster_of, ensure

ADDRESS_TIMEOUT = 120.0


def numbers(ports: Iterable[str]) -> list[int]:
    bounds = [port.split("-") for port in ports]
    return sorted({number for ends in bounds for number in range(int(ends[0]), int(ends[-1]) + 1)})


def open_ports(api: Api, manifests: Manifests, exactly: bool = False, check_mode: bool = False) -> bool:
    """Ports stay open in the way that they were first opened."""
    namespace, key, mode = manifests.namespace, manifests.spec.key, manifests.settings.ports
    wanted = numbers(manifests.spec.resources.ports)
    if not wanted:
        return exactly and _close_all(api, namespace, key, check_mode)
    service = _own(api, SERVICE, namespace, key)
    if mode == "podip" and not service:
        return False
    held = {entry["port"]: entry for entry in service["spec"]["ports"]} if service else {}
    balanced = service["spec"]["type"] == "LoadBalancer" if service else mode == "loadbalancer"
    ports = wanted if exactly else sorted({*wanted, *held})
    manifests.owner = _own(api, ROLE, namespace, key) if manifests.has_identity else None
    manifest = manifests.service(ports, balanced)
    # With the node ports that they were given, so that the balancer drops no connection.
    manifest["spec"]["ports"] = [held.get(entry["port"], entry) for entry in manifest["spec"]["ports"]]
    changed = ensure(api, SERVICE, namespace, manifest, check_mode)[1]
    return changed if balanced else ensure(api, INGRESS, namespace, manifests.ingress(ports), check_mode)[1] or changed


def _close_all(api: Api, namespace: str, key: str, check_mode: bool) -> bool:
    found = [(kind, item) for kind in (INGRESS, SERVICE) if (item := _own(api, kind, namespace, key))]
    for kind, item in () if check_mode else found:
        api.delete(kind, namespace, key, item["metadata"]["uid"])
    return bool(found)


def endpoints(api: Api, head: Machine, ports: Sequence[str], say: Say) -> dict[str, str]:
    namespace, key = head.details["namespace"], head.key
    service = _own(api, SERVICE, namespace, key) if ports else None
    if not service:
        return {str(port): _join(head.hosts[0].internal_ip or "", port) for port in numbers(ports)}
    kind = SERVICE if service["spec"]["type"] == "LoadBalancer" else INGRESS
    what = f"an address for the {kind.name} {namespace}/{key}"
    try:
        address = wait_for(lambda: _address(_own(api, kind, namespace, key)), what, ADDRESS_TIMEOUT, say, 2.0)
    except WaitTimeoutError as error:
        say(f"{error} If the cluster has nothing that assigns one, set config.kubernetes.ports to podip.")
        return {}
    if kind == SERVICE:
        return {str(port): _join(address, port) for port in numbers(ports)}
    return {str(port): _join(address, 80) + ingress_prefix(namespace, key, port) for port in numbers(ports)}


def _own(api: Api, kind: Kind, namespace: str, key: str) -> Object | None:
    found = api.get(kind, namespace, key)
    return found if found and cluster_of(found) == key else None


def _address(item: Object | None) -> str | None:
    entries = (((item or {}).get("status") or {}).get("loadBalancer") or {}).get("ingress") or [{}]
    return entries[0].get("ip") or entries[0].get("hostname")


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
