"""Messages in OpenAI's form, and what is kept of a conversation: its last turns, and what they cited."""

from collections.abc import Sequence
from itertools import accumulate
from operator import or_
from typing import Any
from urllib.parse import unquote

from citewell.domains import DomainFilter
from citewell.errors import BadRequest
from citewell.markers import find_markers, without_markers
from citewell.reading.local import uploads_of
from citewell.records import Chunk, Passage, Request, Run, Turn
from citewell.settings import Settings
from citewell.urls import FOLDER_PREFIX, UPLOAD_PREFIX

HISTORY_TURNS = 10
TURN_CHARACTERS = 2000
HISTORY_CHARACTERS = 8000
# The last answer's evidence is kept whole, and older evidence up to this.
EVIDENCE_TOKENS = 4000

_FILE_PARTS = ("file", "input_file", "file_url")


def read_messages(messages: Sequence[Any], field: str) -> tuple[list[Turn], list[str]]:
    """The turns of user and assistant, and the text of the system messages. Tool results are left out."""
    turns, instructions = [], []
    for index, message in enumerate(messages):
        where = f"{field}[{index}]"
        if not isinstance(message, dict):
            raise BadRequest(f'{where} must be an object such as {{"role": "user", "content": "..."}}.')
        role, content = message.get("role"), message.get("content")
        text = _text_of(content, where)
        if role in ("system", "developer"):
            instructions.append(text)
        elif role in ("user", "assistant"):
            has_file = isinstance(content, list) and any(
                isinstance(part, dict) and part.get("type") in _FILE_PARTS for part in content
            )
            turns.append(Turn(role=role, content=text, quotes_upload=has_file))
        elif role not in ("tool", "function"):
            raise BadRequest(f"{where}.role must be user, assistant, system or developer.")
    return turns, instructions


def _text_of(content: Any, where: str) -> str:
    texts = []
    for part in content if isinstance(content, list) else [content]:
        text = part.get("text") if isinstance(part, dict) else part
        if not isinstance(text, str | None):
            raise BadRequest(f"{where}.content must be a string, a list of text parts or null.")
        texts.append(text or "")
    return "\n".join(filter(None, texts)).strip()


def bounded_history(turns: Sequence[Turn]) -> list[Turn]:
    """The latest turns that fit, without the markers of earlier answers, whose numbers are now void."""
    # Any later answer may repeat an upload, even once the turn that shows it has been cut.
    uploaded = any(turn.quotes_upload or UPLOAD_PREFIX in turn.content for turn in turns)
    kept: list[Turn] = []
    room, evidence = HISTORY_CHARACTERS, 0
    for turn in reversed(turns[-HISTORY_TURNS:]):
        text, answered = turn.content[: 2 * TURN_CHARACTERS], turn.role == "assistant"
        text = (without_markers(text) if answered else text)[:TURN_CHARACTERS].strip()
        room -= len(text)
        if room < 0:
            break
        if text:
            cited = turn.cited if evidence < EVIDENCE_TOKENS else []
            evidence += sum(passage.token_estimate for passage in cited)
            kept.append(turn.replace(content=text, quotes_upload=uploaded and answered, cited=cited))
    # An answer that was cut may have quoted the folder, and those that are left may repeat it.
    if sum(turn.role == "assistant" for turn in kept) < sum(turn.role == "assistant" for turn in turns):
        kept = [turn.replace(quotes_folder=turn.role == "assistant") for turn in kept]
    return kept[::-1]


def cited_passages(answer: str, chunks: Sequence[Chunk]) -> list[Passage]:
    """The chunks that an answer cites, without the numbers and scores that they had in its run."""
    cited = {marker[1] for marker in find_markers(answer, {chunk.chunk_id for chunk in chunks})}
    return [Passage(**chunk.model_dump(exclude={"score"})) for chunk in chunks if chunk.chunk_id in cited]


def with_permitted_evidence(run: Run, settings: Settings) -> Run:
    """Drop the earlier evidence that this request or caller may not use, and flag answers from the folder."""
    request, files = run.request, uploads_of(run)
    if not request.history:
        return run
    domains = DomainFilter.effective(request, settings)
    folder = f"{FOLDER_PREFIX}{request.subfolder}/" if request.subfolder else FOLDER_PREFIX

    def is_permitted(passage: Passage) -> bool:
        if passage.url.startswith(UPLOAD_PREFIX):
            return passage.url in files
        if passage.url.startswith(FOLDER_PREFIX):
            return (
                bool(settings.folder)
                and request.search_scope != "web"
                and unquote(passage.url).startswith(folder)
            )
        is_in_scope = request.search_scope != "documents" and run.dates.permits(passage.published_date)
        return is_in_scope and domains.permits(passage.url)

    def quotes_folder(turn: Turn) -> bool:
        if turn.role == "user" or searches_only_the_folder(request, settings):
            return False
        # An answer whose evidence is not remembered may have come from anywhere.
        is_unknown = bool(settings.folder) and (turn.quotes_folder or not turn.cited)
        return is_unknown or any(passage.url.startswith(FOLDER_PREFIX) for passage in turn.cited)

    # Any later answer may repeat what one took from the folder, whatever it cites.
    flags = accumulate(map(quotes_folder, request.history), or_)
    history = [
        turn.replace(cited=list(filter(is_permitted, turn.cited)), quotes_folder=flag and turn.role != "user")
        for turn, flag in zip(request.history, flags, strict=True)
    ]
    return run.with_request(request.replace(history=history))


def searches_only_the_folder(request: Request, settings: Settings) -> bool:
    """Whether the request's queries stay on this machine."""
    return request.search_scope == "documents" or settings.provider_names == ["folder"]
