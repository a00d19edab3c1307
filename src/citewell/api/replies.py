"""A run as an HTTP reply: JSON or server-sent events, shaped by a writer for each API."""

import asyncio
import json
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any
from uuid import uuid4

from fastapi.responses import Response, StreamingResponse

from citewell.api.errors import body_of
from citewell.api.job import FlowJob
from citewell.errors import ApiError
from citewell.events import Event, SourcesFixed, Token
from citewell.records import Run

KEEP_ALIVE_SECONDS = 10


def encoded(value: Any) -> str:
    """Only ASCII, as some clients split a stream's lines at U+2028 too. Dates are written as ISO 8601."""
    return json.dumps(value, separators=(",", ":"), default=str)


def json_response(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encoded(body), status, headers, "application/json")


def frame(data: Any, event: str | None = None) -> str:
    return (f"event: {event}\n" if event else "") + f"data: {encoded(data)}\n\n"


class ReplyWriter(ABC):
    """Shapes one run, as a whole reply or as server-sent events."""

    def __init__(self, model: str) -> None:
        self.model, self.id, self.created = model, uuid4().hex, int(time.time())

    @abstractmethod
    def whole(self, run: Run) -> dict[str, Any]: ...

    @abstractmethod
    def on(self, event: Event) -> Iterator[str]:
        """The frames for an event. SourcesFixed comes before the first Token."""

    @abstractmethod
    def finish(self, run: Run) -> Iterator[str]: ...

    def fail(self, error: ApiError) -> Iterator[str]:
        # Without the event's name, Perplexity's SDK ends the stream as if all were well.
        yield frame(body_of(error), "error")


async def reply_to(job: FlowJob, writer: ReplyWriter, *, stream: bool) -> Response:
    """A stream's status waits for its first frame, so a run that fails before then gets an HTTP error."""
    if not stream:
        return json_response(writer.whole(await job.result()))
    frames = _frames(job, writer)
    first = await anext(frames)

    async def body() -> AsyncIterator[str]:
        yield first
        try:
            async for text in frames:
                yield text
        except ApiError as error:
            yield "".join(writer.fail(error))

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(body(), media_type="text/event-stream", headers=headers)


async def _frames(job: FlowJob, writer: ReplyWriter) -> AsyncIterator[str]:
    now = asyncio.get_running_loop().time
    due, has_text = now() + KEEP_ALIVE_SECONDS, False
    while not job.is_drained:
        events = await job.next_events(until=due)
        has_text = has_text or any(isinstance(event, Token) for event in events)
        text = "".join(frame for event in events for frame in writer.on(event))
        if text or now() >= due:
            yield text or ": keep-alive\n\n"
            due = now() + KEEP_ALIVE_SECONDS
    run = await job.result()
    # A stock model node gives its text only at the end.
    events = [] if has_text else [SourcesFixed(run), Token(run.answer)]
    yield "".join([*(frame for event in events for frame in writer.on(event)), *writer.finish(run)])
