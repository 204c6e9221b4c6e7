"""Keeps a Python process on loopback, for systems that allow no network namespace. Children find it on PYTHONPATH."""

import errno
import ipaddress
import socket
import sys


def _is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "", "localhost")


def _is_number(host):
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def refuse_the_outside(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        address = arguments[1]
        if isinstance(address, tuple) and not _is_loopback(address[0]):
            raise OSError(errno.ENETUNREACH, "Network is unreachable")
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        if not (_is_loopback(arguments[0]) or _is_number(arguments[0])):
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
    elif event == "socket.gethostbyaddr" and not _is_loopback(arguments[0]):
        raise socket.herror(2, "Host name lookup failure")


sys.addaudithook(refuse_the_outside)
