"""Which endpoints are reached without the environment's proxy."""

import socket
from ipaddress import ip_address
from urllib.parse import urlsplit
from urllib.request import getproxies

_LOCAL_SUFFIXES = (".localhost", ".localdomain", ".local", ".internal", ".lan", ".home.arpa")


def environment_proxies() -> list[str]:
    return [proxy for scheme, proxy in getproxies().items() if scheme in ("http", "https", "all")]


def is_local(address: str) -> bool:
    """Whether it is on this machine or a private network, which is chosen so that the data stays there."""
    parts = urlsplit(address)
    host = (parts.hostname or "").rstrip(".")
    try:
        return _is_private(host)
    except ValueError:
        if "." not in host or host.endswith(_LOCAL_SUFFIXES):
            return True
    if (
        parts.scheme == "https"
    ):  # a proxy cannot read it, and filtered networks give public names false addresses
        return False
    try:
        return any(_is_private(str(found[4][0])) for found in socket.getaddrinfo(host, None))
    except (OSError, ValueError):
        return False


def _is_private(host: str) -> bool:
    address = ip_address(host)
    return not (getattr(address, "ipv4_mapped", None) or address).is_global
