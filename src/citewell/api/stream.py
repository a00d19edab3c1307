"""A run as server-sent events."""

import asyncio
from collections.abc import AsyncIterator

from fastapi.responses import StreamingResponse

from citewell.api.job import FlowJob
from citewell.api.replies import Writer
from citewell.errors import ApiError
from citewell.events import SourcesFixed, Token

KEEP_ALIVE_SECONDS = 10


async def streamed(job: FlowJob, writer: Writer) -> StreamingResponse:
    """The status waits for the first frame, so a run that fails before then gets a proper HTTP error."""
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


async def _frames(job: FlowJob, writer: Writer) -> AsyncIterator[str]:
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
