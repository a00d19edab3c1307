"""Research Agent: a model calls the tools until it can answer or meets a limit."""

import asyncio
import time
from collections.abc import Awaitable, Hashable, Sequence
from urllib.parse import unquote

from pydantic import Field

from citewell.agent.calls import TOOLS, Call, calls_in, tool_schema
from citewell.agent.live_answer import LiveAnswer
from citewell.agent.scratchpad import Observation, Round, Scratchpad
from citewell.agent.toolbox import Toolbox, ToolOptions, ToolResult
from citewell.claims.early import checked_early
from citewell.errors import ModelFailed
from citewell.events import ToolCalled
from citewell.evidence.source_map import map_sources
from citewell.lists import in_turn
from citewell.models.chat import ChatModel, Reply
from citewell.models.deltas import message_tokens
from citewell.models.failures import ToolsRefused
from citewell.models.reply_text import without_reasoning
from citewell.question.plan import plan_searches
from citewell.reading.local import given_urls
from citewell.records import AgentStep, Chunk, Plan, Run, Usage
from citewell.search.deduplicate import page_key
from citewell.stage import Context, stage
from citewell.tasks import task_group
from citewell.text import WordIndex, sentences, shorten
from citewell.urls import UPLOAD_PREFIX

CALLS_AT_ONCE = 5
_SECONDS = 90
_STALL_SECONDS = 60
_DIGEST_CHUNKS = 2
_FINDING_CHARACTERS = 300
# Steps in a row that may bring nothing new before the model is taken to be stuck.
_IDLE_STEPS = 3


class AgentOptions(ToolOptions):
    shown = ("max_steps", "max_seconds")

    max_steps: int = Field(
        6, ge=1, le=100, description="The most rounds of tool calls. A request may ask for fewer."
    )
    max_seconds: float = Field(
        _SECONDS, ge=0.1, le=1800, description="The most time to spend on research. A slow model gets more."
    )
    max_total_tokens: int = Field(
        40_000, ge=500, le=2_000_000, description="The most tokens that the model may read and write in all."
    )
    context_tokens: int = Field(
        6000, ge=500, le=200_000, description="The most tool output in one prompt. Older output is shortened."
    )
    evidence_tokens: int = Field(
        2500, ge=100, le=100_000, description="The most page text to pass on if the agent writes no answer."
    )


@stage("Research Agent", AgentOptions, wires=("chat_model", "embeddings"))
@checked_early
async def run_agent(run: Run, options: AgentOptions, context: Context) -> Run:
    """Lets a model search and open pages, step by step, until it can answer."""
    if run.plan is None:
        run = await plan_searches(run, Context(context.runtime), planner="rules")
    if run.intent.needs in ("last_answer", "nothing"):
        return await map_sources(run.replace(passages=run.earlier_evidence, steps=[]), context)
    model = context.chat_model
    seconds = await model.time_limit(options.max_seconds, _SECONDS) if model else options.max_seconds
    agent = _AgentLoop(run, options, context)
    try:
        async with asyncio.timeout(seconds) as agent.deadline:
            stopped_by = await agent.research()
    except TimeoutError:
        if agent.is_streaming:
            raise ModelFailed(
                "The model fell silent in the middle of its answer. Check its server."
            ) from None
        stopped_by = f"its limit of {round(seconds, 1):g} seconds"
    return agent.result(stopped_by)


