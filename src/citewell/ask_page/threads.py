"""Threads, kept as LangFlow's own messages: one for each question and one for each answer."""

# ruff: noqa: RUF012 (it cannot see that a Record copies its defaults)

import hashlib
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal
from uuid import UUID, uuid4

from pydantic import Field

from citewell.events import Progress
from citewell.langflow.internals.database import StoredMessage, UserData
from citewell.langflow.playground import undecoded
from citewell.records import Chunk, Claim, Page, Record, Repair, Result, Source, Upload

Depth = Literal["quick", "thorough", "research"]

# A running answer is stored this often, and one that then stays silent has lost its server.
HEARTBEAT_SECONDS = 2
_LOST_SECONDS = 30
# In a message's context id, since the Playground can rename its session.
_PREFIX = "citewell-ask:"
_LISTED_THREADS = 100
_LISTED_QUESTIONS = 500


class File(Record):
    name: str
    path: str
    digest: str


class Question(Record):
    id: UUID = Field(default_factory=uuid4)
    thread_id: UUID
    asked_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    text: str
    title: str
    depth: Depth
    # Those of a JSON request.
    fields: dict[str, Any] = {}
    files: list[File] = []
    flow_id: UUID
    # A whole thread lies in the Playground of the flow that began it.
    first_flow_id: UUID
    # Read by the worker that answers, which may not be the one that was told to stop.
    is_stopped: bool = False


class Answer(Record):
    """Where a flow's JSON has the same field, it has the same name."""

    state: Literal["running", "done", "stopped", "failed"] = "running"
    stored_at: float = Field(default_factory=time.time)
    error: str = ""
    progress: list[Progress] = []
    answer: str = ""
    answer_is_quoted: bool = False
    sources: list[Source] = []
    chunks: list[Chunk] = []
    claims: list[Claim] = []
    repairs: list[Repair] = []
    unread: list[Page] = []
    images: list[Result] = []
    related_questions: list[str] = []
    warnings: list[str] = []
    # The file behind each `upload:///` address.
    documents: dict[str, File] = {}
    # What Request Parser will want to know of this turn.
    conversation_turn: dict[str, Any] | None = None

    def draws_on(self, file: File) -> bool:
        used = (self.documents.get(source.url) for source in self.sources)
        return file.digest in {each.digest for each in used if each}

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class ThreadTurn(Record):
    question: Question
    answer: Answer

    @property
    def path(self) -> str:
        return f"turns/{self.question.id}"


class Threads:
    """One user's threads. No other user's can be reached through it."""

    def __init__(self, store: UserData) -> None:
        self.store = store

    async def latest(self) -> list[Question]:
        """The last question of each recent thread, newest first."""
        return _one_each(await self._questions(limit=_LISTED_QUESTIONS))

    async def find(self, words: str) -> list[Question]:
        """The same for the threads, of any age, with these words in their title, a question or an answer."""
        answered = await self.store.contexts_with(words, _PREFIX)
        return _one_each(
            question
            for question in await self._questions()
            if _context(question.thread_id) in answered
            or words.casefold() in f"{question.title}\n{question.text}".casefold()
        )

    async def _questions(self, limit: int | None = None) -> list[Question]:
        return list(map(_question, await self.store.messages(_PREFIX, sender="User", limit=limit)))

    async def turns(self, thread_id: UUID) -> list[ThreadTurn]:
        messages = await self.store.messages(_context(thread_id))
        answers = {message.id: message for message in messages}
        questions = [_question(message) for message in reversed(messages) if message.sender == "User"]
        return [ThreadTurn(question=q, answer=_answer(answers.get(_answer_id(q)))) for q in questions]

    async def turn(self, question_id: UUID) -> ThreadTurn | None:
        if not (question := await self.question(question_id)):
            return None
        return ThreadTurn(question=question, answer=_answer(await self.store.message(_answer_id(question))))

    async def question(self, question_id: UUID) -> Question | None:
        message = await self.store.message(question_id)
        is_ours = message and message.sender == "User" and message.context_id.startswith(_PREFIX)
        return _question(message) if message and is_ours else None

    async def add(self, turn: ThreadTurn) -> None:
        await self.store.add_messages(
            [_message(turn.question, part) for part in (turn.question, turn.answer)]
        )

    async def update_question(self, question: Question) -> None:
        await self.store.update_message(_message(question, question))

    async def update_answer(self, turn: ThreadTurn) -> None:
        await self.store.update_message(_message(turn.question, turn.answer.replace(stored_at=time.time())))

    async def remove(self, questions: list[Question]) -> None:
        await self.store.delete_messages([id_ for q in questions for id_ in (q.id, _answer_id(q))])

    async def keep_file(self, upload: Upload) -> File:
        """LangFlow's storage refuses some names, and its own uploads start with the time, as these do."""
        name = re.sub(r"[^\w .()-]|\.(?=\.)", "_", upload.name).encode()[-200:].decode(errors="ignore")
        path = await self.store.save_file(f"{datetime.now():%Y-%m-%d_%H-%M-%S-%f}_{name}", upload.content)
        return File(name=upload.name, path=path, digest=digest_of(upload.content))


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _answer_id(question: Question) -> UUID:
    return UUID(int=question.id.int ^ 1)


def _question(message: StoredMessage) -> Question:
    return Question.model_validate(message.session_metadata)


def _answer(message: StoredMessage | None) -> Answer:
    if message is None:
        return Answer(state="failed", error="This answer was deleted in the Playground.")
    answer = Answer.model_validate(message.session_metadata)
    if answer.state == "running" and time.time() - answer.stored_at > _LOST_SECONDS:
        return answer.replace(state="failed", error="The server stopped before this answer was finished.")
    return answer


def _context(thread_id: UUID) -> str:
    return f"{_PREFIX}{thread_id}"


def _one_each(questions: Iterable[Question]) -> list[Question]:
    firsts: dict[UUID, Question] = {}
    for question in questions:
        firsts.setdefault(question.thread_id, question)
    return list(firsts.values())[:_LISTED_THREADS]


def _message(question: Question, part: Question | Answer) -> StoredMessage:
    is_answer = isinstance(part, Answer)
    return StoredMessage(
        id=_answer_id(question) if is_answer else question.id,
        flow_id=question.first_flow_id,
        session_id=f"Ask {question.thread_id}",
        context_id=_context(question.thread_id),
        timestamp=question.asked_at + timedelta(milliseconds=is_answer),
        sender="Machine" if is_answer else "User",
        sender_name="AI" if is_answer else "User",
        text=undecoded(part.answer) if isinstance(part, Answer) else part.text,
        session_metadata=part.stored() if isinstance(part, Answer) else part.model_dump(mode="json"),
    )
