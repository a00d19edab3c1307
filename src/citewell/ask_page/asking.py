"""From a question to an answer under way, in the user's saved flow."""

import asyncio
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

import httpx
from fastapi import Request
from starlette.datastructures import UploadFile

from citewell.api.attachments import MAX_FILES
from citewell.api.errors import invalid, too_large
from citewell.api.flow_call import FlowCall
from citewell.api.job import FlowJob
from citewell.ask_page.answering import ActiveAnswers, Answering
from citewell.ask_page.form import DEPTHS, request_fields
from citewell.ask_page.threads import Answer, Depth, File, Question, Threads, ThreadTurn
from citewell.errors import BadSetup
from citewell.langflow import host, session
from citewell.langflow.capacity import Capacity
from citewell.langflow.importing import import_flows
from citewell.langflow.internals.database import SavedFlow
from citewell.question.parse import SUMMARISE
from citewell.reading.failures import Limits
from citewell.records import Upload
from citewell.search.providers import enabled_providers
from citewell.search.providers.folder import Folder
from citewell.text import shorten

TITLE_CHARACTERS = 120


@dataclass(frozen=True)
class Submission:
    """A question that is about to be asked."""

    text: str
    depth: Depth
    fields: dict[str, Any]
    # Files that came with the form, and those that are stored already.
    uploads: list[Upload]
    files: list[File]


async def read_submission(request: Request) -> Submission:
    limit = Limits().body_bytes
    if int(request.headers.get("content-length", 0)) > MAX_FILES * limit:
        raise too_large(f"Attach at most {MAX_FILES} files of {limit // 2**20} MB each.")
    async with request.form(max_files=MAX_FILES) as form:
        parts = [part for part in form.getlist("files") if isinstance(part, UploadFile)]
        uploads = [await _upload(part, limit) for part in parts]
    depth = next((name for name in DEPTHS if name == form.get("depth", "thorough")), None)
    text, fields = str(form.get("question", "")).replace("\r\n", "\n").strip(), request_fields(form)
    if depth is None:
        raise invalid(f"depth must be one of {', '.join(DEPTHS)}.")
    if not (text or uploads):
        raise invalid("Type a question, or attach a file.")
    return Submission(text or SUMMARISE, depth, fields if text else {"disable_search": True}, uploads, [])


async def _upload(part: UploadFile, limit: int) -> Upload:
    if (part.size or 0) > limit:
        raise too_large(f"{part.filename} is over {limit // 2**20} MB. Attach a smaller file.")
    return Upload(name=shorten(part.filename or "file", 200), content=await part.read())


async def ask(
    request: Request, sent: Submission, thread: list[ThreadTurn], *, again: ThreadTurn | None = None
) -> ThreadTurn:
    """Start the thread's next turn. One that is asked `again` is no part of its own history."""
    threads: Threads = request.state.threads
    endpoint = DEPTHS[sent.depth].flow
    call = FlowCall(None, endpoint, {"query": sent.text, **_within_reach(sent, thread)})
    call.validate()
    with host.runtime().get(Capacity).slot():
        flow = await _flow(request, endpoint)
        files = [await threads.keep_file(upload) for upload in sent.uploads] or sent.files
        if thread and not files and not thread[-1].answer.conversation_turn:
            # That turn ended before its files were read.
            files = thread[-1].question.files
        if (thread or files) and not flow.has_node("RequestParser"):
            call.warnings.append(f"{endpoint} has no Request Parser, so it saw no earlier turn and no file.")
        earlier = [turn.answer.stored() for turn in reversed(thread) if turn is not again]
        context = copy_context()
        context.run(session.THREAD.set, session.ThreadHistory(earlier, [file.path for file in files]))
        # The flow starts before the question is stored, so that the database adds nothing to the wait.
        job = context.run(FlowJob, call, request.state.account, asyncio.Future())
    turn = ThreadTurn(question=_question(call.request.query, sent, files, flow.id, thread), answer=Answer())
    try:
        await threads.add(turn)
    except BaseException:
        job.task.cancel()
        raise
    all_files = [file for each in (*thread, turn) for file in each.question.files]
    host.runtime().get(ActiveAnswers).start(Answering(turn, job, threads, all_files))
    return turn


def has_folder() -> bool:
    return Folder in enabled_providers(host.runtime().settings)


def _within_reach(sent: Submission, thread: list[ThreadTurn]) -> dict[str, Any]:
    """Where no folder is searched, "Documents" means the thread's own files."""
    if sent.fields.get("search_scope") != "documents" or has_folder():
        return sent.fields
    if not (sent.uploads or any(turn.question.files for turn in thread)):
        raise invalid("There are no documents to search. Attach a file, or set CITEWELL_FOLDER.")
    return sent.fields | {"search_scope": None, "disable_search": True}


def _question(
    text: str, sent: Submission, files: list[File], flow_id: UUID, thread: list[ThreadTurn]
) -> Question:
    first = thread[0].question if thread else None
    title = ", ".join(file.name for file in files) if text == SUMMARISE else text
    return Question(
        thread_id=first.thread_id if first else uuid4(),
        title=first.title if first else shorten(title, TITLE_CHARACTERS),
        first_flow_id=first.first_flow_id if first else flow_id,
        flow_id=flow_id,
        text=text,
        depth=sent.depth,
        fields=sent.fields,
        files=files,
    )


async def _flow(request: Request, endpoint: str) -> SavedFlow:
    """A new user has no flows yet, and gets them here."""
    flow: SavedFlow | None = await request.state.account.flow(endpoint)
    if flow is None:
        login = {
            name: request.headers[name] for name in ("cookie", "authorization") if name in request.headers
        }
        transport = httpx.ASGITransport(request.app)
        async with httpx.AsyncClient(
            transport=transport, base_url=str(request.base_url), headers=login
        ) as client:
            await import_flows(client)
        flow = await request.state.account.flow(endpoint)
    if flow is None:
        raise BadSetup(f"None of your flows has the endpoint name {endpoint}. Give it back on the canvas.")
    return flow
