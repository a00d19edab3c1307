"""Wikipedia's full-text search, as a last resort: https://www.mediawiki.org/wiki/API:Search"""

import re
from importlib.metadata import version
from urllib.parse import quote

import httpx

from citewell.records import Result
from citewell.search.providers.base import Capabilities, ProviderFailed, Search
from citewell.search.providers.service import ApiRequest, HttpProvider

# The languages whose edition has another code.
_EDITIONS = {"nb": "no"}
_OPERATOR = re.compile(r'["?*~:!\\]|(?<!\S)-')
_QUERY_CHARACTERS = 300


class Wikipedia(HttpProvider):
    name = "wikipedia"
    capabilities = Capabilities(languages=True)

    def base_url(self, search: Search) -> str:
        return self.settings.endpoints.get(self.name, _edition(search))

    def request(self, search: Search) -> ApiRequest:
        params = {
            "action": "query",
            "list": "search",
            "srsearch": " ".join(_OPERATOR.sub(" ", search.short_text).split())[:_QUERY_CHARACTERS],
            "srlimit": search.count,
            "format": "json",
        }
        # Wikimedia refuses clients that do not name themselves.
        return ApiRequest(
            "/w/api.php", {"User-Agent": f"Citewell/{version('lfx-citewell')} (answer engine)"}, params
        )

    def parse(self, response: httpx.Response, search: Search) -> list[Result]:
        rows = [
            row | {"url": f"{_edition(search)}/wiki/{quote(row['title'].replace(' ', '_'), safe='/:(),')}"}
            for row in response.json()["query"]["search"]
        ]
        if not rows:
            # A failure, lest it seem that the web, which could not be searched, has nothing.
            raise ProviderFailed("blocked", "has no article on it.")
        return self.results(search, rows, url="url", title="title", snippet="snippet")


def _edition(search: Search) -> str:
    language = search.likely_language or "en"
    return f"https://{_EDITIONS.get(language, language)}.wikipedia.org"
