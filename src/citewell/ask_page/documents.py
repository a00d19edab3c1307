"""A user's own document, around the passage that an answer cites. Only its text or picture is shown."""

import asyncio
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from markupsafe import Markup

from citewell.ask_page.auth import not_found
from citewell.ask_page.citing import quote_in
from citewell.ask_page.pdf_picture import PdfPicture, draw
from citewell.ask_page.prose import Prose, find_lines
from citewell.ask_page.threads import Answer
from citewell.langflow import host
from citewell.langflow.cards import Links
from citewell.langflow.internals.database import UserData
from citewell.markers import code_spans
from citewell.reading.failures import NotRead
from citewell.reading.formats import format_of
from citewell.reading.formats.isolation import run_isolated
from citewell.reading.library.library import Library
from citewell.reading.parsing import parse
from citewell.records import Chunk, Download, Page
from citewell.urls import is_local

# On each side of the passage.
_SHOWN_CHARACTERS = 15_000
_AS_READ = "This is the passage as it was read."
_TABLE_HEAD = re.compile(r"^\|.*\n\|[-:| ]+\n(?=(?:\|.*\n)*+\Z)", re.MULTILINE)


@dataclass(frozen=True)
class DocumentView:
    chunk: Chunk
    html: Markup
    picture: PdfPicture | None = None
    # Whether more of the document lies around it.
    is_cut: bool = False
    note: str = ""
    # The whole file's address, from the page's base.
    original: str = ""


async def document_view(answer: Answer, chunk_id: str, claim_number: int, store: UserData) -> DocumentView:
    chunk = next((chunk for chunk in answer.chunks if chunk.chunk_id == chunk_id), None)
    if not (chunk and is_local(chunk.url)):
        raise not_found()
    sentence = quote_in(chunk, dict(enumerate(answer.claims)).get(claim_number))
    passage = Prose(chunk.text)
    passage.mark(sentence)
    as_read = DocumentView(chunk, passage.html())
    try:
        body = await _content(chunk.url, answer, store)
    except (NotRead, OSError):
        return replace(as_read, note=f"The file is no longer there. {_AS_READ}")
    links = Links({url: file.path for url, file in answer.documents.items()})
    as_read = replace(as_read, original=f"..{links.path_to(chunk)}")
    if chunk.is_computed:
        return replace(as_read, note="This was computed from the file's rows.")
    if format_of(body, chunk.url) == "pdf" and (page := chunk.anchor.removeprefix("#page=")).isdecimal():
        with suppress(NotRead):
            drawn = await asyncio.to_thread(
                run_isolated, partial(draw, body, int(page), sentence or chunk.text), threading.Event()
            )
            return replace(as_read, picture=PdfPicture.model_validate_json(drawn))
    file = Download(url=chunk.url, final_url=chunk.url, content_type="", body=body)
    document = await parse(file, host.runtime().settings.ocr_languages)
    if around := await asyncio.to_thread(_around, document, chunk, sentence):
        return replace(as_read, html=around[0], is_cut=around[1])
    return replace(as_read, note=f"The file does not hold these words as they stand. {_AS_READ}")


async def _content(url: str, answer: Answer, store: UserData) -> bytes:
    runtime = host.runtime()
    if file := answer.documents.get(url):
        return await store.read_file(file.path)
    if not runtime.settings.folder:
        raise FileNotFoundError
    files = runtime.get(Library).files
    return await asyncio.to_thread(lambda: files.locate(url).read_bytes())


def _around(page: Page, chunk: Chunk, sentence: str) -> tuple[Markup, bool] | None:
    """The text around the passage, and whether there is more. None if the passage is not found."""
    text = _part(page, chunk.anchor)
    spans = find_lines(chunk.text, text)
    if not spans:
        return None
    start, end = max(spans[-1][0] - _SHOWN_CHARACTERS, 0), spans[-1][1] + _SHOWN_CHARACTERS
    # Whole lines, unless the passage's own is longer than that.
    start = (text.find("\n", start, spans[-1][0]) + 1 or start) if start else 0
    shown = text[start:end]
    if end < len(text) and "\n" in text[spans[-1][1] : end]:
        shown = shown.rpartition("\n")[0]
    prose = Prose(_opening(text, start) + shown)
    prose.mark(sentence or chunk.text, within=chunk.text)
    return prose.html(), len(shown) < len(text)


def _part(page: Page, anchor: str) -> str:
    """The slide or sheet that the anchor names, else all."""
    for here, following in zip(page.anchors, [*page.anchors[1:], None], strict=False):
        if here.suffix == anchor:
            return page.text[here.offset : following.offset if following else None]
    return page.text


def _opening(text: str, start: int) -> str:
    """The head of the table or code block that goes on at `start`."""
    for opened, closed in code_spans(text):
        if opened < start < closed:
            return text[opened:start].partition("\n")[0] + "\n"
    head = _TABLE_HEAD.search(text, 0, start)
    return head[0] if head else ""
