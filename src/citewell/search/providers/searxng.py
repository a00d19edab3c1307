"""SearXNG, a metasearch engine that the operator hosts: https://docs.searxng.org/dev/search_api.html"""

import re

import httpx

from citewell.records import Result
from citewell.search.providers.base import DAY_TO_YEAR, Capabilities, ProviderFailed, Search
from citewell.search.providers.service import ApiRequest, HttpProvider
from citewell.text import shorten

# A word that starts with one of these picks an engine, a language or a timeout, or redirects elsewhere.
_CONTROL = re.compile(r"(?<!\S)[!:<?]+")
_CATEGORIES = {"academic": "science", "news": "news", "images": "images"}
_SAFE_SEARCH = {"off": 0, "moderate": 1, "strict": 2}


class Searxng(HttpProvider):
    name = "searxng"
    setting = "searxng_url"
    # SearXNG skips engines that lack a time range, and most science engines do.
    capabilities = Capabilities(
        domains="query",
        recencies=DAY_TO_YEAR,
        languages=True,
        countries=True,
        safe_search=True,
        paging=True,
        modes=("academic", "news", "images"),
        undated_modes=("academic",),
    )

    def base_url(self, search: Search) -> str:
        return (self.settings.searxng_url or "").rstrip("/").removesuffix("/search")

    @property
    def address_advice(self) -> str:
        return (
            f"Check that {self.variable()} is the address of a running SearXNG, like http://localhost:8080."
        )

    def request(self, search: Search) -> ApiRequest:
        params = {
            "q": " ".join(_CONTROL.sub("", search.text_with_sites).split()),
            "format": "json",
            "categories": _CATEGORIES.get(search.mode),
            "time_range": search.recency,
            "language": _locale(search),
            "pageno": search.page if search.page > 1 else None,
            "safesearch": _SAFE_SEARCH.get(search.safe_search or ""),
        }
        # The reasons for which engines failed come in this language.
        return ApiRequest("/search", {"Accept-Language": "en"}, params)

    def check(self, response: httpx.Response) -> None:
        if response.status_code == 401:
            message = f"wants a login (HTTP 401). Set {self.variable()} as https://user:password@host."
            raise ProviderFailed("refused", message)
        if response.status_code == 403:
            message = "refused to answer in JSON (HTTP 403). Add json to search.formats in its settings.yml."
            raise ProviderFailed("refused", message)
        if response.status_code == 429:
            raise self.rate_limited(response, "Turn its limiter off, or list this machine in its pass_ip.")
        super().check(response)

    def parse(self, response: httpx.Response, search: Search) -> list[Result]:
        reply = response.json()
        if not reply["results"] and (engines := reply.get("unresponsive_engines")):
            reasons = shorten(", ".join(f"{engine[0]}: {engine[1]}" for engine in engines), 300)
            # The reply does not say how many engines did answer, so there may simply be no match.
            raise ProviderFailed(
                "incomplete",
                f"found nothing, and these engines did not answer it: {reasons}. "
                "Wait, turn on other engines, or add another provider to CITEWELL_PROVIDERS.",
            )
        return self.results(
            search,
            reply["results"],
            url="url",
            title="title",
            snippet="content",
            date="publishedDate",
            image="img_src",
        )


def _locale(search: Search) -> str:
    """With no language SearXNG would follow Accept-Language. It takes a country only beside a language."""
    if search.country:
        return f"{search.likely_language or 'en'}-{search.country}"
    return search.likely_language or "all"
