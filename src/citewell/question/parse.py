"""A flow's input, whether prose or JSON, as a validated Run."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from citewell.errors import BadRequest
from citewell.languages import detect_language
from citewell.question.conversation import bounded_history, read_messages
from citewell.question.fields import MAX_QUERIES, MAX_URLS, Fields, unknown_fields
from citewell.records import Generation, Request, Run, Turn, Upload
from citewell.urls import URL_IN_TEXT, find_urls

MAX_INPUT_CHARACTERS = 1_000_000
MAX_QUESTION_CHARACTERS = 8000
MAX_INSTRUCTION_CHARACTERS = 32_000
MAX_DEPTH = 40
SUMMARISE = "Summarise the attached files."

# Terminal colours, control characters and halves of surrogate pairs, which cannot all be stored.
_UNSTORABLE = re.compile("\x1b\\[[0-9;]{0,20}m|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufeff]")
_REQUEST_KEY = re.compile(r"[{,]\s*[\"'“]?(?:query|messages|urls|tool)[\"'”]?\s*:")
_JSON_OPENING = re.compile(r"\{\s*(?:[\"'“]|\Z)|\[\s*\"https?://")
# A request copied from a manual. Read as prose, it would lose its filters without a word.
_WRAPPED = re.compile(r"(?:```(?:json)?\s*+)?(?://[^\n]*+\s*+)*+(\{.*\})(?:\s*+```)?", re.DOTALL)
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]{0,20}://\S*", re.IGNORECASE)


def parse_request(text: str, uploads: Sequence[Upload] = (), history: Sequence[Turn] = ()) -> Run:
    """Read a question or a JSON request. `history` is used only if the input has no conversation itself.

    >>> parse_request('{"query": "Why is the sky blue?", "country": "gb"}').request.country
    'GB'
    """
    if len(text) > MAX_INPUT_CHARACTERS:
        raise BadRequest(f"The input is over {MAX_INPUT_CHARACTERS:,} characters. Send fewer messages.")
    text = _storable(text).strip()
    sent = _json_request(text)
    values = {"query": text} if sent is None else sent
    has_uploads = any(not upload.turns_ago for upload in uploads)
    request = _request(values, history, has_uploads=has_uploads).replace(sent_as_json=sent is not None)
    language = request.language_preference or detect_language(URL_IN_TEXT.sub("", request.query))
    run = Run(request=request, question=request.query, language=language, uploads=list(uploads))
    return run.warn(*unknown_fields(values))


def request_from(mapping: Mapping[str, Any]) -> Request:
    """Validate the fields of a JSON request. Raises BadRequest."""
    return _request(_storable(mapping), (), has_uploads=False).replace(sent_as_json=True)


def _storable(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise BadRequest(f"The request is nested over {MAX_DEPTH} levels deep. Flatten it.")
    if isinstance(value, str):
        return _UNSTORABLE.sub(" ", value)
    if isinstance(value, Mapping):
        return {_storable(str(key)): _storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item, depth + 1) for item in value]
    return value


def _json_request(text: str) -> dict[str, Any] | None:
    """The fields of a JSON input, or None for prose, which may itself start with a brace or a bracket."""
    if (wrapped := _WRAPPED.fullmatch(text)) and _REQUEST_KEY.search(wrapped[1]):
        text = wrapped[1]
    if not text.startswith(("{", "[")):
        return None
    try:
        value = _storable(json.loads(text, strict=False))
    except (ValueError, RecursionError) as error:
        words_follow = re.search(r"[}\]][^{}\[\]\"\w]*\w[^{}\[\]\"]*\Z", text[-MAX_QUESTION_CHARACTERS:])
        if (text[0] == "{" and _REQUEST_KEY.search(text)) or (_JSON_OPENING.match(text) and not words_follow):
            raise BadRequest(
                f'The input is not valid JSON ({error}). Send a plain question or {{"query": "..."}}.'
            ) from None
        return None
    if isinstance(value, dict):
        return value
    if all(isinstance(item, str) for item in value):
        return {"urls": value}
    return {"messages": value} if all(isinstance(item, dict) and "role" in item for item in value) else None


def _request(values: dict[str, Any], session: Sequence[Turn], *, has_uploads: bool) -> Request:
    fields = Fields.read(values)
    queries = [query.strip() for query in fields.query if query.strip()]
    turns, instructions = read_messages(fields.messages, "messages")
    if turns and not queries:
        if turns[-1].role != "user":
            raise BadRequest("messages must end with the user's question. Add a message with role user.")
        queries = [turns[-1].content] if turns[-1].content else []
        turns = turns[:-1]
    earlier = [*read_messages(fields.history, "history")[0], *turns]
    if not fields.messages and not fields.history:
        earlier = [turn.replace(content=_storable(turn.content)) for turn in session]

    summarise = has_uploads and not queries and not fields.urls and not fields.tool
    queries = queries or [SUMMARISE if summarise else _implied_query(fields, values)]
    queries = list(dict.fromkeys([*queries, *filter(None, map(str.strip, fields.more_queries))]))
    urls = list(dict.fromkeys([*map(str.strip, fields.urls), *_urls_in(queries[0])]))
    instruction = "\n\n".join(filter(None, [fields.instructions.strip(), *instructions]))
    _limit("query", len(queries), MAX_QUERIES, "queries")
    _limit("query", max(map(len, queries)), MAX_QUESTION_CHARACTERS, "characters")
    _limit("urls", len(urls), MAX_URLS, "URLs")
    _limit("instructions", len(instruction), MAX_INSTRUCTION_CHARACTERS, "characters")

    given = dict(fields)
    composed = {
        "query": queries[0],
        "more_queries": queries[1:],
        "history": bounded_history(earlier),
        "instructions": instruction,
        "urls": urls,
        "search_scope": fields.search_scope or ("documents" if fields.subfolder else "both"),
        "generation": Generation.model_validate(given),
    }
    return Request.model_validate(given | composed)


def _implied_query(fields: Fields, values: Mapping[str, Any]) -> str:
    """What stands for the question in a request that names only a tool or URLs."""
    if fields.tool:
        asked = fields.arguments.get("query") or fields.arguments.get("question")
        return asked if isinstance(asked, str) else fields.tool
    if fields.urls:
        return "Summarise these pages."
    hint = "".join(f" {warning}" for warning in unknown_fields(values))
    raise BadRequest(f'query is empty. Send a question, or JSON with "query" or "messages".{hint}')


def _urls_in(query: str) -> list[str]:
    # In a bare list, an address of any scheme is meant for the reader, which says why it cannot open it.
    words = query.split()
    if all(_ADDRESS.fullmatch(word) for word in words):
        return [url for word in words for url in find_urls(word)[:1] or [word]]
    return find_urls(query)


def _limit(field: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise BadRequest(f"{field} has {size:,} {unit}, over the limit of {most:,}. Shorten it.")
