"""How many runs a worker takes, and how closely it starts them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from citewell.errors import Busy
from citewell.log import log_failure
from citewell.records import Run
from citewell.runtime import Resource, Runtime

# About the time that a run waits for the database before its graph is built.
_PAUSE_SECONDS = 0.02
# About the rounds of the event loop that a request needs to cross LangFlow's middleware.
_PAUSE_ROUNDS = 40


class Place:
    """Room for one run. The request holds it until it replies, and its run until it ends."""

    def __init__(self) -> None:
        self.is_replying = True
        self.run: asyncio.Task[Run] | None = None

    @property
    def is_held(self) -> bool:
        return self.is_replying or bool(self.run and not self.run.done())


class Capacity(Resource):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._places: list[Place] = []
        self._turn = asyncio.Lock()
        self._pause: asyncio.Task[None] | None = None

    def check(self) -> None:
        self._places = [place for place in self._places if place.is_held]
        if len(self._places) >= self.settings.max_runs:
            log_failure(
                cause := f"{len(self._places)} runs are in flight. Try again, or raise CITEWELL_MAX_RUNS."
            )
            raise Busy(cause)

    @contextmanager
    def place(self) -> Iterator[Place]:
        self.check()
        place = Place()
        self._places.append(place)
        try:
            yield place
        finally:
            place.is_replying = False

    async def wait_for_turn(self) -> None:
        """Building a graph blocks the event loop, so a burst of runs would stall all other requests."""
        await self._turn.acquire()
        self._pause = asyncio.create_task(self._let_others_work())

    async def _let_others_work(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        for _ in range(_PAUSE_ROUNDS):
            await asyncio.sleep(0)
        self._turn.release()
