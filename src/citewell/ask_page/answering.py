"""An answer under way. It goes on when its reader leaves, and any worker can follow or stop it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import filterfalse
from uuid import UUID

from citewell.api.job import FlowJob
from citewell.ask_page.threads import HEARTBEAT_SECONDS, Answer, File, Threads, ThreadTurn, digest_of
from citewell.errors import ApiError
from citewell.events import Event, Progress, SourcesFixed, Token, ToolCalled
from citewell.langflow import session
from citewell.markers import MARKER
from citewell.readable import in_words
from citewell.reading.local import uploads_of
from citewell.records import Run
from citewell.response import warnings_of
from citewell.runtime import Resource, Runtime

# Words that come faster than this are drawn together.
_FRAME_SECONDS = 0.04


class Answering:
    def __init__(self, turn: ThreadTurn, job: FlowJob, threads: Threads, files: list[File]) -> None:
        """`files` are those of the whole thread."""
        self.turn, self.job = turn, job
        self._threads = threads
        self._files = {file.digest: file for file in files}
        self._watchers: list[asyncio.Event] = []

    async def work(self) -> None:
        storing = asyncio.create_task(self._store_while_running())
        try:
            while not self.job.is_drained:
                answer = self.turn.answer
                for event in await self.job.next_events(until=asyncio.get_running_loop().time() + 60):
                    answer = self._after(event, answer)
                self._show(answer)
            await storing
            ended = self.turn.replace(answer=await self._ended())
            self._show(await self._stored(ended))
        finally:
            self.job.task.cancel()
            storing.cancel()
            if self.turn.answer.state == "running":
                self._show(self.turn.answer.replace(state="failed", error="The server broke it off."))

    async def changes(self) -> AsyncIterator[ThreadTurn]:
        changed = asyncio.Event()
        self._watchers.append(changed)
        while (turn := self.turn).answer.state == "running":
            changed.clear()
            yield turn
            if turn.answer.answer:
                await asyncio.sleep(_FRAME_SECONDS)
            # The timeout gives a proxy a sign of life.
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), 10)
        yield turn

    def _show(self, answer: Answer) -> None:
        self.turn = self.turn.replace(answer=answer)
        for watcher in self._watchers:
            watcher.set()

    async def _store_while_running(self) -> None:
        while not (await asyncio.wait([self.job.task], timeout=HEARTBEAT_SECONDS))[0]:
            # The database may be back by the time that the answer ends.
            with suppress(ApiError):
                question = await self._threads.question(self.turn.question.id)
                if question is None or question.is_stopped:
                    self.job.task.cancel()
                await self._threads.update_answer(self.turn)

    async def _stored(self, turn: ThreadTurn) -> Answer:
        try:
            await self._threads.update_answer(turn)
        except ApiError as error:
            return turn.answer.replace(
                warnings=[f"This answer was not saved. {error}", *turn.answer.warnings]
            )
        return turn.answer

    def _after(self, event: Event, answer: Answer) -> Answer:
        match event:
            case Progress() | ToolCalled():
                return answer.replace(progress=[*answer.progress, in_words(event)])
            case SourcesFixed(run):
                return self._with_sources(answer, run)
            case Token(text):
                return answer.replace(answer=answer.answer + text)
        return answer

    async def _ended(self) -> Answer:
        answer = self.turn.answer
        try:
            run = await self.job.result()
        except ApiError as error:
            if self.job.task.cancelled():
                return answer.replace(state="stopped")
            return answer.replace(state="failed", error=str(error))
        return self._with_sources(answer, run).replace(
            state="done",
            answer=run.answer,
            answer_is_quoted=run.answer_is_quoted,
            claims=run.claims,
            repairs=run.repairs,
            related_questions=run.related_questions,
            # A note on a marker that was mended means nothing to a reader, who never sees such markers.
            warnings=[*filterfalse(MARKER.search, run.citation_warnings), *warnings_of(run)],
        )

    def _with_sources(self, answer: Answer, run: Run) -> Answer:
        files = {url: self._files.get(digest_of(upload.body)) for url, upload in uploads_of(run).items()}
        return answer.replace(
            sources=run.sources,
            chunks=run.chunks,
            images=run.images,
            conversation_turn=session.noted_turn(run, [file.path for file in self.turn.question.files]),
            unread=[page for page in run.pages if not page.scrape_successful],
            documents={url: file for url, file in files.items() if file},
        )


class ActiveAnswers(Resource):
    """The answers that this worker is writing, by their question's id."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._answers: dict[UUID, Answering] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, answering: Answering) -> None:
        question_id = answering.turn.question.id
        self._answers[question_id] = answering
        task = asyncio.create_task(answering.work())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._answers.pop(question_id))

    def stop(self, question_id: UUID) -> None:
        if answering := self._answers.get(question_id):
            answering.job.task.cancel()

    def newest(self, turn: ThreadTurn) -> ThreadTurn:
        answering = self._answers.get(turn.question.id)
        return turn.replace(answer=answering.turn.answer) if answering else turn

    def changes(self, turn: ThreadTurn, threads: Threads) -> AsyncIterator[ThreadTurn]:
        answering = self._answers.get(turn.question.id)
        return answering.changes() if answering else _stored_changes(turn.question.id, threads)


async def _stored_changes(question_id: UUID, threads: Threads) -> AsyncIterator[ThreadTurn]:
    while turn := await threads.turn(question_id):
        yield turn
        if turn.answer.state != "running":
            return
        await asyncio.sleep(HEARTBEAT_SECONDS / 2)
