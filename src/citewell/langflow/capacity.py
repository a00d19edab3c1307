"""Admission control: the limit on a worker's concurrent runs, and a pause between their starts."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from citewell.errors import Busy
from citewell.log import log_failure
from citewell.runtime import Resource, Runtime

# About the time that a run waits for the database before its graph is built.
_PAUSE_SECONDS = 0.02
# About the rounds of the event loop that a request needs to cross LangFlow's middleware.
_PAUSE_ROUNDS = 40


# Room for one run, as the set of those who hold it: a request until it replies, and its run until it ends.
Slot = set[object]

_SLOT: ContextVar[Slot | None] = ContextVar("citewell_slot", default=None)


def keep_slot_for(run: asyncio.Task[Any] | None) -> None:
    """Hold the current request's slot until this task ends, even if the reply goes out first."""
    if run and (slot := _SLOT.get()) is not None:
        slot.add(run)
        run.add_done_callback(slot.discard)


class Capacity(Resource):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._slots: list[Slot] = []
        self._turn = asyncio.Lock()
        self._pause: asyncio.Task[None] | None = None

    def check(self) -> None:
        """Raises Busy if every slot is held."""
        self._slots = list(filter(None, self._slots))
        if len(self._slots) >= self.settings.max_runs:
            cause = f"{len(self._slots)} runs are in flight. Try again, or raise CITEWELL_MAX_RUNS."
            log_failure(cause)
            raise Busy(cause)

    @contextmanager
    def slot(self) -> Iterator[None]:
        self.check()
        self._slots.append(slot := Slot(["request"]))
        _SLOT.set(slot)
        try:
            yield
        finally:
            slot.remove("request")

    async def wait_for_turn(self) -> None:
        """Building a graph blocks the event loop, so a burst of runs would stall all other requests."""
        await self._turn.acquire()
        self._pause = asyncio.create_task(self._let_others_work())

    async def _let_others_work(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        for _ in range(_PAUSE_ROUNDS):
            await asyncio.sleep(0)
        self._turn.release()
