"""One request to one checked address, with a bounded reply.

This drives httpcore, httpx's engine, since only there can the guard choose the address. No cookie
is stored, no redirect is followed and nothing is decompressed behind our back.
"""

import asyncio
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpcore
import httpx
from ada_url import URL

from citewell.reading.connections import Connections
from citewell.reading.failures import NotRead, too_large
from citewell.reading.guard import Guard
from citewell.urls import host_of

ROBOT_NAME = "Citewell"
USER_AGENT = f"{ROBOT_NAME}/{version('lfx-citewell')} (self-hosted answer engine; reads pages on request)"

_HEADERS = {
    "user-agent": USER_AGENT,
    "accept": "text/html,application/xhtml+xml,application/pdf,text/*;q=0.9,*/*;q=0.5",
    "accept-encoding": "gzip",
}
_NETWORK_ERRORS = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.ProxyError, OSError, UnicodeError)


@dataclass(frozen=True)
class Response:
    url: str
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def content_type(self) -> str:
        return str(self.headers.get("content-type", ""))


@dataclass(frozen=True)
class RequestParts:
    """What to send besides the URL."""

    method: str = "GET"
    headers: Mapping[str, str] | None = None
    body: bytes | None = None


GET = RequestParts()


class GuardedClient:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._proxies = getproxies_environment()
        self.connections = Connections(guard)

    def proxy_for(self, url: str) -> str | None:
        parsed = URL(url)
        if proxy_bypass_environment(parsed.host, self._proxies):
            return None
        return self._proxies.get(parsed.protocol.rstrip(":")) or self._proxies.get("all")

    async def send(self, url: str, limit: int, parts: RequestParts = GET, *, cut: bool = False) -> Response:
        """Request a URL that `admit` returned. A body over `limit` is refused, or with `cut` shortened."""
        if proxy := self.proxy_for(url):
            await self._guard.check_delegated(url)
        parsed = URL(url)
        try:
            target = httpcore.URL(
                scheme=parsed.protocol.rstrip(":"),
                host=host_of(url) if proxy else host_of(url).strip("[]"),
                port=int(parsed.port) if parsed.port else None,
                target=parsed.pathname + parsed.search,
            )
            fields = {"host": parsed.host, **_HEADERS, **(parts.headers or {})}
            sent = httpx.Headers(fields, encoding="latin-1").raw
            async with (
                self.connections.lend(parsed.origin, proxy) as connection,
                connection.stream(parts.method, target, headers=sent, content=parts.body) as reply,
            ):
                headers = httpx.Headers(reply.headers)
                if 200 <= reply.status < 300:
                    body = await _read_body(reply.aiter_stream(), headers, limit, cut)
                    return Response(url, reply.status, headers, body)
                # Reading a short error page to its end keeps the connection for the next request.
                with suppress(NotRead, TimeoutError, *_NETWORK_ERRORS):
                    async with asyncio.timeout(0.05):
                        await _read_body(reply.aiter_stream(), headers, 2**18, cut=False)
                return Response(url, reply.status, headers, b"")
        except _NETWORK_ERRORS as error:
            peer = "the proxy" if proxy else parsed.host
            cause = str(error) or type(error).__name__
            raise NotRead("connection_failed", f"The connection to {peer} failed: {cause}") from None


async def _read_body(pieces: AsyncIterator[bytes], headers: httpx.Headers, limit: int, cut: bool) -> bytes:
    if not cut:
        _refuse_early(headers, limit)
    encoding = headers.get("content-encoding", "").lower()
    if encoding in ("br", "zstd") or "," in encoding:
        raise NotRead("unreadable", f"The site compressed it as {encoding}, though we asked for gzip.")
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS) if encoding in ("gzip", "x-gzip", "deflate") else None
    body, received = bytearray(), 0
    async for piece in pieces:
        received += len(piece)
        try:
            body += inflater.decompress(piece, limit + 1 - len(body)) if inflater else piece
        except zlib.error:
            raise NotRead("unreadable", "Its compression is broken.") from None
        if max(len(body), received) > limit:
            if cut:
                return bytes(body[:limit])
            raise too_large(limit)
    return bytes(body)


def _refuse_early(headers: httpx.Headers, limit: int) -> None:
    if (kind := headers.get("content-type", "").lower()).startswith(("audio/", "video/")):
        raise NotRead("unsupported_type", f"It is {kind}, which holds no text to read.")
    with suppress(ValueError):
        if int(headers.get("content-length", "")) > limit:
            raise too_large(limit)
