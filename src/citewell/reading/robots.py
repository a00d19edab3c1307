"""robots.txt, by RFC 9309."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ada_url import URL
from protego import Protego

from citewell.cache import SharedCache
from citewell.domains import DomainFilter
from citewell.reading.client import ROBOT_NAME, Response
from citewell.reading.failures import NotRead, bad_status
from citewell.reading.guard import whole_hosts
from citewell.reading.redirects import Hop, Redirect, follow

MAX_BYTES = 512 * 1024
_MAX_REDIRECTS = 5
_GROUP = re.compile(r"^[ \t]*user[- ]?agent[ \t:]+(\*(?![^\s#])|[a-z_-]*).*", re.IGNORECASE | re.MULTILINE)


def _exact_group(line: re.Match[str]) -> str:
    """A group is ours if its product token is our name: `Citewell/1.0` is and `Cite` is not.

    Protego matches by prefix instead.
    """
    return f"User-agent: {line[1] if line[1].lower() in ('*', ROBOT_NAME.lower()) else 'other'}"


@dataclass(frozen=True)
class Rules:
    parsed: Protego
    size: int

    @classmethod
    def parse(cls, body: bytes) -> "Rules":
        text = "\n".join(body.decode("utf-8-sig", "replace").splitlines())
        return cls(Protego.parse(_GROUP.sub(_exact_group, text)), len(body))

    def allows(self, url: str) -> bool:
        return self.parsed.can_fetch(url, ROBOT_NAME)

    @property
    def crawl_delay(self) -> float:
        return max(0, self.parsed.crawl_delay(ROBOT_NAME) or 0)


_NO_RULES = Rules.parse(b"")


class Robots:
    def __init__(self, request: Callable[[Hop], Awaitable[Response]]) -> None:
        self._request = request
        self._files: SharedCache[Rules | Redirect] = SharedCache(
            4 * 2**20, 3600, size=lambda file: 4000 + file.size
        )

    async def rules_for(self, url: str, domains: DomainFilter) -> Rules:
        """The rules of an admitted URL's origin. Raises NotRead while they cannot be had."""
        first = Hop(f"{URL(url).origin}/robots.txt")
        if isinstance(file := await self._visit(first), Rules):
            return file
        try:
            return await follow(first.url, whole_hosts(domains), self._visit, _MAX_REDIRECTS)
        except NotRead as failure:
            if failure.transient:
                raise
            # A file at the end of redirects that we may not follow counts as absent.
            return _NO_RULES

    async def _visit(self, hop: Hop) -> Rules | Redirect:
        return await self._files.get(hop, lambda: self._load(hop))

    async def _load(self, hop: Hop) -> Rules | Redirect:
        response = await self._request(hop)
        if response.status == 429:
            raise bad_status(429)
        if response.status >= 500:
            detail = f"Its robots.txt answered {response.status}, which closes the site to robots for now."
            raise NotRead("robots_disallowed", detail, transient=True)
        if not response.body:
            return Redirect.sent_in(response) or _NO_RULES
        return await asyncio.to_thread(Rules.parse, response.body)
