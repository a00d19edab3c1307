"""The state that the nodes of one LangFlow process share: the Runtime, and the current API call."""

import asyncio
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context, ContextVar
from dataclasses import dataclass

from citewell.events import Listener
from citewell.models.local import LocalModels
from citewell.records import Run, Upload
from citewell.runtime import Runtime


@dataclass
class Caller:
    """An API call that follows the flow which it started."""

    on_event: Listener
    # The run as the last Citewell node left it.
    run: Run | None = None
    # The files attached to the call's messages.
    uploads: Sequence[Upload] = ()


CALLER: ContextVar[Caller | None] = ContextVar("citewell_caller", default=None)

# The messages of the latest failures that have their line in the log.
LOGGED_FAILURES: deque[str] = deque(maxlen=100)

_runtimes: dict[asyncio.AbstractEventLoop, tuple[Runtime, asyncio.Task[None]]] = {}


@contextmanager
def calling(on_event: Listener, uploads: Sequence[Upload]) -> Iterator[Caller]:
    caller = Caller(on_event, uploads=uploads)
    CALLER.set(caller)
    try:
        yield caller
    finally:
        # LangFlow keeps a run's context variables for five minutes more, and so all that they hold.
        caller.on_event, caller.run, caller.uploads = lambda event: None, None, ()


def runtime() -> Runtime:
    """The running event loop's own Runtime, which is closed when the loop ends its tasks."""
    loop = asyncio.get_running_loop()
    if loop not in _runtimes:
        # A host may also close a loop and leave its tasks pending.
        for closed in [other for other in _runtimes if other.is_closed()]:
            del _runtimes[closed]
        made = Runtime()
        _runtimes[loop] = made, loop.create_task(_close_at_the_end(made), context=Context())
        made.get(LocalModels).load_in_background()
    return _runtimes[loop][0]


async def _close_at_the_end(runtime: Runtime) -> None:
    try:
        async with runtime:
            await asyncio.Future()
    finally:
        for loop in [loop for loop, (own, _) in _runtimes.items() if own is runtime]:
            del _runtimes[loop]
