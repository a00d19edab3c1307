"""DuckDuckGo and Yahoo, without a key, through the `ddgs` library."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

from citewell.records import Result, SearchMode
from citewell.runtime import Runtime
from citewell.search.providers.base import (
    DAY_TO_YEAR,
    Capabilities,
    FailureKind,
    Provider,
    ProviderFailed,
    Search,
)
from citewell.search.providers.wikipedia import Wikipedia

_SECONDS_PER_ENGINE = 4
_SAFE_SEARCH = {"off": "off", "moderate": "moderate", "strict": "on"}
# A region is a country and a language. Other languages share their code with their country.
_HOMES = {"en": "us", "zh": "cn", "ja": "jp", "ko": "kr", "sv": "se", "da": "dk", "cs": "cz", "el": "gr"}
_HOMES |= {"uk": "ua", "he": "il", "hi": "in", "ar": "xa", "vi": "vn", "pt": "br", "et": "ee"}


class _FreeEngine(Provider):
    """ddgs waits for every engine that it starts, so each is asked by itself."""

    # The engines of ddgs for each mode.
    backends: ClassVar[dict[SearchMode, str]]
    advice = ""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        # ddgs blocks and cannot be cancelled, so it must not fill the pool that reading and ranking use.
        self._threads = ThreadPoolExecutor(16, self.name)

    async def aclose(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def fetch(self, search: Search) -> list[Result]:
        rows = await asyncio.get_running_loop().run_in_executor(self._threads, self._rows, search)
        url = "href" if search.mode == "web" else "url"
        return self.results(search, rows, url=url, title="title", snippet="body", date="date", image="image")

    def _rows(self, search: Search) -> list[dict[str, Any]]:
        from ddgs import DDGS, exceptions

        find = getattr(DDGS(timeout=_SECONDS_PER_ENGINE), "text" if search.mode == "web" else search.mode)
        try:
            rows: list[dict[str, Any]] = find(
                search.text_with_sites,
                region=_region(search),
                safesearch=_SAFE_SEARCH[search.safe_search or "moderate"],
                timelimit=search.recency[0] if search.recency else None,
                max_results=search.count,
                page=search.page,
                backend=self.backends[search.mode],
            )
        except exceptions.TimeoutException:
            raise self._failure("timeout", "did not answer in time.") from None
        except exceptions.RatelimitException:
            raise self._failure("rate_limited", "hit its rate limit.") from None
        except exceptions.DDGSException as error:
            if error.args and isinstance(error.args[0], Exception):
                raise self._failure(
                    "unavailable", "could not be reached. Check this machine's connection."
                ) from None
            rows = []
        if not rows:
            raise self._failure(
                "blocked", "gave no results: either there are none, or this is a rate limit or a block."
            )
        return rows

    def _failure(self, kind: FailureKind, cause: str) -> ProviderFailed:
        return ProviderFailed(kind, f"{cause} {self.advice}".rstrip())


class Yahoo(_FreeEngine):
    name = "yahoo"
    capabilities = Capabilities(domains="query", recencies=DAY_TO_YEAR, paging=True, modes=("news",))
    backends: ClassVar = {"web": "yahoo", "news": "yahoo,bing"}


class DuckDuckGo(_FreeEngine):
    name = "duckduckgo"
    capabilities = Capabilities(
        domains="query",
        recencies=DAY_TO_YEAR,
        languages=True,
        countries=True,
        safe_search=True,
        paging=True,
        modes=("news", "images"),
        unsafe_modes=("web",),
    )
    backends: ClassVar = dict.fromkeys(("web", "news", "images"), "duckduckgo")
    advice = "Wait a minute, or set CITEWELL_SEARXNG_URL or a key such as BRAVE_API_KEY."
    last_resorts = (Yahoo, Wikipedia)


def _region(search: Search) -> str:
    language = search.likely_language
    if not (language or search.country):
        return "wt-wt"
    language = language or "en"
    country = (search.country or _HOMES.get(language, language)).lower()
    return f"{'uk' if country == 'gb' else country}-{language}"
