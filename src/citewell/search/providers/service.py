"""The network side of providers that speak HTTP. An adapter only builds a request and parses a reply."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import httpx

from citewell.domains import DomainRule
from citewell.http import Services
from citewell.reading.fetch import retry_after
from citewell.records import Result
from citewell.search.providers.base import Provider, ProviderFailed, Search
from citewell.text import shorten


@dataclass(frozen=True)
class ApiRequest:
    """A GET with `params`, or a POST of `json`. Values that are None are left out."""

    path: str
    headers: dict[str, str]
    params: dict[str, Any] = field(default_factory=dict)
    json: dict[str, Any] = field(default_factory=dict)


class HttpProvider(Provider):
    default_url: ClassVar[str]

    @abstractmethod
    def request(self, search: Search) -> ApiRequest: ...

    @abstractmethod
    def parse(self, response: httpx.Response, search: Search) -> list[Result]: ...

    def base_url(self, search: Search) -> str:
        return self.settings.endpoints.get(self.name, self.default_url)

    @cached_property
    def key(self) -> str:
        return self.setting_in(self.settings) if self.setting else ""

    @property
    def address_advice(self) -> str:
        return "Check this machine's connection, and CITEWELL_ENDPOINTS if it is set."

    async def fetch(self, search: Search) -> list[Result]:
        response = await self._send(self.base_url(search), self.request(search))
        self.check(response)
        try:
            return self.parse(response, search)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            message = f"sent a reply that is not a list of search results. {self.address_advice}"
            raise ProviderFailed("bad_reply", message) from None

    def check(self, response: httpx.Response) -> None:
        """Raise the failure that a status stands for."""
        status = response.status_code
        if response.is_success:
            return
        if status in (401, 403):
            raise self.key_refused(response)
        if status == 402:
            raise self.out_of_credit(response)
        if status == 429:
            raise self.rate_limited(response, "Wait, or add another provider to CITEWELL_PROVIDERS.")
        if response.is_server_error:
            message = f"is out of order (HTTP {status}). Try again, or add a provider to CITEWELL_PROVIDERS."
            raise ProviderFailed("unavailable", message)
        if status < 400 or status == 404:
            what = "found no such address" if status == 404 else "sent a redirect, which is never followed"
            raise ProviderFailed("bad_reply", f"{what} (HTTP {status}). {self.address_advice}")
        said = self.settings.redact(response.text)
        said = shorten(said.replace(self.key, "[key]") if self.key else said, 200)  # It may be a plug-in's.
        # The reply may repeat the query, and the quotes keep it out of the log.
        raise ProviderFailed(
            "bad_reply", f'rejected the search (HTTP {status}: "{said}"). Check the filters.'
        )

    def key_refused(self, response: httpx.Response) -> ProviderFailed:
        message = f"refused the key (HTTP {response.status_code}). Check {self.variable()}."
        return ProviderFailed("refused", message)

    def out_of_credit(self, response: httpx.Response) -> ProviderFailed:
        advice = f"Top up the account of {self.variable()}."
        return ProviderFailed("refused", f"has no credit left (HTTP {response.status_code}). {advice}")

    def rate_limited(self, response: httpx.Response, advice: str) -> ProviderFailed:
        seconds = retry_after(429, response.headers)
        return ProviderFailed("rate_limited", f"hit its rate limit (HTTP 429). {advice}", seconds)

    async def _send(self, base_url: str, call: ApiRequest) -> httpx.Response:
        try:
            url = httpx.URL(base_url.rstrip("/") + call.path)
            return await self.runtime.get(Services).client.request(
                "POST" if call.json else "GET",
                # httpx logs each URL, so a password travels beside it.
                url.copy_with(userinfo=b""),
                auth=(url.username, url.password) if url.userinfo else None,
                params=_present(call.params),
                json=_present(call.json) or None,
                headers=call.headers,
                follow_redirects=False,
                timeout=None,
            )
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            message = f"has an address that is no http or https URL. {self.address_advice}"
            raise ProviderFailed("refused", message) from None
        except (UnicodeEncodeError, httpx.LocalProtocolError):
            message = f"has a key with characters that cannot be sent. Check {self.variable()}."
            raise ProviderFailed("refused", message) from None
        except httpx.HTTPError as error:
            message = f"could not be reached ({type(error).__name__}). {self.address_advice}"
            raise ProviderFailed("unavailable", message) from None


def domain_list(rules: tuple[DomainRule, ...]) -> list[str] | None:
    """Rules as services that take lists spell them, with a whole suffix as `*.gov`."""
    return [str(rule) if "." in rule.host else f"*.{rule}" for rule in rules] or None


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
