"""The web as all runs share it: one pool, one rate limiter, one browser and the cache of read pages."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

from ada_url import URL
from cachetools import TTLCache

from citewell.cache import SharedCache
from citewell.domains import DomainFilter
from citewell.reading import youtube
from citewell.reading.browser import Browser
from citewell.reading.client import GuardedClient
from citewell.reading.failures import Limits, NotRead, time_limit
from citewell.reading.fetch import Fetcher
from citewell.reading.formats import read_document
from citewell.reading.formats.isolation import start_child
from citewell.reading.guard import Guard, Resolver, admit, system_resolver
from citewell.reading.hosted import HostedReader, ServiceBusy
from citewell.reading.parsing import in_thread, parse
from citewell.reading.rate_limit import RateLimiter
from citewell.reading.redirects import Hop, Redirect, follow
from citewell.records import Download, Page
from citewell.runtime import Resource, Runtime
from citewell.urls import host_of, site_of

CACHE_BYTES = 64 * 2**20
CACHE_SECONDS = 600
SLOW_MEMORY_SECONDS = 120
BACKGROUND_TASKS = 64
BACKGROUND_SECONDS = 10
_WARMED_SITES = 12

# What the cache holds. A download is a page that needs the browser.
_Cached = Page | Download | Redirect
Loaded = TypeVar("Loaded", bound=_Cached)


class Web(Resource):
    def __init__(
        self, runtime: Runtime, resolver: Resolver = system_resolver, limits: Limits | None = None
    ) -> None:
        super().__init__(runtime)
        self.limits = limits or Limits()
        redis_url = self.settings.redis_url
        self._guard = Guard(self.settings.allowed_networks, resolver)
        self._client = GuardedClient(self._guard)
        self._limiter = RateLimiter(redis_url.get_secret_value() if redis_url else None)
        self._fetcher = Fetcher(self._client, self._limiter, self.limits)
        self._browser = Browser(self.settings.browser, self._fetcher)
        self._hosted = None if self.settings.reader == "builtin" else HostedReader(runtime, self.limits)
        self._cache: SharedCache[_Cached] = SharedCache(CACHE_BYTES, CACHE_SECONDS, size=_size)
        self._recently_slow: TTLCache[str, bool] = TTLCache(4096, SLOW_MEMORY_SECONDS)
        self._background: dict[asyncio.Task[Any], asyncio.TimerHandle] = {}
        self._preloading: asyncio.Task[None] | None = None

    async def read(
        self, url: str, domains: DomainFilter, *, fresh: bool = False, language: str = "en"
    ) -> Page:
        """The page, or a failed one that says why not. `language` chooses among a video's transcripts."""
        try:
            async with time_limit(self.limits.page_seconds, "Reading the page"):
                page = await self._read(admit(url, domains), domains, fresh, language)
        except NotRead as failure:
            if failure.transient:
                self._recently_slow[url] = True
            return failure.page(url)
        self._recently_slow.pop(url, None)
        return page.replace(url=url)

    async def check(self, url: str, domains: DomainFilter) -> None:
        """Raise NotRead if the guard would refuse this URL. Only the resolver is asked."""
        url = admit(url, domains)
        if self._client.proxy_for(url):
            await self._guard.check_delegated(url)
            return
        async with time_limit(self.limits.robots_seconds, "Resolving the name"):
            await self._guard.addresses(host_of(url))

    async def download(self, url: str, domains: DomainFilter) -> Download:
        """The body as the site sends it now. Raises NotRead."""
        async with time_limit(self.limits.page_seconds, "Fetching the page"):
            download: Download = await follow(
                url, domains, lambda hop: self._fetcher.download(hop, domains), self.limits.redirects
            )
        return download.replace(url=url)

    async def render(self, download: Download, domains: DomainFilter) -> Page:
        """The page after its scripts have run. Raises NotRead."""
        async with time_limit(self.limits.page_seconds, "Waiting for the browser"):
            rendered = await self._browser.render(download, domains)
            page = await parse(rendered.replace(url=download.url), self.settings.ocr_languages)
        if page.failure_reason == "needs_browser":
            return NotRead("empty", "It shows no text, even in a browser.").mark_failed(page)
        return page

    def warm(self, urls: Sequence[str] = (), domains: DomainFilter | None = None) -> None:
        """In the background, load the parsers and certificates, and get robots.txt and a connection."""
        self._preloading = self._preloading or asyncio.create_task(self._preload())
        # No URLs means that a server is starting.
        if not urls or any("pdf" in url.lower() for url in urls):
            self._in_background(asyncio.create_task(asyncio.to_thread(start_child)))
        if self._hosted:
            return
        domains = domains or DomainFilter.operators(self.settings)
        origins: dict[str, None] = {}
        for url in urls:
            with suppress(NotRead):
                if not youtube.video_id(url):
                    origins[URL(admit(url, domains)).origin] = None
        for origin in list(origins)[:_WARMED_SITES]:
            self._in_background(asyncio.create_task(self._warm(origin, domains)))

    def was_recently_slow(self, url: str) -> bool:
        """Whether this page was slow or out of reach a moment ago."""
        return url in self._recently_slow

    def abandon(self, url: str, reading: asyncio.Task[Page]) -> None:
        """Let a read that no one waits for go on for a while, so that the next run finds it cached."""
        self._recently_slow[url] = True
        self._in_background(reading)

    async def aclose(self) -> None:
        tasks = [*self._background, *filter(None, [self._preloading])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._browser.aclose()
        await self._client.connections.aclose()
        await self._limiter.aclose()

    async def _read(self, url: str, domains: DomainFilter, fresh: bool, language: str) -> Page:
        async def cached(key: Hashable, load: Callable[[], Awaitable[Loaded]]) -> Loaded | Page:
            entry = await self._cache.get(key, lambda: _with_lasting_failure(url, load), fresh=fresh)
            return cast("Loaded | Page", entry)

        if video := youtube.video_id(url):
            admit(youtube.WATCH_URL + video, domains)
            return await cached((url, language), lambda: self._read_video(url, video, language))
        if hosted := self._hosted:
            with suppress(ServiceBusy):
                page = await cached(url, lambda: self._read_hosted(hosted, url, fresh))
                admit(page.final_url or url, domains)
                return page
        read: Page | Download = await follow(
            url, domains, lambda hop: cached(hop, lambda: self._open(hop, domains)), self.limits.redirects
        )
        if isinstance(read, Page):
            return read
        # What scripts may load depends on the filter, so runs with other filters do not share the result.
        return await cached((read.final_url, domains), partial(self.render, read, domains))

    async def _open(self, hop: Hop, domains: DomainFilter) -> _Cached:
        outcome = await self._fetcher.download(hop, domains)
        if isinstance(outcome, Redirect):
            return outcome
        page = await parse(outcome, self.settings.ocr_languages)
        return outcome if page.failure_reason == "needs_browser" else page

    async def _read_hosted(self, hosted: HostedReader, url: str, fresh: bool) -> Page:
        await self._guard.check_delegated(url)
        page = await hosted.read(url, fresh)
        # The service may have followed a redirect inward.
        await self._guard.check_delegated(admit(page.final_url or url, DomainFilter()))
        return page

    async def _read_video(self, url: str, video: str, language: str) -> Page:
        await self._limiter.acquire(youtube.WATCH_URL)
        return await in_thread(lambda _: youtube.read_video(url, video, language))

    async def _warm(self, origin: str, domains: DomainFilter) -> None:
        with suppress(NotRead):
            await self._fetcher.robots.rules_for(origin, domains)

    async def _preload(self) -> None:
        await self._client.connections.certificates()
        await asyncio.to_thread(_load_libraries)

    def _in_background(self, task: asyncio.Task[Any]) -> None:
        if len(self._background) >= BACKGROUND_TASKS:
            self._cancel(next(iter(self._background)))
        self._background[task] = task.get_loop().call_later(BACKGROUND_SECONDS, task.cancel)
        task.add_done_callback(self._cancel)

    def _cancel(self, task: asyncio.Task[Any]) -> None:
        if timer := self._background.pop(task, None):
            timer.cancel()
            task.cancel()


async def _with_lasting_failure(url: str, load: Callable[[], Awaitable[_Cached]]) -> _Cached:
    """A failure that would come again becomes a page, and so is cached."""
    try:
        return await load()
    except NotRead as failure:
        if failure.transient:
            raise
        return failure.page(url)


def _size(entry: _Cached) -> int:
    if isinstance(entry, Redirect):
        return 1000 + entry.size
    return 2000 + sys.getsizeof(entry.text if isinstance(entry, Page) else entry.body)


def _load_libraries() -> None:
    site_of("https://example.org/")
    read_document(b"<!doctype html><title>Ready</title><p>Ready.</p>", "https://example.org/", "text/html")
