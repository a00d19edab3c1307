"""Google's results through Serper: https://serper.dev"""

from contextlib import suppress
from dataclasses import replace

import httpx

from citewell.records import Result
from citewell.search.providers.base import ALL_RECENCIES, Capabilities, ProviderFailed, Search
from citewell.search.providers.service import ApiRequest, HttpProvider

# Each mode's path, and the key of its results.
_INDEXES = {
    "web": ("/search", "organic"),
    "academic": ("/scholar", "organic"),
    "news": ("/news", "news"),
    "images": ("/images", "images"),
}
_FREE_COUNT = 10


class _NotForFree(ProviderFailed):
    """A free account may be refused operators and quotation marks, above all with over ten results."""


class Serper(HttpProvider):
    name = "serper"
    setting = "serper_api_key"
    default_url = "https://google.serper.dev"
    capabilities = Capabilities(
        domains="query",
        recencies=ALL_RECENCIES,
        date_range=True,
        languages=True,
        countries=True,
        modes=("academic", "news", "images"),
        undated_modes=("academic",),
    )

    async def search(self, search: Search) -> list[Result]:
        fewer = replace(search, count=min(search.count, _FREE_COUNT))
        for attempt in dict.fromkeys([search, fewer]):
            with suppress(_NotForFree):
                return await super().search(attempt)
        # As plain words, the sites still draw the search to themselves.
        words = [search.text.replace('"', " ").replace("site:", " "), *(rule.host for rule in search.allowed)]
        return await super().search(replace(fewer, text=" ".join(words), allowed=(), denied=()))

    def request(self, search: Search) -> ApiRequest:
        body = {
            "q": search.text_with_sites,
            "num": search.count,
            "tbs": _period(search),
            "hl": "zh-cn" if search.language == "zh" else search.language,
            "gl": search.country and search.country.lower(),
        }
        return ApiRequest(_INDEXES[search.mode][0], {"X-API-KEY": self.key}, json=body)

    def check(self, response: httpx.Response) -> None:
        if response.status_code == 400 and "credits" in response.text:
            raise self.out_of_credit(response)
        if response.status_code == 400 and "free accounts" in response.text:
            raise _NotForFree("bad_reply", "takes no such query on a free account. Use plain words.")
        super().check(response)

    def parse(self, response: httpx.Response, search: Search) -> list[Result]:
        rows = response.json().get(_INDEXES[search.mode][1], [])
        return self.results(
            search, rows, url="link", title="title", snippet="snippet", date="date", image="imageUrl"
        )


def _period(search: Search) -> str | None:
    if search.dates:
        ends = {"cd_min": search.dates.first, "cd_max": search.dates.last}
        return "cdr:1," + ",".join(f"{name}:{day:%m/%d/%Y}" for name, day in ends.items() if day)
    return f"qdr:{search.recency[0]}" if search.recency else None
