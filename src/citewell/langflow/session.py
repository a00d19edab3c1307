"""The conversation that a message belongs to, and the files attached to it.

LangFlow keeps the playground's default session and every API call that has no session id in one history. So
a turn is noted in its answer's metadata only when it belongs to a conversation, and only those are read.
"""

from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from citewell.errors import BadRequest
from citewell.langflow import internals
from citewell.langflow.internals import in_playground, stored_messages, stores_messages, upload_folders
from citewell.question.conversation import cited_passages
from citewell.reading.failures import Limits
from citewell.reading.local import uploads_of
from citewell.records import Chunk, Run, Turn, Upload

TURN_KEY = "conversation_turn"
_REMEMBERED_TURNS = 5
_REMEMBERED_FILES = 20
# Other callers' answers may lie between the turns of the default session.
_SEARCHED_MESSAGES = 60


@dataclass(frozen=True)
class Conversation:
    history: list[Turn]
    # The paths of the files that were attached, oldest first, each with how many turns ago that was.
    files: dict[str, int]


@dataclass(frozen=True)
class ThreadHistory:
    """A conversation that its caller stores itself, as the Ask page does, since it may span flows."""

    # The metadata of the earlier answers, newest first.
    answers: list[dict[str, Any]]
    # The paths of the files that come with this question.
    files: list[str]


THREAD: ContextVar[ThreadHistory | None] = ContextVar("citewell_thread", default=None)


def in_conversation(node: Any) -> bool:
    session_id = node.graph.session_id
    has_own_session = session_id and str(session_id) != str(node.graph.flow_id)
    return bool(stores_messages() and (has_own_session or in_playground()))


async def _earlier_answers(node: Any) -> list[dict[str, Any]]:
    if thread := THREAD.get():
        return thread.answers
    if not in_conversation(node):
        return []
    answers = await stored_messages(node.graph, "Machine", node.graph.session_id, _SEARCHED_MESSAGES)
    return [answer.session_metadata or {} for answer in answers]


async def conversation_of(node: Any) -> Conversation:
    noted = [answer for answer in await _earlier_answers(node) if TURN_KEY in answer]
    history: list[Turn] = []
    # An answer that is left out may have quoted the folder.
    is_cut = len(noted) > _REMEMBERED_TURNS
    for response in reversed(noted[:_REMEMBERED_TURNS]):
        turn = response[TURN_KEY]
        history.append(Turn(role="user", content=turn["query"]))
        if answer := response.get("answer"):
            cited = cited_passages(answer, [Chunk(**chunk) for chunk in response.get("chunks", [])])
            flags = {"quotes_upload": turn["had_uploads"], "quotes_folder": is_cut}
            history.append(Turn(role="assistant", content=answer, cited=cited, **flags))
    attached = [
        (path, age) for age, response in enumerate(noted, 1) for path in reversed(response[TURN_KEY]["files"])
    ]
    return Conversation(history, dict(reversed(attached[:_REMEMBERED_FILES])))


async def uploads_in(conversation: Conversation, files: list[str], node: Any) -> dict[str, Upload]:
    """The files of the earlier turns, and then this turn's, by their paths."""
    earlier = {}
    for path in (path for path in conversation.files if path not in files):
        # The user may have deleted it since.
        with suppress(BadRequest):
            earlier[path] = (await _stored_upload(path, node)).replace(turns_ago=conversation.files[path])
    return earlier | {path: await _stored_upload(path, node) for path in files}


def noted_turn(run: Run, files: list[str]) -> dict[str, Any]:
    """A file that could not be read is forgotten, or every later answer would warn of it."""
    unread = {page.url for page in run.pages if not page.scrape_successful}
    urls = list(uploads_of(run))[len(run.uploads) - len(files) :]
    kept = [path for path, url in zip(files, urls, strict=False) if url not in unread]
    return {"query": run.request.query, "files": kept, "had_uploads": bool(run.uploads)}


def attached_files(message: Any) -> list[str]:
    if thread := THREAD.get():
        return thread.files
    return [str(getattr(file, "path", file)) for file in message.files or []]


async def _stored_upload(path: str, node: Any) -> Upload:
    """Read through LangFlow's storage, and only from this flow's or this user's folder."""
    storage = internals.storage()
    folder, name = storage.parse_file_path(path)
    try:
        if folder in upload_folders(node):
            if await storage.get_file_size(folder, name) > (limit := Limits().body_bytes):
                raise BadRequest(f"files: {name!r} is over {limit // 2**20} MB. Send a smaller file.")
            return Upload(name=_without_timestamp(name), content=await storage.get_file(folder, name))
    except (OSError, ValueError):
        pass
    raise BadRequest(
        f"files: {PurePosixPath(path).name!r} is not an upload of this flow. Send it to "
        "/api/v1/files/upload/FLOW_ID, and give the file_path that comes back."
    )


def _without_timestamp(name: str) -> str:
    """LangFlow stores `report.pdf` as `2030-01-31_09-00-00_report.pdf`."""
    *stamp, rest = name.split("_", 2)
    return rest if len(stamp) == 2 and "".join(stamp).replace("-", "").isdigit() else name
