"""Redirects, followed one hop at a time so that every hop is checked, even one that comes from a cache."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from email.message import Message
from http.cookiejar import CookieJar
from typing import Any, TypeVar, cast
from urllib.request import Request

from ada_url import join_url

from citewell.domains import DomainFilter
from citewell.reading.client import GET, RequestParts, Response
from citewell.reading.failures import NotRead
from citewell.reading.guard import admit
from citewell.urls import site_of

T = TypeVar("T")


@dataclass(frozen=True)
class Hop:
    """An admitted URL, with the cookies that earlier hops have set for it."""

    url: str
    cookie: str = ""

    def with_cookie(self, base: RequestParts = GET) -> RequestParts:
        headers = {**(base.headers or {}), "cookie": self.cookie} if self.cookie else base.headers
        return RequestParts(base.method, headers, base.body)


@dataclass(frozen=True)
class Redirect:
    url: str
    set_cookies: tuple[str, ...] = ()

    @classmethod
    def to(cls, location: str, response: Response) -> "Redirect":
        cookies = (value for name, value in response.headers.raw if name.lower() == b"set-cookie")
        try:
            return cls(join_url(response.url, location), tuple(value.decode("latin-1") for value in cookies))
        except ValueError:
            raise NotRead("invalid_url", "The site redirects to something that is no URL.") from None

    @classmethod
    def sent_in(cls, response: Response) -> "Redirect | None":
        locations = response.headers.get_list("location")
        if locations and response.status in (301, 302, 303, 307, 308):
            return cls.to(locations[0], response)
        return None

    def info(self) -> Message:
        """The headers, as a CookieJar asks a response for them."""
        headers = Message()
        for cookie in self.set_cookies:
            headers["set-cookie"] = cookie
        return headers

    @property
    def size(self) -> int:
        return len(self.url) + sum(map(len, self.set_cookies))


async def follow(
    url: str, domains: DomainFilter, visit: Callable[[Hop], Awaitable[T | Redirect]], limit: int
) -> T:
    """Visit a URL, and each that it redirects to. Cookies last for this one chain."""
    # Each site has a jar, so that none sets a cookie for all of `.co.uk`.
    jars: defaultdict[str, CookieJar] = defaultdict(CookieJar)
    for _ in range(limit + 1):
        url = admit(url, domains)
        request = Request(url)
        if jars:
            jars[site_of(url)].add_cookie_header(request)
        outcome = await visit(Hop(url, request.get_header("Cookie", "")))
        if not isinstance(outcome, Redirect):
            return outcome
        jars[site_of(url)].extract_cookies(cast("Any", outcome), request)
        url = outcome.url
    raise NotRead("too_many_redirects", f"It redirects more than {limit} times.")
