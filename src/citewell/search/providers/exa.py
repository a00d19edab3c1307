"""Exa's search by meaning: https://docs.exa.ai/reference/search"""

import httpx

from citewell.dates import DateRange
from citewell.records import Result
from citewell.search.providers.base import Capabilities, Search
from citewell.search.providers.service import ApiRequest, HttpProvider, domain_list

_CATEGORIES = {"academic": "publication", "news": "news"}


class Exa(HttpProvider):
    name = "exa"
    setting = "exa_api_key"
    default_url = "https://api.exa.ai"
    capabilities = Capabilities(
        domains="list", date_range=True, countries=True, safe_search=True, modes=("academic", "news")
    )

    def request(self, search: Search) -> ApiRequest:
        dates = search.dates or DateRange()
        body = {
            "query": search.short_text,
            "numResults": search.count,
            "contents": {"highlights": {"maxCharacters": 500}},
            "category": _CATEGORIES.get(search.mode),
            "includeDomains": domain_list(search.allowed),
            "excludeDomains": domain_list(search.denied),
            "startPublishedDate": dates.first and f"{dates.first}T00:00:00.000Z",
            "endPublishedDate": dates.last and f"{dates.last}T23:59:59.999Z",
            "userLocation": search.country,
            "moderation": search.safe_search and search.safe_search != "off",
        }
        return ApiRequest("/search", {"x-api-key": self.key}, json=body)

    def parse(self, response: httpx.Response, search: Search) -> list[Result]:
        rows = [row | {"text": " … ".join(row.get("highlights") or [])} for row in response.json()["results"]]
        return self.results(search, rows, url="url", title="title", snippet="text", date="publishedDate")
