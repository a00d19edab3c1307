"""Computed facts from Wolfram Alpha: https://products.wolframalpha.com/llm-api/documentation"""

import re
from urllib.parse import urlencode

import httpx

from citewell.records import Result
from citewell.search.providers.base import Search
from citewell.search.providers.service import ApiRequest, HttpProvider

_NOT_UNDERSTOOD = 501
# Lines that repeat the question or point at pictures and code, none of which is evidence.
_NO_FACT = re.compile(
    r"\AQuery:\n.*|^(?:image: |Wolfram Language code: |Wolfram\|Alpha website result for |https://).*",
    re.MULTILINE,
)


class Wolfram(HttpProvider):
    name = "wolfram"
    setting = "wolfram_alpha_appid"
    default_url = "https://www.wolframalpha.com"
    scope = "facts"

    def request(self, search: Search) -> ApiRequest:
        params = {"input": search.short_text, "maxchars": 1500}
        return ApiRequest("/api/v1/llm-api", {"Authorization": f"Bearer {self.key}"}, params)

    def check(self, response: httpx.Response) -> None:
        if response.status_code != _NOT_UNDERSTOOD:
            super().check(response)

    def parse(self, response: httpx.Response, search: Search) -> list[Result]:
        facts = "; ".join(filter(None, _NO_FACT.sub("", response.text).splitlines())).replace(":; ", ": ")
        if response.status_code == _NOT_UNDERSTOOD or not facts:
            return []
        row = {
            "url": f"{self.default_url}/input?{urlencode({'i': search.short_text})}",
            "title": f"Wolfram Alpha: {search.short_text}",
            "facts": facts,
        }
        return self.results(search, [row], url="url", title="title", snippet="facts")
