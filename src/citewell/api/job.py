"""One run of a saved flow for one HTTP request."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from fastapi import Request

from citewell.answer.stream import with_answer
from citewell.api.errors import explained
from citewell.api.flow_call import FlowCall
from citewell.api.names import endpoint_of, is_vendors_model
from citewell.errors import ApiError, BadSetup
from citewell.events import Event, Token
from citewell.langflow import host
from citewell.langflow.capacity import Capacity, keep_slot_for
from citewell.langflow.internals.database import Account, SavedFlow
from citewell.pipelines import PIPELINES
from citewell.records import Run
from citewell.text import shorten

Running = Coroutine[Any, Any, Run]


class FlowJob:
    """A task that starts at once, and is cancelled when `cancel_on` returns. `around` may wrap the run."""

    def __init__(
        self,
        call: FlowCall,
        account: Account,
        cancel_on: Awaitable[None],
        around: Callable[[Running], Running] = lambda running: running,
    ) -> None:
        self._call, self._account = call, account
        self._events: list[Event] = []
        self._has_events = asyncio.Event()
        self.task = asyncio.create_task(around(self._run()))
        keep_slot_for(self.task)
        self._watch = asyncio.ensure_future(cancel_on)
        self._watch.add_done_callback(lambda _: self.task.cancel())
        self.task.add_done_callback(self._end)

    @property
    def is_drained(self) -> bool:
        return self.task.done() and not self._events

    async def next_events(self, until: float) -> list[Event]:
        """The events since the last call. It waits for one, the run's end or a time on the loop's clock."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(until):
                await self._has_events.wait()
        self._has_events.clear()
        events, self._events = self._events, []
        return events

    async def result(self) -> Run:
        """Raises ApiError."""
        await asyncio.wait([self.task])
        if self.task.cancelled():
            raise ApiError(499, "cancelled", "The run was cancelled.", retryable=True)
        return self.task.result()

    def _note(self, event: Event) -> None:
        # A busy server sends fewer and longer pieces, since each one crosses all of LangFlow's middleware.
        if isinstance(event, Token) and self._events and isinstance(last := self._events[-1], Token):
            self._events[-1] = Token(last.text + event.text)
        else:
            self._events.append(event)
        self._has_events.set()

    def _end(self, task: asyncio.Task[Run]) -> None:
        self._watch.cancel()
        self._has_events.set()

    async def _run(self) -> Run:
        call = self._call
        try:
            if call.housekeeping:
                return await call.housekeeping.run(host.runtime(), self._note)
            await host.runtime().get(Capacity).wait_for_turn()
            flow = await flow_for(call, self._account)
            text = call.text if flow.has_node("RequestParser") else self._plain_question(flow)
            with host.calling(self._note, call.uploads) as caller:
                said = await flow.run(text)
                run = caller.run or Run(request=call.request, question=call.request.query)
            return (_answered(run, said, flow) if call.needs_answer else run).warn(*call.warnings)
        except Exception as error:
            raise explained(error, host.runtime().settings) from None

    def _plain_question(self, flow: SavedFlow) -> str:
        call, request = self._call, self._call.request
        lost = call.fields.keys() - {"query", "messages", "return_related_questions", "repair"}
        said = {
            "repair": request.repair,
            "earlier messages": request.history,
            "instructions": request.instructions,
            "files": call.uploads,
            "return_related_questions": request.return_related_questions,
        }
        if lost := lost | {name for name, value in said.items() if value}:
            call.warnings.append(f"{flow.name} has no Request Parser. Ignored: {', '.join(sorted(lost))}.")
        return request.query


async def disconnection(request: Request) -> None:
    """Returns when the client has left."""
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def flow_for(call: FlowCall, account: Account) -> SavedFlow:
    """Raises ApiError."""
    name = endpoint_of(call.model) if call.model else call.default_flow
    flow = await account.flow(name)
    if not flow and is_vendors_model(name):
        call.warnings.append(f"Ignored the model {name}: {call.default_flow} answered with its own.")
        name = call.default_flow
        flow = await account.flow(name)
    if flow:
        return flow
    if name in PIPELINES:
        message = f"This key's user has no flow {name}. Run `citewell flows import` with this key."
        raise ApiError(404, "flow_not_found", message)
    raise unknown_model(name)


def unknown_model(name: str) -> ApiError:
    message = f"There is no model or saved flow {shorten(name, 60)!r}. GET /v1/models lists them."
    return ApiError(404, "model_not_found", message)


def _answered(run: Run, said: str, flow: SavedFlow) -> Run:
    """Where no Citewell node held an answer, Chat Output's text is the answer."""
    if run.has("answer"):
        return run
    if not said.strip():
        raise BadSetup(f"The flow {flow.name} gave no text. Join its nodes from Chat Input to Chat Output.")
    return with_answer(run, said) if run.prompt else run.replace(answer=said)
