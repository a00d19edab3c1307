"""The one chat bubble of a run: steps, then streamed text, then the checked answer with its source cards."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from lfx.schema.content_block import ContentBlock
from lfx.schema.content_types import ToolContent
from lfx.schema.message import Message

from citewell.errors import CitewellError
from citewell.events import Event, Listener, Progress, Token, ToolCalled
from citewell.langflow import internals
from citewell.langflow.cards import Links, source_cards, with_document_links
from citewell.langflow.codec import PREVIEW_CHARACTERS
from citewell.langflow.internals import in_playground
from citewell.langflow.visitors import failure_for_visitors, without_settings
from citewell.markdown import escape, fenced
from citewell.readable import in_words, readable
from citewell.records import Run
from citewell.text import shorten

_CONTEXT_KEY = "citewell_bubble"
# The playground percent-decodes a message before it renders it. That would break links, and turn `%21[` in a
# page's text into an image. It leaves alone a message with a stray "%", as in this invisible definition.
_NO_DECODING = "[%]: #"
# The playground renders a JSON reply as Markdown too. These occur only in its strings.
_MARKUP_IN_JSON = re.compile(r"!(?=\[|%5b)|<|%(?=21|3c)", re.IGNORECASE)
# The playground shows a step's text as code if a line is any longer.
_STEP_LINE_CHARACTERS = 120
_SAVE_SECONDS = 1
# After Stop, the playground keeps what has streamed and hears nothing more.
_DRAFT = "*Draft: unfinished, and not checked.*"
_CUT_OFF = "**This answer was cut off, and its claims were not checked.**"
_NO_ANSWER = "**This run was stopped before it had an answer.**"


class Bubble:
    """A run's chat message. It is stored as "cut off" until the run ends, in case the server dies first."""

    def __init__(self) -> None:
        # Stored with an answer that may never be finished.
        self.metadata: dict[str, Any] = {}
        self._steps: list[ToolContent] = []
        self._text = ""
        self._stored: Message | None = None
        self._last_step_at = self._saved_at = time.monotonic()
        self._saved_text = ""

    @classmethod
    def of(cls, node: Any) -> "Bubble":
        bubble: Bubble = node.ctx.setdefault(_CONTEXT_KEY, cls())
        return bubble

    @asynccontextmanager
    async def showing_events(self, node: Any) -> AsyncIterator[Listener]:
        """Show a stage's events in order while it runs, if anyone is watching."""
        if not internals.is_watched(node):
            yield lambda event: None
            return
        events: asyncio.Queue[Event | None] = asyncio.Queue()

        async def show_all() -> None:
            while event := await self._next(events, node):
                await self._show(event, node)
            if self._text != self._saved_text:
                await self._save(node)

        showing = asyncio.create_task(show_all())
        try:
            yield events.put_nowait
        finally:
            events.put_nowait(None)
            await showing

    def final(self, run: Run, response: dict[str, Any], links: Links, *, as_json: bool) -> Message:
        """The message for Chat Output, which takes the place of the streamed one."""
        self._stored, message = None, self._stored or Message()
        cards = source_cards(run, links) if run.answer else []
        message.content_blocks = _groups(Steps=self._steps, Sources=cards)
        message.text = _message_text(run, response, links, as_json=as_json)
        message.session_metadata = _without_page_bodies(response) if in_playground() else dict(response)
        message.properties.state = "complete"
        self._steps, self._text, self._saved_text = [], "", ""
        return message

    async def fail(self, node: Any, error: Exception) -> bool:
        """End the bubble with the cause. False if LangFlow should report the error too, in its own way."""
        is_visitor = internals.is_visitor(node.graph)
        is_explained = is_visitor or (in_playground() and isinstance(error, CitewellError))
        if not (internals.is_watched(node) and (is_explained or self._stored)):
            return False
        cause = failure_for_visitors(error) if is_visitor else f"{node.display_name}: {error}"
        notice = f"\N{WARNING SIGN} {escape(cause)}" if is_explained else ""
        await internals.show_message(node, await self._save(node, notice))
        if is_explained:
            internals.end_in_failure(node, cause)
        return is_explained

    async def _next(self, events: asyncio.Queue[Event | None], node: Any) -> Event | None:
        """Store new text once a second while waiting, also if the model has stalled."""
        if self._text != self._saved_text:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._saved_at + _SAVE_SECONDS - time.monotonic()):
                    return await events.get()
            await self._save(node)
        return await events.get()

    async def _show(self, event: Event, node: Any) -> None:
        match event:
            case Progress() | ToolCalled():
                self._steps.append(_step(event, time.monotonic() - self._last_step_at, node))
                await self._show_live(node)
            case Token(text):
                if not self._stored:
                    await self._show_live(node)
                chunk = text if self._text or not in_playground() else f"{_NO_DECODING}\n\n{_DRAFT}\n\n{text}"
                self._text += text
                internals.show_token(node, self._stored, chunk)
        self._last_step_at = time.monotonic()

    async def _show_live(self, node: Any) -> None:
        message = self._stored or await self._save(node)
        _fill(message, self._steps, "", "partial")
        await internals.show_message(node, message)

    async def _save(self, node: Any, notice: str = "") -> Message:
        # The label comes first, since the text may end within a table or a block of code.
        label = _CUT_OFF if self._text else "" if notice else _NO_ANSWER
        text = "\n\n".join(filter(None, [_NO_DECODING, notice, label, self._text]))
        # Left without a session id, LangFlow would take the session's name for a UUID.
        message = self._stored or Message(
            sender="Machine", sender_name="AI", session_id=node.graph.session_id
        )
        _fill(message, self._steps, text, "complete")
        message.session_metadata = dict(self.metadata)
        self._saved_text, self._saved_at = self._text, time.monotonic()
        self._stored = await internals.store_message(node, message)
        return self._stored


