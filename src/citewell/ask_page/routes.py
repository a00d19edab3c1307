"""The page's routes. Those of `private` reach only the threads of the user who is logged in."""

import asyncio
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from starlette.staticfiles import StaticFiles

from citewell.api.errors import invalid
from citewell.ask_page import views
from citewell.ask_page.answering import ActiveAnswers
from citewell.ask_page.asking import TITLE_CHARACTERS, Submission, ask, has_folder, read_submission
from citewell.ask_page.auth import HEADERS, PageRoute, base_of, not_found, query_value
from citewell.ask_page.documents import document_view
from citewell.ask_page.export import markdown_of
from citewell.ask_page.form import DEPTHS
from citewell.ask_page.live import frames
from citewell.ask_page.pictures import thumbnail
from citewell.ask_page.threads import Threads, ThreadTurn
from citewell.langflow import host
from citewell.text import shorten

public = APIRouter(include_in_schema=False)
private = APIRouter(include_in_schema=False, route_class=PageRoute)

_STATIC = StaticFiles(directory=Path(__file__).with_name("static"))
_KEPT = {"Cache-Control": "private, max-age=86400"}


async def _threads(request: Request) -> Threads:
    threads: Threads = request.state.threads
    return threads


OwnThreads = Annotated[Threads, Depends(_threads)]


async def _thread(thread_id: UUID, threads: OwnThreads) -> list[ThreadTurn]:
    if not (turns := await threads.turns(thread_id)):
        raise not_found()
    return list(map(host.runtime().get(ActiveAnswers).newest, turns))


async def _turn(question_id: UUID, threads: OwnThreads) -> ThreadTurn:
    if not (turn := await threads.turn(question_id)):
        raise not_found()
    return host.runtime().get(ActiveAnswers).newest(turn)


OwnThread = Annotated[list[ThreadTurn], Depends(_thread)]
OwnTurn = Annotated[ThreadTurn, Depends(_turn)]


@public.get("/ask/static/{name}")
async def static(name: str, request: Request) -> Response:
    response = await _STATIC.get_response(name, request.scope)
    response.headers.update(HEADERS | {"Cache-Control": "no-cache"})
    return response


@public.get("/ask/opensearch.xml")
async def opensearch(request: Request) -> Response:
    address = request.url.replace(path=base_of(request).rstrip("/"), query="")
    xml = views.page("opensearch.xml", address=address)
    return Response(xml, headers=HEADERS, media_type="application/opensearchdescription+xml")


@private.get("/ask")
@private.get("/ask/")
async def home(request: Request) -> Response:
    """`q` is asked at once, of the web only. A `draft` waits."""
    asked = query_value(request, "q")
    lacks_model = not host.runtime().settings.model and not await _has_wired_model(request)
    return await _page(
        request,
        [],
        draft=asked or query_value(request, "draft"),
        at_once=bool(asked),
        lacks_model=lacks_model,
    )


@private.get("/ask/threads")
async def thread_list(request: Request, threads: OwnThreads) -> Response:
    words = query_value(request, "find")
    return HTMLResponse(
        views.part("thread_list", await (threads.find(words) if words else threads.latest()), words)
    )


@private.post("/ask/threads")
async def begin_thread(request: Request, threads: OwnThreads) -> Response:
    return _streamed(await ask(request, await read_submission(request), []), threads)


@private.get("/ask/threads/{thread_id}")
async def show_thread(request: Request, thread: OwnThread) -> Response:
    return await _page(request, thread, draft="", at_once=False, lacks_model=False)


@private.post("/ask/threads/{thread_id}")
async def follow_up(request: Request, thread: OwnThread, threads: OwnThreads) -> Response:
    return _streamed(await ask(request, await read_submission(request), thread), threads)


@private.patch("/ask/threads/{thread_id}")
async def rename_thread(request: Request, thread: OwnThread, threads: OwnThreads) -> Response:
    typed = "".join(filter(str.isprintable, str((await request.form()).get("title", ""))))
    if not (title := shorten(typed, TITLE_CHARACTERS)):
        raise invalid("Give the thread a name.")
    for turn in thread:
        await threads.update_question(turn.question.replace(title=title))
    return Response(status_code=204)


@private.delete("/ask/threads/{thread_id}")
async def delete_thread(thread: OwnThread, threads: OwnThreads) -> Response:
    for turn in thread:
        host.runtime().get(ActiveAnswers).stop(turn.question.id)
    await threads.remove([turn.question for turn in thread])
    for path in {file.path for turn in thread for file in turn.question.files}:
        await threads.store.delete_file(path)
    return Response(status_code=204)


@private.get("/ask/turns/{question_id}/live")
async def follow_turn(turn: OwnTurn, threads: OwnThreads) -> Response:
    return _streamed(turn, threads)


@private.post("/ask/turns/{question_id}/stop")
async def stop_turn(turn: OwnTurn, threads: OwnThreads) -> Response:
    host.runtime().get(ActiveAnswers).stop(turn.question.id)
    await threads.update_question(turn.question.replace(is_stopped=True))
    return Response(status_code=204)


@private.post("/ask/turns/{question_id}/retry")
async def retry_turn(request: Request, turn: OwnTurn, threads: OwnThreads) -> Response:
    """A finished answer stays in the thread. A failed or stopped one gives way to the new one."""
    asked = turn.question
    thread = await _thread(asked.thread_id, threads)
    again = next(each for each in thread if each.question.id == asked.id)
    retried = await ask(
        request, Submission(asked.text, asked.depth, asked.fields, [], asked.files), thread, again=again
    )
    if turn.answer.state != "done":
        await threads.remove([asked])
    return _streamed(retried, threads)


@private.get("/ask/turns/{question_id}/answer.md")
async def markdown(turn: OwnTurn) -> Response:
    return Response(
        markdown_of(turn), headers={"Content-Disposition": "attachment"}, media_type="text/markdown"
    )


@private.get("/ask/turns/{question_id}/pictures/{number}")
async def picture(number: int, turn: OwnTurn) -> Response:
    url = turn.answer.images[number].image_url if number in range(len(turn.answer.images)) else None
    if not (url and (drawn := await thumbnail(url, host.runtime()))):
        raise not_found()
    return Response(drawn, headers=_KEPT, media_type="image/webp")


@private.get("/ask/turns/{question_id}/documents/{chunk_id}")
async def document(
    chunk_id: str, turn: OwnTurn, threads: OwnThreads, request: Request, claim: int = -1
) -> Response:
    """A page of its own, whose `main` the side panel shows."""
    view = await document_view(turn.answer, chunk_id, claim, threads.store)
    return HTMLResponse(views.page("document.html", base=base_of(request), view=view))


async def _has_wired_model(request: Request) -> bool:
    flow = await request.state.account.flow(DEPTHS["thorough"].flow)
    return bool(flow and flow.has_wire("chat_model"))


async def _page(request: Request, thread: list[ThreadTurn], **values: Any) -> Response:
    values |= {"user": request.state.account.name, "has_folder": has_folder()}
    latest = await request.state.threads.latest()
    return HTMLResponse(
        await asyncio.to_thread(
            views.page, "ask.html", base=base_of(request), thread=thread, latest=latest, **values
        )
    )


def _streamed(turn: ThreadTurn, threads: Threads) -> Response:
    changes = host.runtime().get(ActiveAnswers).changes(turn, threads)
    return StreamingResponse(
        frames(changes), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
    )
