"""The checks before each route of the page: same origin, and a user who is logged in."""

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode, urlsplit

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from citewell.api.errors import explained
from citewell.ask_page import views
from citewell.ask_page.threads import Threads
from citewell.errors import ApiError, CitewellError
from citewell.langflow import host
from citewell.langflow.internals.database import Account, UserData
from citewell.urls import FOLDER_PREFIX

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


def not_found() -> ApiError:
    return ApiError(404, "not_found", "This is not here. It was deleted, or it belongs to another user.")


def base_of(request: Request) -> str:
    """The path that every link starts from. A proxy may put a prefix before it."""
    return f"{request.scope.get('root_path', '').rstrip('/')}/ask/"


def query_value(request: Request, name: str) -> str:
    """A value of the query, which LangFlow has cut at its commas."""
    return ",".join(request.query_params.getlist(name)).replace("\0", "").strip()


def _as_draft(request: Request) -> Response | None:
    """A question in another site's link waits for the user, even if they must first sign in."""
    asked = query_value(request, "q")
    if asked and (_is_from_another_site(request, "referer") or FOLDER_PREFIX in asked.lower()):
        return RedirectResponse(f"{base_of(request)}?{urlencode({'draft': asked})}", 303)
    return None


def _is_from_another_site(request: Request, header: str) -> bool:
    """Browsers send Sec-Fetch-Site only to HTTPS and loopback. Elsewhere, `header` tells."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    named = request.headers.get(header)
    return named is not None and urlsplit(named).netloc != request.headers.get("host")


class PageRoute(APIRoute):
    """Nothing of a request's body is read before these checks."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        route = super().get_route_handler()

        async def handle(request: Request) -> Response:
            if draft := _as_draft(request):
                return draft
            try:
                await _admit(request)
                response = await route(request)
            except CitewellError as failure:
                response = _refusal(request, explained(failure, host.runtime().settings))
            except RequestValidationError:
                response = _refusal(request, not_found())
            except HTTPException as failure:
                response = _refusal(request, ApiError(failure.status_code, "bad_form", failure.detail))
            response.headers.update(HEADERS)
            response.headers.setdefault("Cache-Control", "no-store")
            return response

        return handle


async def _admit(request: Request) -> None:
    # A link may lead here. But LangFlow's CORS settings may let another site's script read what it fetches.
    is_link = request.method == "GET" and "origin" not in request.headers
    if not is_link and _is_from_another_site(request, "origin"):
        raise ApiError(403, "permission_error", "Only the Ask page itself may send this request.")
    if not (account := await Account.of_login(request)):
        raise ApiError(401, "authentication_error", "You are signed out. Reload the page to sign in.")
    request.state.account, request.state.threads = account, Threads(UserData(account.id))


def _refusal(request: Request, error: ApiError) -> Response:
    if "text/html" not in request.headers.get("accept", ""):
        return PlainTextResponse(str(error), error.status)
    if error.status == 401:
        return HTMLResponse(views.page("sign_in.html", base=base_of(request)))
    return HTMLResponse(views.page("refusal.html", base=base_of(request), message=str(error)), error.status)
