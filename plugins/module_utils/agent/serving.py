"""What the `serve_*` playbooks ask of a jobs controller. Needs the node's runtime."""

from __future__ import annotations

import os
import zlib
from dataclasses import asdict, replace
from typing import Any

from ..errors import InputError, SkyError
from ..managed import service, submission
from ..managed.serve_files import BALANCER, CONTROLLER, ServiceFiles, claimed_ports, free_port
from ..managed.serve_model import ServiceOrder, describe
from ..managed.store import Store
from ..node import holds
from ..node.layout import Layout
from ..node.profile import Profile
from ..node.stages import write_private
from ..serving.balancer import Balancer, find_haproxy
from ..serving.haproxy import Haproxy
from .managed import open_store, settle_in, start_of_tail
from .reply import Reply

_ENDPOINT_PORTS = range(30001, 32001)
_CHUNK = 256 * 1024


def services(layout: Layout, reply: Reply) -> list[dict[str, Any]]:
    """`shown` is for the user. `reusable` are the versions whose submissions a new one may share."""
    store = open_store(layout)
    return [
        {
            "shown": describe(order, state),
            "order": order.to_json(),
            "reusable": [asdict(each) for each in (order.latest, order.version(state.settled)) if each],
            "is_applied": state.applied == order.latest.number,
            # What is stored may be from before a reboot.
            "is_rolled_out": state.is_rolled_out
            and bool(Haproxy(ServiceFiles(store.folder, order.name).balancer).info()),
            **{key: getattr(state, key) for key in ("is_spent", "balancer_trouble")},
        }
        for order, state in store.services()
    ]


def lack_of_balancer(layout: Layout, reply: Reply) -> str | None:
    try:
        find_haproxy()
    except SkyError as error:
        return str(error)
    return None


def claim_port(layout: Layout, reply: Reply, name: str) -> int:
    """The endpoint's, for as long as the service exists."""
    folder = service.folder(layout)
    files = ServiceFiles(folder, name)
    with service.gate(layout):
        if (port := files.port) is None:
            # The user's own machine may have other controllers, which know nothing of this one's claims.
            start = zlib.crc32(os.fsencode(files.folder)) % 1000 if Profile.load(layout).own_machine else 0
            claimed = claimed_ports(folder)
            if (port := free_port(each for each in _ENDPOINT_PORTS[start:] if each not in claimed)) is None:
                raise SkyError("The jobs controller has no free port for the endpoint.")
            files.claim_port(port)
    return port


def ports_without(layout: Layout, reply: Reply, name: str) -> list[int]:
    folder = service.folder(layout)
    return [port for port in claimed_ports(folder) if port != ServiceFiles(folder, name).port]


def order_service(
    layout: Layout,
    reply: Reply,
    order: dict[str, Any],
    tls_pem: str | None,
    site: dict[str, Any],
    credentials: dict[str, Any],
    hold: str,
) -> int:
    """`order` has one version, which gets the next number. Returns that."""
    store, wanted = Store(service.folder(layout)), ServiceOrder.from_json(order)
    files = ServiceFiles(store.folder, wanted.name)
    with service.gate(layout):
        holds.place(layout, hold, 60)
        standing = next((each for each in store.service_orders() if each.name == wanted.name), None)
        if standing and standing.request_id == wanted.request_id:
            service.ensure_running(layout)
            return standing.latest.number
        if (standing and standing.is_ending) or not _is_kept(store, wanted.latest.folder):
            if not standing or all(each.folder != wanted.latest.folder for each in standing.versions):
                submission.retire(store.submission(wanted.latest.folder))
            raise InputError(f"The service {wanted.name!r} was changed or taken down meanwhile. Run serve_up again.")
        settle_in(layout, site, credentials)
        files.drop_certificates(but=standing.tls_digest if standing else None)
        if tls_pem and wanted.tls_digest:
            write_private(files.certificate(wanted.tls_digest), tls_pem)
        earlier = [each for each in standing.versions if _is_kept(store, each.folder)] if standing else []
        version = replace(wanted.latest, number=standing.latest.number + 1 if standing else 1)
        store.order_service(replace(wanted, versions=[*earlier, version]))
        service.ensure_running(layout)
    return version.number


def _is_kept(store: Store, folder: str) -> bool:
    return (store.submission(folder) / submission.SECRETS).exists()


def end_service(layout: Layout, reply: Reply, name: str) -> None:
    store = open_store(layout)
    with service.gate(layout):
        for order in store.service_orders():
            if order.name == name:
                store.order_service(replace(order, is_ending=True))


def logged_replicas(layout: Layout, reply: Reply, name: str) -> list[int]:
    return ServiceFiles(service.folder(layout), name).logged_replicas()


def read_log(layout: Layout, reply: Reply, name: str, part: int | str, offset: int | None, tail: int) -> dict[str, Any]:
    """Whole lines from `offset` on, up to a limit. Without one, from `tail` lines before the end; -1 is the end."""
    files = ServiceFiles(service.folder(layout), name)
    path = Balancer(files.balancer).log if part == BALANCER else files.log(part if part == CONTROLLER else int(part))
    try:
        with path.open("rb", buffering=0) as log:
            size = os.fstat(log.fileno()).st_size
            if offset is None:
                offset = size if tail < 0 else start_of_tail(log.fileno(), size, tail)
            offset = offset if offset <= size else 0  # it has begun anew
            data = os.pread(log.fileno(), _CHUNK, offset)
    except FileNotFoundError:
        return {"text": "", "offset": 0}
    whole = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    data = data[:whole] if whole or len(data) < _CHUNK else data
    return {"text": data.decode(errors="replace"), "offset": offset + len(data)}
