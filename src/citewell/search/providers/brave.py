"""The Brave Search API: https://api-dashboard.search.brave.com/app/documentation"""

import asyncio
import time
from contextlib import suppress
from datetime import date

import httpx

from citewell.records import Result
from citewell.runtime import Runtime
from citewell.search.providers.base import DAY_TO_YEAR, Capabilities, ProviderFailed, Search
from citewell.search.providers.service import ApiRequest, HttpProvider

# Brave rejects a search that names any other language or country.
_LANGUAGES = (
    "ar bg bn ca cs da de en es et eu fi fr gl gu he hi hr hu is it ja kn ko lt lv ml mr ms nb nl no pa pl "
    "pt ro ru sk sl sr sv ta te th tr uk vi zh"
)
_COUNTRIES = (
    "AR AT AU BE BR CA CH CL CN DE DK ES FI FR GB HK ID IN IT JP KR MX MY NL NO NZ PH PL PT RU SA SE TR TW "
    "US ZA"
)
_OWN_CODES = {"ja": "jp", "zh": "zh-hans", "pt": "pt-br", "no": "nb"}
_MARGIN = 1.05


class _TooFast(ProviderFailed):
    """The key's limit for one second was passed."""


class Brave(HttpProvider):
    name = "brave"
    setting = "brave_api_key"
    default_url = "https://api.search.brave.com"
    capabilities = Capabilities(
        domains="query",
        recencies=DAY_TO_YEAR,
        date_range=True,
        languages=tuple(_LANGUAGES.split()),
        countries=tuple(_COUNTRIES.split()),
        safe_search=True,
        paging=True,
        modes=("news", "images"),
        undated_modes=("images",),
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._turn = asyncio.Lock()
        self._last_sent = 0.0
        # The time between requests that the key allows, once Brave has refused one.
        self._interval = 0.0

    @property
    def has_queue(self) -> bool:
        return self._turn.locked()

    async def fetch(self, search: Search) -> list[Result]:
        with suppress(_TooFast):
            return await self._fetch_in_turn(search)
        return await self._fetch_in_turn(search)

    async def _fetch_in_turn(self, search: Search) -> list[Result]:
        if self._interval:
            async with self._turn:
                await asyncio.sleep(self._last_sent + self._interval - time.monotonic())
        self._last_sent = time.monotonic()
        return await super().fetch(search)

    def request(self, search: Search) -> ApiRequest:
        language = search.likely_language if search.likely_language in _LANGUAGES.split() else None
        # Image search knows only off and strict.
        too_fine = search.mode == "images" and search.safe_search == "moderate"
        params = {
            "q": search.text_with_sites,
            "count": search.count if search.mode == "images" else min(search.count, 20),
            "offset": search.page - 1 or None,
            "freshness": _freshness(search),
            "search_lang": _OWN_CODES.get(language or "", language),
            "country": search.country,
            "safesearch": "strict" if too_fine else search.safe_search,
        }
        headers = {"X-Subscription-Token": self.key, "Accept": "application/json"}
        return ApiRequest(f"/res/v1/{search.mode}/search", headers, params)

    def check(self, response: httpx.Response) -> None:
        if response.status_code == 422 and "SUBSCRIPTION_TOKEN_INVALID" in response.text:
            raise self.key_refused(response)
        if response.status_code == 429 and "x-ratelimit-reset" in response.headers:
            self._check_limits(response)
        super().check(response)

    def _check_limits(self, response: httpx.Response) -> None:
        """Each header lists the key's limit for a second, then that for the month."""
        limits, left, resets = (
            [
                int(value)
                for value in response.headers.get(f"x-ratelimit-{name}", "").replace(",", " ").split()
                if value.isdecimal()
            ]
            for name in ("limit", "remaining", "reset")
        )
        # A month's limit of 0 means that there is none.
        if any(limits[1:]) and left[1:] == [0]:
            raise self.out_of_credit(response)
        self._interval = _MARGIN * max([1, *resets[:1]]) / max([1, *limits[:1]])
        raise _TooFast("rate_limited", "hit its rate limit (HTTP 429). Wait, or raise the key's plan.")

    def parse(self, response: httpx.Response, search: Search) -> list[Result]:
        reply = response.json()
        rows = (reply.get("web") or reply).get("results", [])
        if search.mode == "images":
            rows = [row | {"image": row.get("properties", {}).get("url")} for row in rows]
        return self.results(
            search, rows, url="url", title="title", snippet="description", date="page_age", image="image"
        )


def _freshness(search: Search) -> str | None:
    if search.dates:
        return f"{search.dates.first or date(1970, 1, 1)}to{search.dates.last or search.today}"
    return f"p{search.recency[0]}" if search.recency else None
