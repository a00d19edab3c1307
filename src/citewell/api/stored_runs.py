"""Runs that outlive their reply: stored responses of the Agent API, and async chat completions."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from copy import copy
from typing import Any
from uuid import UUID, uuid5

from fastapi import Request, Response
from pydantic import BaseModel, Field

from citewell.api.auth import guarded_router
from citewell.api.bodies import ChatBody
from citewell.api.chat import ChatWriter
from citewell.api.errors import invalid
from citewell.api.flow_call import FlowCall
from citewell.api.job import FlowJob, disconnection, flow_for
from citewell.api.replies import ReplyWriter, encoded, json_response
from citewell.api.responses import response_head
from citewell.errors import ApiError
from citewell.langflow import host
from citewell.langflow.internals.jobs import AlreadyStored, RunKind, StoredRun, StoredRuns
from citewell.records import Run
from citewell.text import shorten

RESPONSE: RunKind = "citewell_response"
_CHAT: RunKind = "citewell_chat"
_POLL_SECONDS = 1

router = guarded_router()


class AsyncChatBody(BaseModel):
    request: ChatBody
    idempotency_key: str | None = Field(
        None,
        pattern=r"^[ -~]{1,255}$",
        description="A request with a key that is known starts no second run.",
    )


async def start_stored(
    http: Request, kind: RunKind, call: FlowCall, writer: ReplyWriter, *, in_background: bool
) -> FlowJob:
    """Start a validated request, and store how it ends. In the background, it outlives the connection."""
    runs, run_id, account = _runs(http, kind), UUID(writer.id), http.state.account
    # A front end's own task, such as a title, runs no flow.
    flow_id = UUID(int=0) if call.housekeeping else (await flow_for(call, account)).id
    await runs.create(run_id, flow_id, writer.model)

    async def store_end(running: Awaitable[Run]) -> Run:
        async with runs.heartbeat(run_id):
            try:
                run = await running
                # As text, since PostgreSQL's JSON refuses some characters. The writer may be streaming.
                result = encoded({"reply": copy(writer).whole(run), "messages": call.sent_messages})
                await runs.end(run_id, "completed", result={"json": result})
                return run
            except ApiError as error:
                await runs.end(
                    run_id, "failed", error={"type": error.kind, "message": shorten(str(error), 2000)}
                )
                raise
            except asyncio.CancelledError:
                await runs.end(run_id, "failed" if in_background else "cancelled")
                raise

    ended = _withdrawal(runs, run_id) if in_background else disconnection(http)
    return FlowJob(call, account, ended, around=store_end)


async def _withdrawal(runs: StoredRuns, run_id: UUID) -> None:
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        # A database that is away for a moment does not end the run.
        with suppress(ApiError):
            if await runs.is_withdrawn(run_id):
                return


def _runs(http: Request, kind: RunKind) -> StoredRuns:
    return StoredRuns(http.state.account.id, kind, host.runtime().settings.stored_run_days)


async def _get(http: Request, kind: RunKind, name: str) -> StoredRun:
    """Raises ApiError. Another user's run is as unknown as one that never was."""
    with suppress(ValueError):
        if run := await _runs(http, kind).get(UUID(name.removeprefix("resp_").removeprefix("chatcmpl-"))):
            return run
    days = host.runtime().settings.stored_run_days
    advice = f"A run is kept for {days:g} days, and only if its request had background or store set."
    raise ApiError(404, "not_stored", f"There is no stored run {shorten(name, 60)!r}. {advice}")


async def earlier_messages(response_id: str, http: Request) -> list[dict[str, Any]]:
    """The conversation up to and with a stored response."""
    run = await _get(http, RESPONSE, response_id)
    if run.status != "completed":
        raise invalid(f"previous_response_id names a response that is {run.status}, and has no answer.")
    said = run.result["reply"]["output"][-1]["content"][0]["text"]
    return [*run.result["messages"], {"role": "assistant", "content": said}]


@router.get("/responses/{response_id}")
@router.get("/v1/agent/{response_id}")
@router.get("/v1/responses/{response_id}")
async def retrieve_response(response_id: str, http: Request) -> Response:
    """A response that was made with `background` or `store`. Poll it while `status` is `in_progress`."""
    run = await _get(http, RESPONSE, response_id)
    if run.status == "completed":
        return json_response(run.result["reply"])
    error = {"error": run.error | {"code": run.error["type"]}} if run.error else {}
    head = response_head(run.id.hex, run.model, run.created_at)
    return json_response(head | {"status": run.status, "output": [], "store": True} | error)


@router.post("/responses/{response_id}/cancel")
@router.post("/v1/agent/{response_id}/cancel")
@router.post("/v1/responses/{response_id}/cancel")
async def cancel_response(response_id: str, http: Request) -> Response:
    """Stop a background response. The worker that has it sees this within a second."""
    run = await _get(http, RESPONSE, response_id)
    if run.status in ("completed", "failed"):
        raise invalid(f"The response has {run.status}, so it cannot be cancelled.")
    await _runs(http, RESPONSE).end(run.id, "cancelled")
    head = response_head(run.id.hex, run.model, run.created_at)
    return json_response(head | {"response_id": head["id"], "status": "cancelling", "output": []})


@router.delete("/responses/{response_id}")
@router.delete("/v1/responses/{response_id}")
async def delete_response(response_id: str, http: Request) -> Response:
    """Forget a stored response now."""
    await _runs(http, RESPONSE).delete((await _get(http, RESPONSE, response_id)).id)
    return json_response({"id": response_id, "object": "response", "deleted": True})


@router.post("/async/chat/completions")
async def start_chat(body: AsyncChatBody, http: Request) -> Response:
    """Start a chat completion that outlives the connection."""
    asked = body.request.model_copy(update={"stream": False})
    call = asked.flow_call()
    call.validate()
    writer = ChatWriter(call.name, asked)
    if body.idempotency_key:
        writer.id = uuid5(http.state.account.id, body.idempotency_key).hex
    # Looking first only spares LangFlow's log the refused insert.
    if not await _runs(http, _CHAT).get(UUID(writer.id)):
        with suppress(AlreadyStored):
            await start_stored(http, _CHAT, call, writer, in_background=True)
    return await retrieve_chat(writer.id, http)


@router.get("/async/chat/completions")
async def list_chats(http: Request) -> Response:
    """The caller's latest 100 async chat completions."""
    runs = await _runs(http, _CHAT).latest()
    return json_response({"requests": [_async_chat(run) for run in runs], "next_token": None})


@router.get("/async/chat/completions/{completion_id}")
async def retrieve_chat(completion_id: str, http: Request) -> Response:
    """An async chat completion. It has its `response` once `status` is `COMPLETED`."""
    return json_response(_async_chat(await _get(http, _CHAT, completion_id)))


def _async_chat(run: StoredRun) -> dict[str, Any]:
    return {
        "id": f"chatcmpl-{run.id.hex}",
        "model": run.model,
        "status": "FAILED" if run.status == "cancelled" else run.status.upper(),
        "created_at": run.created_at,
        "started_at": run.created_at,
        "completed_at": run.ended_at if run.status == "completed" else None,
        "failed_at": run.ended_at if run.error else None,
        "error_message": run.error and run.error["message"],
        "response": run.result.get("reply"),
    }
