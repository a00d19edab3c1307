"""What `citewell serve` puts around LangFlow's own routes."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import NoMatchFound
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from citewell.errors import BadSetup, Busy
from citewell.langflow import host
from citewell.langflow.capacity import Capacity
from citewell.langflow.cards import ORIGIN
from citewell.log import log_failure
from citewell.warmup import Warmup

_RUNS_A_FLOW = re.compile(
    r"/api/(?:v1/(?:run/.+|webhook/.+|responses|mcp/.*streamable)|v2/workflows(?:/public)?)/?$"
)
# LangFlow's names for such routes, each with the parameters of its path.
_RUN_ROUTES = {
    "simplified_run_flow": ["flow_id_or_name"],
    "webhook_run_flow": ["flow_id_or_name"],
    "create_response": [],
    "execute_workflow": [],
    "execute_public_workflow": [],
}
_SHARED_PLAYGROUND = r"/playground/[\w-]+/?$"
_MAIN_SCRIPT = r"assets/index-[\w-]+\.js"
_PICKER_TYPES = re.compile(rb'"\.csv,\.json,\.pdf,[^"]*"')
_TYPE_CHECK = re.compile(rb"return \w&&!\w\|\|\w&&\w\.length>0&&\w!==\w\?!1:\w\.length>0\?\w:\w\}")


def add_to(app: FastAPI, front_end: Path) -> None:
    """Raises BadSetup if a route that runs flows has moved."""
    for name, parameters in _RUN_ROUTES.items():
        with suppress(NoMatchFound):
            if _RUNS_A_FLOW.search(app.url_path_for(name, **dict.fromkeys(parameters, "x"))):
                continue
        raise BadSetup(f"Citewell cannot limit the runs of this LangFlow, whose route {name} has moved.")
    script = re.search(_MAIN_SCRIPT, (front_end / "index.html").read_text("utf-8"))
    code = (front_end / script[0]).read_bytes() if script else b""
    if not (_PICKER_TYPES.search(code) and _TYPE_CHECK.search(code)):
        log_failure("This LangFlow's Playground has changed, so it may attach only its own types of file.")
    app.add_middleware(_health_first)
    # These come last, so that LangFlow's limit on a body and its compression lie around them.
    app.user_middleware += [
        Middleware(_bounded_runs),
        Middleware(_edited, _SHARED_PLAYGROUND, _with_visitors_script),
        Middleware(_edited, f"/{_MAIN_SCRIPT}$", _with_any_attachment),
    ]


def _health_first(langflow: ASGIApp) -> ASGIApp:
    """On a busy event loop, each of LangFlow's middlewares would add its wait to a health check."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        is_healthy = scope.get("path") == "/v1/health" and host.runtime().get(Warmup).is_done()
        await (JSONResponse({"status": "ok"}) if is_healthy else langflow)(scope, receive, send)

    return route


def _bounded_runs(langflow: ASGIApp) -> ASGIApp:
    """Hold LangFlow's runs to CITEWELL_MAX_RUNS, and end a run whose caller has left."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if not (scope.get("method") == "POST" and _RUNS_A_FLOW.search(scope["path"])):
            await langflow(scope, receive, send)
            return
        if origin := Headers(scope=scope).get("origin"):
            ORIGIN.set(origin + scope.get("root_path", "").rstrip("/"))
        try:
            # A caller that is slow to send holds no slot.
            body = await Request(scope, receive).body()
            with host.runtime().get(Capacity).slot():
                await _until_the_caller_leaves(langflow, body, scope, receive, send)
        except Busy as refusal:
            await JSONResponse({"detail": str(refusal)}, 429, {"Retry-After": "2"})(scope, receive, send)
        except ClientDisconnect:
            # Nobody reads this, but the middlewares around this one insist on a response.
            await JSONResponse({"detail": "The caller left."}, 499)(scope, receive, send)

    return route


async def _until_the_caller_leaves(
    langflow: ASGIApp, body: bytes, scope: Scope, receive: Receive, send: Send
) -> None:
    unread, is_replying = [{"type": "http.request", "body": body}], False
    leaving = asyncio.ensure_future(receive())

    async def replay() -> Message:
        return unread.pop() if unread else await asyncio.shield(leaving)

    async def reply(message: Message) -> None:
        nonlocal is_replying
        is_replying = True
        await send(message)

    running = asyncio.ensure_future(langflow(scope, replay, reply))
    try:
        await asyncio.wait([running, leaving], return_when=asyncio.FIRST_COMPLETED)
        # A stream ends its own run.
        if not (running.done() or is_replying):
            running.cancel()
            await asyncio.wait([running])
            raise ClientDisconnect
        await running
    finally:
        running.cancel()
        leaving.cancel()


def _edited(langflow: ASGIApp, path: str, edit: Callable[[bytes], bytes]) -> ASGIApp:
    """Change the files of LangFlow's front end whose path matches."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        pieces: list[bytes] = []

        async def send_edited(message: Message) -> None:
            if message["type"] == "http.response.start":
                del MutableHeaders(scope=message)["content-length"]
            elif "body" in message:
                pieces.append(message["body"])
                if message.get("more_body"):
                    return
                message["body"] = edit(b"".join(pieces))
            await send(message)

        matches = scope.get("method") == "GET" and re.search(path, scope["path"])
        await langflow(scope, receive, send_edited if matches else send)

    return route


def _with_visitors_script(page: bytes) -> bytes:
    script = files(__package__).joinpath("shared_playground.js").read_bytes()
    return page.replace(b"</head>", b"<script>%s</script></head>" % script, 1)


def _with_any_attachment(script: bytes) -> bytes:
    """The Playground has a fixed list of types, with no sheets or slides."""
    return _TYPE_CHECK.sub(b"return!0}", _PICKER_TYPES.sub(b'""', script, 1), 1)
