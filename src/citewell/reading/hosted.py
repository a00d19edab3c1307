"""Firecrawl and Exa as readers. They open the page, so robots.txt and rate limits are theirs to keep.

https://docs.firecrawl.dev/api-reference/endpoint/scrape
https://exa.ai/docs/reference/get-contents
"""

import asyncio
import logging
import time
from html import escape
from typing import Any

import httpx

from citewell.dates import parse_date
from citewell.errors import BadSetup
from citewell.http import Services
from citewell.reading.failures import Limits, NotRead, bad_status, time_limit, too_large
from citewell.reading.fetch import retry_after
from citewell.reading.formats import read_document
from citewell.records import Page
from citewell.runtime import Runtime
from citewell.settings import Settings
from citewell.text import shorten

_BASE_URLS = {"firecrawl": "https://api.firecrawl.dev", "exa": "https://api.exa.ai"}
# In characters of Markdown, which holds the addresses of links too.
_LONGEST_WALL = 10_000
# Both services count requests by the minute.
_COOLDOWN_SECONDS = 60

log = logging.getLogger(__name__)


class ServiceBusy(NotRead):
    """The account is over its rate limit, so the built-in reader takes the page."""

    def __init__(self) -> None:
        super().__init__("rate_limited", "The hosted reader is over its rate limit.")


class HostedReader:
    def __init__(self, runtime: Runtime, limits: Limits) -> None:
        self._runtime = runtime
        self._limits = limits
        self._name = runtime.settings.reader
        self._key_field = f"{self._name}_api_key"
        self._retry_at = 0.0

    async def read(self, url: str, fresh: bool) -> Page:
        key = getattr(self._runtime.settings, self._key_field)
        if key is None and self._name not in self._runtime.settings.endpoints:
            raise BadSetup(f"CITEWELL_READER is {self._name}, so set {Settings.variable(self._key_field)}.")
        ask = self._firecrawl if self._name == "firecrawl" else self._exa
        try:
            text, details = await ask(url, key.get_secret_value() if key else "", fresh)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise NotRead("unreadable", f"{self._name} sent no page.", transient=True) from None
        if len(text) > self._limits.body_bytes:
            raise too_large(self._limits.body_bytes)
        page = await asyncio.to_thread(read_document, text, url, "text/markdown; charset=utf-8")
        page = page.replace(**{field: value for field, value in details.items() if value})
        return await asyncio.to_thread(_unless_a_wall, page)

    async def _firecrawl(self, url: str, key: str, fresh: bool) -> tuple[bytes, dict[str, Any]]:
        timeout = round(self._limits.request_seconds * 1000)
        body = {"url": url, "formats": ["markdown"], "onlyMainContent": True, "timeout": timeout}
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        data = (await self._post("/v2/scrape", headers, body | ({"maxAge": 0} if fresh else {})))["data"]
        metadata = data.get("metadata") or {}
        if (status := int(metadata.get("statusCode") or 200)) >= 400:
            raise bad_status(status)
        return data["markdown"].encode(errors="replace"), {
            "final_url": _first(metadata.get("url")),
            "title": _line(metadata.get("title")),
            "description": _line(metadata.get("description")),
            "author": _line(metadata.get("author")),
            "site_name": _line(metadata.get("ogSiteName")),
            "published_date": parse_date(_first(metadata.get("publishedTime"))),
            "last_updated": parse_date(_first(metadata.get("modifiedTime"))),
        }

    async def _exa(self, url: str, key: str, fresh: bool) -> tuple[bytes, dict[str, Any]]:
        body = {"urls": [url], "text": True} | ({"maxAgeHours": 0} if fresh else {})
        reply = await self._post("/contents", {"x-api-key": key}, body)
        if not reply["results"]:
            raise bad_status(int(reply["statuses"][0]["error"]["httpStatusCode"]))
        result = reply["results"][0]
        return result["text"].encode(errors="replace"), {
            "final_url": _first(result.get("url")),
            "title": _line(result.get("title")),
            "author": _line(result.get("author")),
            "published_date": parse_date(_first(result.get("publishedDate"))),
        }

    async def _post(self, path: str, headers: dict[str, str], body: dict[str, Any]) -> Any:
        name = self._name
        url = self._runtime.settings.endpoints.get(name, _BASE_URLS[name]).rstrip("/") + path
        if time.monotonic() < self._retry_at:
            raise ServiceBusy
        client = self._runtime.get(Services).client
        try:
            async with time_limit(self._limits.request_seconds, name):
                reply = await client.post(url, headers=headers, json=body, timeout=None)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise NotRead("connection_failed", f"{name} is unreachable ({type(error).__name__}).") from None
        if reply.is_success:
            return reply.json()
        if reply.status_code == 429:
            seconds = min(retry_after(429, reply.headers) or _COOLDOWN_SECONDS, 10 * _COOLDOWN_SECONDS)
            if time.monotonic() >= self._retry_at:
                log.warning("%s answered 429, so the built-in reader opens pages for %d s.", name, seconds)
            self._retry_at = time.monotonic() + seconds
            raise ServiceBusy
        # The body is left out, since a service may repeat the key in it.
        detail = f"{name} answered {reply.status_code}."
        if reply.status_code in (401, 402):
            detail += f" Check {Settings.variable(self._key_field)} and the account's credit."
        raise NotRead("http_error", detail, transient=True)


def _unless_a_wall(page: Page) -> Page:
    """A service passes on a challenge or a login page like any other."""
    from markdown_it import MarkdownIt

    from citewell.reading.formats.html.wall_signs import WALLS

    if len(page.text) > _LONGEST_WALL:
        return page
    markup = f"<title>{escape(page.title)}</title>{MarkdownIt().render(page.text)}"
    judged = read_document(markup.encode(), page.url, "text/html; charset=utf-8")
    wall = next((wall for wall in WALLS if wall.reason == judged.failure_reason), None)
    return NotRead(wall.reason, wall.detail).mark_failed(page) if wall else page


def _first(value: Any) -> str:
    """Firecrawl gives a list for a tag that the page repeats."""
    return str((value[0] if value and isinstance(value, list) else value) or "")


def _line(value: Any) -> str:
    return shorten(_first(value), 300)
