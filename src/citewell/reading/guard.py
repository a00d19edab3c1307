"""Which URLs and addresses the reader may open."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from citewell.domains import DomainFilter, DomainRule
from citewell.reading.failures import NotRead
from citewell.urls import host_of, parse_web_url

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Awaitable[Sequence[str]]]

MAX_URL_LENGTH = 8000
_DELEGATED_SECONDS = 1
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Not public, though some Python versions say so: protocol assignments, 6to4 and Azure's host services.
_SPECIAL = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"), IPv6Network("2002::/16"))
_INTERNAL_SUFFIXES = (".localhost", ".local", ".internal", ".home.arpa")
# In the loop's own small pool, a few dead name servers would hold up all parsing.
_LOOKUPS = ThreadPoolExecutor(32, "citewell-dns")


def admit(url: str, domains: DomainFilter) -> str:
    """The canonical URL, without credentials or fragment. Raises NotRead if it is invalid or filtered out."""
    parsed = parse_web_url(url) if len(url) <= MAX_URL_LENGTH else None
    if parsed is None:
        raise NotRead("invalid_url", f"Give an http:// or https:// URL of up to {MAX_URL_LENGTH} characters.")
    plain = f"{parsed.origin}{parsed.pathname}{parsed.search}"
    if not domains.permits(plain):
        raise NotRead("blocked_domain", f"The domain filter rules out this page of {host_of(plain)}.")
    return plain


def whole_hosts(domains: DomainFilter) -> DomainFilter:
    """The filter for a page's robots.txt and scripts, which lie outside the paths that an allowlist names."""
    allowlists = tuple(tuple(DomainRule(rule.host) for rule in rules) for rules in domains.allowlists)
    return DomainFilter(allowlists, domains.denied)


async def system_resolver(host: str) -> list[str]:
    loop = asyncio.get_running_loop()
    found = await loop.run_in_executor(_LOOKUPS, socket.getaddrinfo, host, None, 0, socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


class Guard:
    def __init__(self, allowed: Sequence[IPv4Network | IPv6Network], resolver: Resolver) -> None:
        self._allowed = allowed
        self._resolver = resolver

    def permits(self, address: Address) -> bool:
        if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
            address = IPv4Address(address.packed[-4:])
        if any(address in network for network in self._allowed):
            return True
        if address.is_multicast or any(address in network for network in _SPECIAL):
            return False
        return address.is_global and (address.version == 4 or address in _GLOBAL_UNICAST)

    async def addresses(self, host: str) -> list[Address]:
        """Where to connect for a host, IPv4 first. One address that is not permitted rules the host out."""
        try:
            found = [ip_address(host.strip("[]"))]
        except ValueError:
            found = await self._resolve(host)
        if not all(map(self.permits, found)):
            raise _not_public(host)
        return sorted(dict.fromkeys(found), key=lambda address: address.version)

    async def check_delegated(self, url: str) -> None:
        """Check a URL that a proxy or a hosted reader will open, which may know names that we do not."""
        host = host_of(url)
        try:
            async with asyncio.timeout(_DELEGATED_SECONDS):
                await self.addresses(host)
        except (NotRead, TimeoutError) as error:
            if isinstance(error, NotRead) and error.reason == "blocked_address":
                raise
            if "." not in host or host.endswith(_INTERNAL_SUFFIXES):
                raise _not_public(host) from None

    async def _resolve(self, host: str) -> list[Address]:
        try:
            return [ip_address(text) for text in await self._resolver(host)]
        except (OSError, UnicodeError):
            raise NotRead("connection_failed", f"The name {host} does not resolve.") from None


def _not_public(host: str) -> NotRead:
    return NotRead(
        "blocked_address", f"{host} is not public. CITEWELL_ALLOWED_NETWORKS can open a private range."
    )