class _AgentLoop:
    """The state of one loop. It is an object so that what was found survives a timeout."""

    def __init__(self, run: Run, options: AgentOptions, context: Context) -> None:
        self.run, self.options, self.context = run, options, context
        self.toolbox = Toolbox(run, context, options)
        window = context.chat_model.window if context.chat_model else 2 * options.context_tokens
        self.pad = Scratchpad(run, min(options.context_tokens, window // 2))
        self.steps: list[AgentStep] = []
        self.found: list[list[Chunk]] = []
        self.made: set[Hashable] = set()
        self.usage = Usage()
        self.answer: Reply | None = None
        self.deadline: asyncio.Timeout
        self.is_streaming = False
        self.tools = [
            tool_schema(tool) for tool in TOOLS if tool == "open_url" or run.intent.needs == "search"
        ]

    async def research(self) -> str | None:
        """Gather evidence, and say what stopped the model short of an answer, if anything did."""
        await self._read_what_was_given()
        stopped_by = await self._converse(self.context.chat_model) if self.context.chat_model else None
        if not self.answer and (not self.context.chat_model or not any(self.found)):
            await self._take_step(self._planned_searches())
        return stopped_by

    async def _read_what_was_given(self) -> None:
        given = given_urls(self.run)
        if files := [url.removeprefix(UPLOAD_PREFIX) for url in given if url.startswith(UPLOAD_PREFIX)]:
            call = Call("open_url", {"url": UPLOAD_PREFIX + unquote(", ".join(files))})
            self.pad.rounds.append(Round([await self._traced(call, self.toolbox.read_uploads())]))
        urls = [url for url in given if not url.startswith(UPLOAD_PREFIX)]
        for start in range(0, len(urls), CALLS_AT_ONCE):
            await self._take_step(
                [Call("open_url", {"url": url}) for url in urls[start : start + CALLS_AT_ONCE]]
            )

    async def _converse(self, model: ChatModel) -> str | None:
        most = min(self.run.request.max_steps or self.options.max_steps, self.options.max_steps)
        idle = 0
        for _ in range(most):
            if self.usage.total_tokens + message_tokens(self.pad.prompt()) > self.options.max_total_tokens:
                return f"its limit of {self.options.max_total_tokens:,} tokens"
            try:
                reply = await self._ask(model)
            except ModelFailed as error:
                if self.is_streaming or not any(self.found):
                    raise
                return f"an error ({error})"
            calls = calls_in(reply)[:CALLS_AT_ONCE]
            if self.is_streaming:
                self.answer = reply
                return "it had begun its answer, though it asked for more" if calls else None
            if not calls and not any(self.found):
                calls = self._planned_searches()
            if not calls:
                self.answer = reply
                return None
            known = len(self.toolbox.run.chunks)
            await self._take_step(calls, reply)
            idle = 0 if len(self.toolbox.run.chunks) > known else idle + 1
            if idle == _IDLE_STEPS:
                return f"{idle} steps that found nothing new"
        return f"its limit of {most} step{'s' * (most > 1)}"

    async def _ask(self, model: ChatModel) -> Reply:
        prompt, asked = self.pad.prompt(), self.run.request.generation
        generation = asked.replace(stop=None, response_format=None)
        live = LiveAnswer(self._gathered(), self.context.emit)

        def on_text(text: str) -> None:
            if not self._is_shaped and live.write(text):
                # Text that was sent is final, so the time for research no longer ends it.
                self.is_streaming = True
                self.deadline.reschedule(asyncio.get_running_loop().time() + _STALL_SECONDS)

        try:
            reply = await model.reply(prompt, generation, tools=self.tools, on_text=on_text)
        except ToolsRefused:
            if not self.tools:
                raise
            # Servers refuse a request with tools for a model that has none. It can write its calls as text.
            self.tools = []
            self.pad.rounds = [Round(round_.observations) for round_ in self.pad.rounds]
            return await self._ask(model)
        live.finish()
        self.pad.last_prompt = prompt
        self.usage += reply.usage
        return reply

    def _planned_searches(self) -> list[Call]:
        """The plan's searches that have not been made."""
        queries = self.run.plan.queries if self.run.plan else []
        calls = [Call("web_search", {"query": query}) for query in queries]
        return [call for call in calls if _identity(call) not in self.made]

    async def _take_step(self, calls: Sequence[Call], reply: Reply | None = None) -> None:
        if not calls:
            return
        async with task_group() as group:
            tasks = [group.create_task(self._traced(call, self._make(call))) for call in calls]
        self.pad.rounds.append(Round([task.result() for task in tasks], reply, self.pad.last_prompt))

    async def _make(self, call: Call) -> ToolResult:
        if _identity(call) in self.made:
            return ToolResult.failed("This call was already made. Try something else, or answer.")
        self.made.add(_identity(call))
        return await self.toolbox.attempt(call)

    async def _traced(self, call: Call, making: Awaitable[ToolResult]) -> Observation:
        started, result = time.perf_counter(), ToolResult.failed("Stopped before it finished.")
        try:
            result = await making
        finally:
            step = AgentStep(
                step=len(self.pad.rounds) + 1,
                tool=call.tool,
                arguments=call.arguments,
                summary=result.summary,
                error=result.error,
                duration_ms=round((time.perf_counter() - started) * 1000),
                urls=result.urls,
            )
            self.steps.append(step)
            self.context.emit(ToolCalled(step))
        self.found.append(result.chunks)
        digest = self.toolbox.render(result.chunks[:_DIGEST_CHUNKS]) or result.summary or result.text
        asked = " ".join(map(str, call.arguments.values()))
        finding = self.toolbox.render([_best_sentence(chunk, asked) for chunk in result.chunks[:1]])
        return Observation(call, result.text, digest, finding)

    @property
    def _is_shaped(self) -> bool:
        """A format or a stop sequence would break tool calls, so such an answer is left to Answer LLM."""
        return bool(self.run.request.generation.wants_json or self.run.request.generation.stop)

    def _gathered(self) -> Run:
        run = self.toolbox.run.replace(steps=self.steps, usage=self.run.usage + self.usage)
        searched = [
            str(step.arguments.get("query"))
            for step in self.steps
            if step.tool == "web_search" and not step.error
        ]
        return run.replace(plan=(run.plan or Plan(queries=[])).replace(queries=searched))

    def result(self, stopped_by: str | None) -> Run:
        run = self._gathered().warn(*self.toolbox.search_warnings())
        if stopped_by:
            run = run.warn(f"The agent stopped after {stopped_by}. The answer rests on what it had found.")
        # An answer without evidence is dropped.
        topic = " ".join(chunk.text for chunk in run.chunks)
        text = without_reasoning(self.answer.text, topic) if self.answer and not self._is_shaped else ""
        if self.answer and text and run.chunks:
            run = self.answer.noted_in(run).replace(answer_was_streamed=self.is_streaming)
            return run.replace(answer=text, passages=[*run.chunks])
        kept = _within(self.found, run.request.evidence_tokens or self.options.evidence_tokens)
        chunks = [chunk for chunk in run.chunks if chunk.chunk_id in kept]
        return run.replace(chunks=chunks, passages=[*chunks], weak_evidence=not chunks)


def _identity(call: Call) -> Hashable:
    """The same for two calls that differ only in case, spacing or the spelling of a URL."""
    given = {name: str(value) for name, value in call.arguments.items() if value}
    url = page_key(given.pop("url", ""))
    return (
        call.tool,
        url,
        frozenset((name, *value.casefold().strip("?. ").split()) for name, value in given.items()),
    )


def _best_sentence(chunk: Chunk, query: str) -> Chunk:
    found = sentences(chunk.text) or [chunk.text]
    scores = WordIndex(found).scores(query)
    return chunk.replace(note=shorten(found[scores.index(max(scores))], _FINDING_CHARACTERS))


def _within(found: Sequence[Sequence[Chunk]], budget: int) -> set[str]:
    """The ids of each call's best chunks, taken in turn, so that every hop keeps its evidence."""
    kept: set[str] = set()
    for chunk in in_turn(found):
        if chunk.chunk_id not in kept and chunk.token_estimate <= budget:
            kept.add(chunk.chunk_id)
            budget -= chunk.token_estimate
    return kept
