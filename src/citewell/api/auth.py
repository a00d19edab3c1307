"""The checks before a route: the API key, the size of the body, and a free slot for the run."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import nullcontext
from typing import Any

from fastapi import APIRouter, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import APIKeyHeader, HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message

from citewell.api.errors import ErrorBody, body_of, explained, headers_of, invalid, too_large
from citewell.api.replies import json_response
from citewell.errors import ApiError, CitewellError
from citewell.langflow import host
from citewell.langflow.capacity import Capacity
from citewell.langflow.internals.database import Account
from citewell.text import shorten

MAX_BODY_BYTES = 10 * 2**20
BODY_SECONDS = 120


def guarded_router() -> APIRouter:
    return APIRouter(
        tags=["Citewell"],
        route_class=AuthenticatedRoute,
        # These only describe the key. AuthenticatedRoute checks it.
        dependencies=[
            Security(HTTPBearer(scheme_name="Citewell bearer key", auto_error=False)),
            Security(APIKeyHeader(name="x-api-key", scheme_name="Citewell header key", auto_error=False)),
        ],
        responses={
            "4XX": {"model": ErrorBody, "description": "Bad input or key, no such flow, or too many runs"},
            "5XX": {"model": ErrorBody, "description": "The flow, the search or the model failed"},
        },
    )


class AuthenticatedRoute(APIRoute):
    """FastAPI would read and parse a body of any size before it ran a dependency that checks the key."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        route = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await _admit(request, route)
            except CitewellError as failure:
                error = explained(failure, host.runtime().settings)
                return json_response(body_of(error), error.status, headers_of(error))

        return handle


async def _admit(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
    starts_a_run = request.method == "POST" and not request.url.path.endswith("/cancel")
    capacity = host.runtime().get(Capacity) if starts_a_run else None
    if capacity:
        capacity.check()
    request.state.account = await _account(request)
    try:
        # The slot is taken only now, so that a client which stalls in its upload holds none.
        request = await _with_bounded_body(request)
        with capacity.slot() if capacity else nullcontext():
            return await route(request)
    except RequestValidationError as error:
        raise invalid(_described(error.errors()[0])) from None
    except (HTTPException, RecursionError, ClientDisconnect):
        raise invalid("The body cannot be read. Send a JSON object in UTF-8, nested less deeply.") from None


async def _account(request: Request) -> Account:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    key = request.headers.get("x-api-key") or (token if scheme.lower() == "bearer" else "")
    if account := await Account.of_key(key.strip()):
        return account
    problem = "LangFlow does not know this key" if key else "No key was sent"
    advice = "Send a LangFlow API key as `Authorization: Bearer KEY` or `x-api-key: KEY`."
    raise ApiError(401, "authentication_error", f"{problem}. {advice}")


async def _with_bounded_body(request: Request) -> Request:
    refusal = too_large(f"The body is over {MAX_BODY_BYTES // 2**20} MB. Send fewer messages or files.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise refusal
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > MAX_BODY_BYTES:
                    raise refusal
    except TimeoutError:
        message = f"The body did not arrive within {BODY_SECONDS} s. Send it again."
        raise ApiError(408, "request_timeout", message, retryable=True) from None
    unread = [{"type": "http.request", "body": bytes(body)}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    # `curl -d` calls its body a form. No cookie counts as a key here, so a web page gains nothing by this.
    headers = [(b"content-type", b"application/json"), *request.scope["headers"]]
    return Request({**request.scope, "headers": headers}, receive)


def _described(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "json_invalid":
        return f"The body is not valid JSON: {problem['ctx']['error']} at character {problem['loc'][-1]}."
    # A union's members appear in the location under the names of their types.
    path = [str(step) for step in problem["loc"][1:] if step != "str" and "[" not in str(step)]
    return f"{shorten('.'.join(path), 100) or 'The body must be a JSON object'}: {problem['msg']}."
