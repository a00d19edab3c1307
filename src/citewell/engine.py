"""Run the flows in this process, without LangFlow."""

import asyncio
import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import JsonValue

from citewell.claims.standalone import AnswerToCheck, check_answer, load_verifier
from citewell.errors import BadRequest
from citewell.events import Listener
from citewell.log import failures_logged, log_run
from citewell.models.configured import chat_model_from
from citewell.models.local import LocalModels
from citewell.pipelines import MAIN, PIPELINES, Pipeline
from citewell.question.memory import EvidenceMemory
from citewell.question.parse import parse_request
from citewell.records import Run, Upload
from citewell.response import response_of
from citewell.runtime import Runtime
from citewell.settings import Settings
from citewell.stage import Context

Files = Sequence[str | PathLike[str]]
_ONLY_USER = ""


class Engine:
    """Keeps connections, caches and models between questions.

    Example:
        async with Engine() as engine:
            response = await engine.ask("What is LangFlow?", max_results=5)
    """

    def __init__(self, settings: Settings | None = None, *, show_progress: bool = False) -> None:
        self.runtime = Runtime(settings)
        self._show_progress = show_progress
        self._loading: dict[str, asyncio.Task[Any]] = {}

    async def ask(
        self,
        question: str,
        *,
        flow: str = MAIN.endpoint,
        files: Files = (),
        on_event: Listener = lambda event: None,
        **fields: Any,
    ) -> dict[str, Any]:
        """The JSON that the flow gives. `fields` are those of a JSON request, such as `max_results`."""
        return response_of(
            await self.run(start_run(question, files, **fields), pipeline_named(flow), on_event)
        )

    async def verify(
        self,
        answer: str,
        sources: Sequence[str],
        question: str = "",
        id: JsonValue = None,  # noqa: A002
    ) -> dict[str, Any]:
        """The `claims` of any program's answer, each held against the sources."""
        row = AnswerToCheck.read(id=id, answer=answer, sources=sources, question=question)
        context = Context(self.runtime)
        await load_verifier(context, self._show_progress)
        return await check_answer(row, context)

    async def run(self, run: Run, pipeline: Pipeline, on_event: Listener = lambda event: None) -> Run:
        flow = {stage.name: stage.with_options(pipeline.options_of(stage)) for stage in pipeline.stages}
        context = Context(self.runtime, on_event, chat_model_from(self.runtime), flow=flow)
        loading = self._start_loading(pipeline)
        if model := chat_model_from(self.runtime) if pipeline.writes_answer else None:
            model.prepare_in_background()
        memory = self.runtime.get(EvidenceMemory)
        run = memory.recall(_ONLY_USER, run)
        for stage in pipeline.stages:
            if model and stage.needs == "pages":
                # The evidence is sized by the model's window.
                await model.prepare()
            if role := pipeline.local_model_of(stage):
                await asyncio.shield(loading[role])
            with failures_logged(pipeline.endpoint, stage.name):
                run = await flow[stage.name](run, context)
        log_run(pipeline.endpoint, run)
        memory.note(_ONLY_USER, run)
        return run

    def _start_loading(self, pipeline: Pipeline) -> dict[str, asyncio.Task[Any]]:
        """Models load while the search is under way."""
        loading, models = self._loading, self.runtime.get(LocalModels)
        for role in filter(None, map(pipeline.local_model_of, pipeline.stages)):
            if role not in loading:
                loading[role] = asyncio.create_task(
                    asyncio.to_thread(models.load, self._show_progress, (role,))
                )
        return loading

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.runtime.__aexit__(*error)


def ask(question: str, **options: Any) -> dict[str, Any]:
    """Answer one question, with the options of `Engine.ask`.

    Example:
        response = citewell.ask("What does the lease say about pets?", files=["lease.pdf"])
        print(response["answer"], response["sources"])
    """

    async def once() -> dict[str, Any]:
        async with Engine() as engine:
            return await engine.ask(question, **options)

    return asyncio.run(once())


def verify(answer: str, sources: Sequence[str], question: str = "", **options: Any) -> dict[str, Any]:
    """Check one answer, as `Engine.verify` does.

    Example:
        checked = citewell.verify("The tower is 52 m tall.", ["The tower is 47 m tall."])
        print(checked["claims"][0]["status"])
    """

    async def once() -> dict[str, Any]:
        async with Engine() as engine:
            return await engine.verify(answer, sources, question, **options)

    return asyncio.run(once())


def start_run(question: str, files: Files = (), **fields: Any) -> Run:
    """Parse a question, or a request given as JSON text."""
    text = json.dumps({"query": question, **fields}, default=str) if fields else question
    return parse_request(text, [read_upload(Path(file)) for file in files])


def pipeline_named(endpoint: str) -> Pipeline:
    if endpoint not in PIPELINES:
        raise BadRequest(f"flow cannot be {endpoint!r}: use one of {', '.join(PIPELINES)}.")
    return PIPELINES[endpoint]


def read_upload(path: Path) -> Upload:
    try:
        return Upload(name=path.name, content=path.read_bytes())
    except OSError as error:
        raise BadRequest(f"Cannot read {path}: {error.strerror}.") from None
