"""What every provider is given, declares and returns."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, ClassVar, Literal, get_args

from pydantic import SecretStr

from citewell.dates import RECENCY_DAYS, DateRange, parse_past_date
from citewell.domains import DomainRule
from citewell.languages import UNKNOWN, detect_language
from citewell.records import Recency, Result, SafeSearch, SearchMode
from citewell.runtime import Resource
from citewell.settings import Settings, dotenv
from citewell.urls import parse_web_url

FailureKind = Literal[
    "refused", "rate_limited", "blocked", "incomplete", "timeout", "unavailable", "bad_reply"
]

ALL_RECENCIES: tuple[Recency, ...] = get_args(Recency)
DAY_TO_YEAR = ALL_RECENCIES[1:]
# Engines ignore or refuse a query much over 400 characters or 50 words, operators included.
SITES_IN_QUERY = 10
_QUERY_CHARACTERS = 400
_QUERY_WORDS = 50
_SITES_IN_LIST = 150
_FIELD_CHARACTERS = 4000
# A first page of fewer results is no reason to ask again, unless more than this were asked for.
_USUAL_COUNT = 10
_MOST_PAGES = 6
_PAGING_SECONDS = 4


class ProviderFailed(Exception):
    """One search failed. The message continues a sentence that starts with the provider's name."""

    def __init__(self, kind: FailureKind, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


@dataclass(frozen=True)
class Search:
    """One query with its filters. A provider gets only the filters that it declares, and sends them all."""

    text: str
    today: date
    count: int = _USUAL_COUNT
    page: int = 1
    mode: SearchMode = "web"
    allowed: tuple[DomainRule, ...] = ()
    denied: tuple[DomainRule, ...] = ()
    recency: Recency | None = None
    dates: DateRange | None = None
    language: str | None = None
    country: str | None = None
    safe_search: SafeSearch | None = None
    subfolder: str = ""

    @property
    def likely_language(self) -> str | None:
        """The filter's language or else the query's, for services that would assume English."""
        language = self.language or detect_language(self.text)
        return None if language == UNKNOWN else language

    @property
    def short_text(self) -> str:
        return _cut(self.text, "")

    @property
    def text_with_sites(self) -> str:
        allowed = " OR ".join(f"site:{rule}" for rule in self.allowed)
        return _cut(self.text, " ".join([allowed, *(f"-site:{rule}" for rule in self.denied)]).strip())


@dataclass(frozen=True)
class Capabilities:
    """The filters that a provider takes. `languages` and `countries` are all, none, or those listed."""

    domains: Literal["query", "list"] | None = None
    recencies: tuple[Recency, ...] = ()
    date_range: bool = False
    languages: bool | tuple[str, ...] = False
    countries: bool | tuple[str, ...] = False
    safe_search: bool = False
    paging: bool = False
    # The focus modes that it has an index for, and the modes that take no dates, country or safe search.
    modes: tuple[SearchMode, ...] = ()
    undated_modes: tuple[SearchMode, ...] = ()
    worldwide_modes: tuple[SearchMode, ...] = ()
    unsafe_modes: tuple[SearchMode, ...] = ()

    def fit(self, search: Search) -> Search:
        """The search without what this provider cannot take, and never narrower than it was."""
        room = {"query": SITES_IN_QUERY, "list": _SITES_IN_LIST, None: 0}[self.domains]
        allowed = search.allowed if len(search.allowed) <= room else ()
        recency, dates = (None, None) if search.mode in self.undated_modes else self._fit_dates(search)
        mode = search.mode if search.mode in self.modes else "web"
        return replace(
            search,
            mode=mode,
            allowed=allowed,
            denied=() if allowed else search.denied[:room],
            recency=recency,
            dates=dates,
            language=_if_taken(search.language, self.languages),
            country=_if_taken(search.country, search.mode not in self.worldwide_modes and self.countries),
            safe_search=search.safe_search if self.safe_search and mode not in self.unsafe_modes else None,
        )

    def _fit_dates(self, search: Search) -> tuple[Recency | None, DateRange | None]:
        dates = search.dates
        if search.recency and not dates:
            if search.recency in self.recencies:
                return search.recency, None
            dates = DateRange(search.today - timedelta(RECENCY_DAYS[search.recency]))
        if dates and self.date_range:
            return None, dates
        age = (search.today - dates.first).days if dates and dates.first else float("inf")
        return next((recency for recency in self.recencies if RECENCY_DAYS[recency] >= age), None), None


class Provider(Resource, ABC):
    name: ClassVar[str]
    # The field of Settings that turns it on. For a plug-in, its variable in lower case.
    setting: ClassVar[str] = ""
    capabilities: ClassVar[Capabilities] = Capabilities()
    # Web providers stand in for each other. The others know something else, and are asked beside them.
    scope: ClassVar[Literal["web", "documents", "facts"]] = "web"
    # Asked in turn, and only when every web provider has failed or found nothing.
    last_resorts: ClassVar[tuple[type["Provider"], ...]] = ()

    @classmethod
    def variable(cls) -> str:
        """The environment variable of `setting`."""
        field = cls.setting or "endpoints"
        return Settings.variable(field) if field in Settings.model_fields else field.upper()

    @classmethod
    def setting_in(cls, settings: Settings) -> str:
        """The value of `setting`, which is empty if there is none."""
        if cls.setting not in Settings.model_fields:
            return (os.environ.get(cls.variable()) or dotenv().get(cls.variable(), "")).strip()
        value = getattr(settings, cls.setting)
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value or "")

    @property
    def has_queue(self) -> bool:
        """Whether searches are waiting for their turn under the service's rate limit."""
        return False

    @abstractmethod
    async def fetch(self, search: Search) -> list[Result]:
        """One page of results, best first. Raises ProviderFailed."""

    async def search(self, search: Search) -> list[Result]:
        """Fetch pages until there are enough results. A later page that fails or lags only ends the list."""
        deadline = asyncio.get_running_loop().time() + _PAGING_SECONDS
        first = await self.fetch(search)
        if not (first and self.capabilities.paging and search.count > _USUAL_COUNT):
            return first
        found = {result.url: result for result in first}
        with suppress(ProviderFailed, TimeoutError):
            async with asyncio.timeout_at(deadline):
                for page in range(2, _MOST_PAGES + 1):
                    if (known := len(found)) >= search.count:
                        break
                    for result in await self.fetch(replace(search, page=page)):
                        found.setdefault(result.url, result)
                    if len(found) == known:
                        break
        return [result.replace(rank=rank) for rank, result in enumerate(found.values(), 1)]

    def results(self, search: Search, rows: Iterable[Any], **keys: str) -> list[Result]:
        """Turn a reply's rows into results. `keys` maps url, title, snippet, date and image to their keys.

        Only web URLs are kept, so that no service can point the reader at a local document.
        """
        found: list[Result] = []
        for row in rows:
            values = {field: _text(row.get(key)) for field, key in keys.items() if isinstance(row, dict)}
            if parse_web_url(values.get("url", "")):
                image = values.get("image", "") if search.mode == "images" else ""
                found.append(
                    Result(
                        rank=len(found) + 1,
                        url=values["url"],
                        title=values["title"],
                        snippet=values.get("snippet", ""),
                        provider=self.name,
                        published_date=parse_past_date(values.get("date", ""), search.today),
                        image_url=image if parse_web_url(image) else None,
                    )
                )
        return found


def _cut(text: str, operators: str) -> str:
    words = " ".join(text.split()[: _QUERY_WORDS - len(operators.split())])
    room = max(_QUERY_CHARACTERS - len(operators) - 1, _QUERY_CHARACTERS // 4)
    return f"{words[:room]} {operators}".strip()


def _if_taken(value: str | None, taken: bool | tuple[str, ...]) -> str | None:
    return value if taken is True or (taken and value in taken) else None


def _text(value: Any) -> str:
    # JSON can carry half of a surrogate pair, which cannot be written out again.
    return value[:_FIELD_CHARACTERS].encode(errors="ignore").decode() if isinstance(value, str) else ""
