"""The routes, with their OpenAPI descriptions."""

from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response

from citewell.api.agent_runs import AgentRunWriter
from citewell.api.auth import guarded_router
from citewell.api.bodies import AgentRunBody, ChatBody, ResponsesBody, SearchBody
from citewell.api.chat import ChatWriter
from citewell.api.flow_call import FlowCall
from citewell.api.job import FlowJob, disconnection, unknown_model
from citewell.api.names import MODELS, NO_SEARCH, SOURCES_SUFFIX, endpoint_of
from citewell.api.replies import json_response, reply_to
from citewell.api.responses import ResponsesWriter
from citewell.api.search import search_reply
from citewell.api.stored_runs import RESPONSE, earlier_messages, start_stored
from citewell.claims.standalone import AnswerToCheck, check_answer
from citewell.errors import ApiError
from citewell.langflow import host
from citewell.stage import Context
from citewell.text import shorten
from citewell.warmup import Warmup

BodyT = TypeVar("BodyT", ChatBody, ResponsesBody)
_MAY_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}

public = APIRouter(tags=["Citewell"])
guarded = guarded_router()


@public.get("/v1/health", responses={503: {"description": "Still starting"}})
async def health() -> Response:
    """`ok` once the local models are loaded or known to be unavailable. It needs no key."""
    ready = host.runtime().get(Warmup).is_done()
    return json_response({"status": "ok" if ready else "starting"}, 200 if ready else 503)


@guarded.post("/search")
@guarded.post("/v1/search")
async def search(body: SearchBody, http: Request) -> Response:
    """Ranked `results`. With a token budget the pages are opened, and each `snippet` is an extract."""
    return json_response(search_reply(await _start(body.flow_call(), http).result(), body))


@guarded.post("/chat/completions", responses=_MAY_STREAM)
@guarded.post("/v1/chat/completions", responses=_MAY_STREAM)
async def chat_completions(body: ChatBody, http: Request) -> Response:
    """An answer whose `[n]` is a place in `citations`. Checked claims and warnings are in `citewell`."""
    call = body.flow_call()
    job = _start(call, http, body.stream)
    return await reply_to(job, ChatWriter(call.name, _shaped(body, call)), stream=body.stream)


@guarded.post("/responses", responses=_MAY_STREAM)
@guarded.post("/v1/agent", responses=_MAY_STREAM)
@guarded.post("/v1/responses", responses=_MAY_STREAM)
async def responses(body: ResponsesBody, http: Request) -> Response:
    """Perplexity's Agent API. `output` holds the sources, then a message whose `[n]` is a source's `id`."""
    call = body.flow_call()
    if body.previous_response_id:
        earlier = await earlier_messages(body.previous_response_id, http)
        call.fields["messages"] = earlier + call.fields["messages"]
    call.validate(is_streamed=body.stream)
    writer = ResponsesWriter(call.name, _shaped(body, call))
    if body.is_stored:
        job = await start_stored(http, RESPONSE, call, writer, in_background=body.background)
    else:
        job = FlowJob(call, http.state.account, disconnection(http))
    if body.background and not body.stream:
        return json_response(writer.begun())
    return await reply_to(job, writer, stream=body.stream)


@guarded.post("/v1/agent/runs", responses=_MAY_STREAM)
async def agent_runs(body: AgentRunBody, http: Request) -> Response:
    """The agent flow's own JSON: `steps`, `answer`, `sources`, `chunks` and `claims`."""
    call = body.flow_call()
    job = _start(call, http, body.stream)
    return await reply_to(job, AgentRunWriter(call.name), stream=body.stream)


@guarded.post("/v1/verify")
async def verify(body: AnswerToCheck) -> Response:
    """The `claims` of an answer, each held against the sources that it cites, or else against all."""
    return json_response(await check_answer(body, Context(host.runtime())))


@guarded.get("/models")
@guarded.get("/v1/models")
async def models(http: Request) -> Response:
    """Perplexity's models, and each of the caller's flows that has an endpoint name."""
    saved = await _endpoints(http)
    names = dict.fromkeys([*MODELS, *(name + SOURCES_SUFFIX for name in MODELS), *sorted(saved)])
    listed = [_model_entry(name, saved) for name in names if endpoint_of(name) in saved]
    return json_response({"object": "list", "data": listed})


@guarded.get("/v1/models/{name:path}")
async def model(name: str, http: Request) -> Response:
    """One model, and the flow that serves it."""
    saved = await _endpoints(http)
    if endpoint_of(name) not in saved:
        raise unknown_model(name)
    return json_response(_model_entry(name, saved))


# LangFlow would answer the rest with its home page, which a client takes for a reply.
@guarded.api_route("/v1/{rest:path}", methods=["GET", "POST", "DELETE"], include_in_schema=False)
async def unknown_route(rest: str, http: Request) -> Response:
    advice = "POST to /v1/search, /v1/chat/completions or /v1/responses."
    if rest.startswith("v1/"):
        advice = "This client adds /v1 itself, so take it off the base URL."
    raise ApiError(404, "route_not_found", f"There is no {http.method} /v1/{shorten(rest, 60)}. {advice}")


def _start(call: FlowCall, http: Request, stream: bool = False) -> FlowJob:
    call.validate(is_streamed=stream)
    return FlowJob(call, http.state.account, disconnection(http))


async def _endpoints(http: Request) -> dict[str, int]:
    saved: dict[str, int] = await http.state.account.endpoints()
    return saved | ({NO_SEARCH: 0} if host.runtime().settings.model else {})


def _shaped(body: BodyT, call: FlowCall) -> BodyT:
    """A front end's own task gets no list of sources, which would become part of a chat's title."""
    return body.model_copy(update={"model": None, "append_sources": False}) if call.housekeeping else body


def _model_entry(name: str, saved: dict[str, int]) -> dict[str, Any]:
    flow = endpoint_of(name)
    return {"id": name, "object": "model", "created": saved[flow], "owned_by": "citewell", "flow": flow}