def _fill(message: Message, steps: list[ToolContent], text: str, state: str) -> None:
    # Appending to the blocks of a message that was sent before loses steps.
    message.content_blocks = _groups(Steps=steps)
    message.text = text
    message.properties.state = state


def _step(event: Progress | ToolCalled, seconds: float, node: Any) -> ToolContent:
    told = in_words(event)
    details = map(without_settings, told.details) if internals.is_visitor(node.graph) else told.details
    lines = [f"- {_within_a_line(detail)}" for detail in details if detail]
    spent = event.step.duration_ms if isinstance(event, ToolCalled) else round(seconds * 1000)
    return ToolContent(name=told.title, output="\n".join(lines), duration=spent or 1)


def _within_a_line(text: str) -> str:
    fitting = (escape(shorten(text, length)) for length in range(_STEP_LINE_CHARACTERS, 0, -10))
    return next(line for line in fitting if len(line) + len("- ") <= _STEP_LINE_CHARACTERS)


def _groups(**contents: Sequence[Any]) -> list[ContentBlock]:
    """Only what is in a group is still shown after the page is loaded again."""
    return [ContentBlock(title=title, contents=list(items)) for title, items in contents.items() if items]


def _without_page_bodies(response: dict[str, Any]) -> dict[str, Any]:
    """The playground stores each message's metadata and loads it again, but never shows it."""
    pages = [page | {"text": page["text"][:PREVIEW_CHARACTERS]} for page in response.get("pages", [])]
    return response | ({"pages": pages} if pages else {})


def _message_text(run: Run, response: dict[str, Any], links: Links, *, as_json: bool) -> str:
    if as_json and not in_playground():
        text = json.dumps(response, ensure_ascii=False)
        return _MARKUP_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    if as_json:
        text = fenced(json.dumps(response, ensure_ascii=False, indent=2), "json")
    elif in_playground():
        # The cards list the sources.
        text = readable(with_document_links(run, links), with_sources=False)
    else:
        text = readable(run)
    return undecoded(text)


def undecoded(text: str) -> str:
    """Markdown that the playground will show as it is."""
    return f"{text}\n\n{_NO_DECODING}" if re.search("%[0-9a-fA-F]{2}", text) else text
