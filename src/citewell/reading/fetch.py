"""Polite fetching: robots.txt, the site's rate limit and Retry-After."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

from citewell.domains import DomainFilter
from citewell.reading import robots
from citewell.reading.client import GET, GuardedClient, RequestParts, Response
from citewell.reading.failures import Limits, NotRead, bad_status, time_limit
from citewell.reading.rate_limit import LONGEST_WAIT, RateLimiter
from citewell.reading.redirects import Hop, Redirect
from citewell.records import Download

_PAUSE_AFTER_429 = 1
_FORWARDING_PAGE_BYTES = 2048
_FORWARDING_SECONDS = 10


class Fetcher:
    """Makes single requests for URLs that `admit` returned. `follow` chains them."""

    def __init__(self, client: GuardedClient, limiter: RateLimiter, limits: Limits) -> None:
        self._client = client
        self._limiter = limiter
        self.limits = limits
        self.robots = robots.Robots(self._request_robots)

    async def download(self, hop: Hop, domains: DomainFilter) -> Download | Redirect:
        url = hop.url
        response = await self.request(hop, domains)
        # The rate limiter holds the second try back for as long as the site asked.
        if (wait := retry_after(response.status, response.headers)) is not None and wait <= LONGEST_WAIT:
            response = await self.request(hop, domains)
        if redirect := Redirect.sent_in(response) or _meta_refresh(response):
            return redirect
        if response.headers.get("cf-mitigated") == "challenge":
            raise NotRead("challenge", "The site asks visitors to prove that they are human.")
        if not 200 <= response.status < 300:
            raise bad_status(response.status)
        return Download(url=url, final_url=url, content_type=response.content_type, body=response.body)

    async def request(
        self, hop: Hop, domains: DomainFilter, parts: RequestParts = GET, *, rate_limited: bool = True
    ) -> Response:
        url = hop.url
        rules = await self.robots.rules_for(url, domains)
        if not rules.allows(url):
            raise NotRead("robots_disallowed", "The site's robots.txt does not allow this page.")
        if rate_limited:
            await self._limiter.acquire(url, rules.crawl_delay)
        async with time_limit(self.limits.request_seconds, "The download"):
            response = await self._client.send(url, self.limits.body_bytes, hop.with_cookie(parts))
        return await self._pause_if_asked(response)

    async def _request_robots(self, hop: Hop) -> Response:
        await self._limiter.acquire(hop.url)
        async with time_limit(self.limits.robots_seconds, "The site's robots.txt"):
            response = await self._client.send(hop.url, robots.MAX_BYTES, hop.with_cookie(), cut=True)
        return await self._pause_if_asked(response)

    async def _pause_if_asked(self, response: Response) -> Response:
        if (wait := retry_after(response.status, response.headers)) is not None:
            await self._limiter.pause(response.url, wait)
        elif response.status == 429:
            await self._limiter.pause(response.url, _PAUSE_AFTER_429)
        return response


def retry_after(status: int, headers: Mapping[str, str]) -> float | None:
    if status not in (429, 503):
        return None
    value = headers.get("retry-after", "")
    if value.isdecimal():
        return float(value)
    with suppress(ValueError, OverflowError):
        if moment := parsedate_tz(value):
            return max(mktime_tz(moment) - time.time(), 0)
    return None


def _meta_refresh(response: Response) -> Redirect | None:
    """Static hosts, which cannot send a redirect, leave a tiny page that forwards."""
    if len(response.body) > _FORWARDING_PAGE_BYTES or "html" not in response.content_type:
        return None
    from w3lib.html import get_meta_refresh

    with suppress(ValueError):
        delay, location = get_meta_refresh(response.body.decode(errors="replace"), response.url)
        if location and (delay or 0) <= _FORWARDING_SECONDS and location != response.url:
            return Redirect.to(location, response)
    return None
