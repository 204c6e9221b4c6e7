"""HAProxy's configuration for one service. It suits HAProxy 2.4 and later.

Replicas take numbered slots that exist from the start, as 2.4 can't check the health of a server that is added later.
"""

from __future__ import annotations

import ipaddress
import math
import resource
from collections.abc import Mapping
from dataclasses import asdict
from typing import NamedTuple

from ..node.stages import digest_of
from .front import Front

BACKEND = "replicas"
NOWHERE = "nowhere"  # the server that stands in when there is no replica
# In the balancer's folder, and named relative to it: a socket's path must be short.
CONFIG, PEM, HOLD, ADMIN_SOCKET, MASTER_SOCKET = "haproxy.cfg", "tls.pem", "hold.lua", "admin.sock", "master.sock"

_FEWEST_SLOTS = 32
_MOST_CONNECTIONS = 20_000
_SPARE_FILES = 200


class Address(NamedTuple):
    ip: str
    port: int

    def __str__(self) -> str:
        return f"[{self.ip}]:{self.port}" if ":" in self.ip else f"{self.ip}:{self.port}"


def hold_script(front: Front) -> str:
    """Runs only for a request that finds no replica. HAProxy ends it when the client hangs up; 3.2.0 does not."""
    return f"""\
core.register_action("await_replica", {{"http-req"}}, function(txn)
    local deadline = core.now().sec + {math.ceil(front.hold_seconds)}
    while txn.f:be_conn_free("{BACKEND}") >= 0 and txn.f:stopping() == 0 and core.now().sec < deadline do
        core.msleep(200)
    end
end)
"""


def slots_for(replicas: int) -> int:
    """Room for a second version beside them."""
    return max(_FEWEST_SLOTS, 2 * replicas + 2)


def fingerprint(front: Front) -> str:
    """Changes with all that the runtime API is not used for, this file's text included."""
    return digest_of([asdict(front), hold_script(front), _proxies(front, can_hold=True)])


def render(front: Front, weights: Mapping[Address, int], slots: int, can_hold: bool) -> str:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    connections = _MOST_CONNECTIONS if most_files < 0 else (most_files - slots - _SPARE_FILES) // 2
    servers = [f"{address} weight {weight}" for address, weight in weights.items()]
    servers += ["127.0.0.1:1 disabled"] * (slots - len(servers))
    lines = [
        "global",
        f"  description {fingerprint(front)}",
        f"  stats socket unix@{ADMIN_SOCKET} mode 600 level admin expose-fd listeners",
        f"  maxconn {min(connections, _MOST_CONNECTIONS)}",
        "  nbthread 1",  # ample for a service; with more, a change of weight can crash an early 2.4
        "  noreuseport",  # or two services could share a port, and each other's requests
        "  log stdout format raw daemon",
        *([f"  lua-load {HOLD}"] if can_hold else []),
        *_proxies(front, can_hold),
        *(f"  server s{number} {server}" for number, server in enumerate(servers, start=1)),
    ]
    return "\n".join(lines) + "\n"


def _proxies(front: Front, can_hold: bool) -> list[str]:
    silence, hold = math.ceil(front.stream_timeout_seconds * 1000), math.ceil(front.hold_seconds * 1000)
    address = Address(str(ipaddress.ip_address(front.bind)), front.port)
    # This is -1 while a server with no `maxconn` is usable, as all are but NOWHERE, which `nbsrv` would count.
    no_replica = f"{{ be_conn_free({BACKEND}) ge 0 }}"
    come_back = f"{_reply(503, 'No replica is ready.')} hdr Retry-After 10"
    return [
        "defaults",
        "  mode http",
        "  log global",
        "  option http-no-delay",  # each chunk goes out at once
        "  option abortonclose",  # the frontend needs it too, or it stops watching the client
        "  timeout connect 5s",
        "  timeout http-request 60s",
        "  timeout http-keep-alive 10m",
        f"  timeout client {silence + hold}ms",
        f"  timeout server {silence}ms",
        f"  timeout tunnel {max(silence, 3_600_000)}ms",
        "  timeout client-fin 30s",
        "frontend endpoint",
        f"  bind {address}" + (f" ssl crt {PEM} ssl-min-ver TLSv1.2 alpn http/1.1" if front.tls_pem else ""),
        "  option dontlognull",
        '  log-format "%trg %ci %HM %HP %ST %B bytes %Ta ms replica=%si:%sp retries=%rc end=%ts"',  # no query
        *_admission(front),
        "  option forwardfor",
        f"  http-request set-header X-Forwarded-Proto {'https' if front.tls_pem else 'http'}",
        f"  default_backend {BACKEND}",
        f"backend {BACKEND}",
        "  no log",  # a replica's change of state goes to stderr as well, and would show twice
        f"  balance {'roundrobin' if front.policy == 'round_robin' else 'leastconn'}",
        "  retry-on conn-failure",  # only what no replica has seen
        f"  retries {max(5, math.ceil(front.hold_seconds))}",
        "  option redispatch 1",
        *([f"  http-request lua.await_replica if {no_replica}"] if can_hold else []),
        f"  http-request return {come_back} if {no_replica}",
        # A request that finds the last replica dead is past those rules, and with no server left it would fail.
        # So it tries port 0, where nothing can listen, once a second until there is a replica again.
        "  http-request set-dst-port int(0)",
        f"  server {NOWHERE} 127.0.0.1 backup maxconn {_MOST_CONNECTIONS}",
        f"  http-error {come_back}",
        # These checks only connect. They keep a dead replica out while the controller is away.
        "  default-server check inter 2s fastinter 500ms downinter 1s rise 1 fall 3"
        " observe layer4 error-limit 3 on-error mark-down pool-purge-delay 1s",
    ]


def _admission(front: Front) -> list[str]:
    lines = [f"  acl allowed src {ipaddress.ip_network(each, strict=False)}" for each in front.source_ranges]
    if lines:
        lines.append("  tcp-request connection reject unless allowed")
    if front.token_digest:
        digest = bytes.fromhex(front.token_digest).hex().upper()
        lines += [
            '  acl bearer req.fhdr(authorization) -i -m beg "bearer "',
            f"  acl token req.fhdr(authorization),bytes(7),sha2(256),hex -m str {digest}",
            f"  http-request return {_reply(401, 'This service needs a bearer token.')}"
            " hdr WWW-Authenticate Bearer unless bearer token",
            "  http-request del-header Authorization",  # the way to a replica is not encrypted
        ]
    return lines


def _reply(status: int, message: str) -> str:
    return f"""status {status} content-type application/json string '{{"detail": "{message}"}}'"""
