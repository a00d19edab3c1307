"""One page in the browser, and the requests that we answer for it."""

import asyncio
from contextlib import suppress

from ada_url import URL
from playwright.async_api import BrowserContext, Error, Route
from playwright.async_api import Page as Tab

from citewell.domains import DomainFilter
from citewell.reading.client import RequestParts, Response
from citewell.reading.failures import NotRead, too_large
from citewell.reading.fetch import Fetcher
from citewell.reading.guard import admit, whole_hosts
from citewell.reading.redirects import Hop, Redirect, follow
from citewell.records import Download
from citewell.urls import site_of

MAX_REQUESTS = 100

_PASSED_HEADERS = ("accept", "content-type")
_POLL_SECONDS = 0.25
_POLLS_OF_A_BLANK_PAGE = 8
_BLANK_CHARACTERS = 200


class Visit:
    def __init__(self, fetcher: Fetcher, download: Download, domains: DomainFilter) -> None:
        self._fetcher = fetcher
        self._domains = domains
        self._document = download
        self._refusal: NotRead | None = None
        self._requests = 0
        self._bytes = 0
        self._connections = asyncio.Semaphore(6)
        self._fetches: set[asyncio.Task[None]] = set()

    async def render(self, context: BrowserContext) -> Download:
        page = await context.new_page()
        await context.route("**/*", lambda route: self._intercept(route, page))
        try:
            await page.goto(self._document.final_url, wait_until="commit")
            await self._wait_until_stable(page)
            if self._refusal:
                raise self._refusal
            html = (await page.content()).encode(errors="replace")
        finally:
            for fetch in self._fetches:
                fetch.cancel()
        if len(html) > self._fetcher.limits.body_bytes:
            raise too_large(self._fetcher.limits.body_bytes)
        return self._document.replace(body=html, content_type="text/html; charset=utf-8")

    async def _wait_until_stable(self, page: Tab) -> None:
        """Wait until the text stops changing. A page that keeps changing is taken as it is, in good time."""
        length, still = -1, 0
        with suppress(TimeoutError):
            async with asyncio.timeout(self._fetcher.limits.render_seconds / 2):
                while still < (1 if length > _BLANK_CHARACTERS else _POLLS_OF_A_BLANK_PAGE):
                    await asyncio.sleep(_POLL_SECONDS)
                    if self._refusal or page.is_closed():
                        return
                    before, length = length, 0
                    # This fails while a script sends the browser to another page.
                    with suppress(Error, TypeError, ValueError):
                        length = int(await page.evaluate("document.body.innerText.length"))
                    still = still + 1 if length == before and not self._fetches else 0

    def _intercept(self, route: Route, page: Tab) -> None:
        fetch = asyncio.create_task(self._answer(route, page))
        self._fetches.add(fetch)
        fetch.add_done_callback(self._fetches.discard)

    async def _answer(self, route: Route, page: Tab) -> None:
        request = route.request
        with suppress(Error):
            try:
                if request.resource_type in ("script", "xhr", "fetch"):
                    await self._serve_resource(route, URL(page.url).origin)
                elif request.is_navigation_request() and request.frame == page.main_frame:
                    await self._serve_document(route)
                else:
                    await route.abort()
            except NotRead:
                await route.abort()

    def _count_request(self) -> None:
        self._requests += 1
        if self._requests > MAX_REQUESTS or self._bytes > self._fetcher.limits.body_bytes:
            raise NotRead("too_large", "Its scripts load too much.")

    async def _serve_document(self, route: Route) -> None:
        fetcher, domains = self._fetcher, self._domains
        try:
            self._count_request()
            url = admit(route.request.url, domains)
            if url != self._document.final_url:
                self._document = await follow(
                    url, domains, lambda hop: fetcher.download(hop, domains), fetcher.limits.redirects
                )
        except NotRead as failure:
            self._refusal = failure
            raise
        if url == self._document.final_url:
            await route.fulfill(content_type=self._document.content_type, body=self._document.body)
        else:
            # Chromium would follow a real redirect without asking us.
            refresh = {"refresh": f"0; url={self._document.final_url}"}
            await route.fulfill(content_type="text/html", headers=refresh)

    async def _serve_resource(self, route: Route, origin: str) -> None:
        request = route.request
        passed = {name: request.headers[name] for name in _PASSED_HEADERS if name in request.headers}
        parts = RequestParts(request.method, {**passed, "origin": origin}, request.post_data_buffer)

        async def visit(hop: Hop) -> Response | Redirect:
            self._count_request()
            # Pages load their own text by POST too. To other sites it is tracking, or worse.
            if parts.method != "GET" and (parts.method != "POST" or site_of(hop.url) != site_of(origin)):
                raise NotRead("blocked_domain", "A page may only read from other sites.")
            response = await self._fetcher.request(hop, self._domains, parts, rate_limited=False)
            self._bytes += len(response.body)
            return Redirect.sent_in(response) or response

        async with self._connections:
            response: Response = await follow(
                request.url, whole_hosts(self._domains), visit, self._fetcher.limits.redirects
            )
        # Chromium sees neither the redirects nor the real headers, so the same-origin rule is ours to keep.
        shared = response.headers.get("access-control-allow-origin") in ("*", origin)
        if request.resource_type != "script" and URL(response.url).origin != origin and not shared:
            raise NotRead("blocked_domain", "That site does not share its data with this page.")
        headers = {
            "access-control-allow-origin": origin,
            "access-control-allow-credentials": "true",
            "content-type": response.content_type,
        }
        await route.fulfill(status=response.status, headers=headers, body=response.body)
