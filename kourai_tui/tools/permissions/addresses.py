"""Decides which network addresses a model may have Kourai fetch."""

import fnmatch
import ipaddress
from collections.abc import Iterable

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_loopback(host: str | None) -> bool:
    """Whether the host is this machine. Such a host is reached directly, whatever proxy is set."""
    return host in ("localhost", "127.0.0.1", "::1")


def default_port(scheme: str) -> int:
    """Return the port of an http or https URL that names none."""
    return 443 if scheme == "https" else 80


def listed(host: str, port: int, allowed: Iterable[str]) -> bool:
    """Whether `web.allow_hosts` names this host, as a glob with or without the port."""
    names = (host.lower(), f"{host.lower()}:{port}")
    return any(fnmatch.fnmatchcase(name, glob.lower()) for glob in allowed for name in names)


def is_public(address: str) -> bool:
    """False for loopback, private, link-local and multicast addresses, however they are wrapped."""
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        if ip in _NAT64 or int(ip) >> 32 == 0:
            # Both of these forms carry an IPv4 address in their last 32 bits.
            ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
        elif ip.is_site_local:
            return False
        else:
            ip = ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast
