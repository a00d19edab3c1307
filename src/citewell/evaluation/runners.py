"""The two ways to ask a question: a pipeline in this process, or a flow as it is saved in a LangFlow."""

import asyncio
import json
import re
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import httpx

from citewell.engine import Engine, start_run
from citewell.errors import BadRequest, BadSetup, CitewellError
from citewell.evaluation.questions import EvalQuestion
from citewell.evaluation.trace import STAGE_LAYERS, Layer, Trace
from citewell.models.local import LocalModels
from citewell.pipelines import CRAWLER, PIPELINES, TOOLS
from citewell.records import Run
from citewell.settings import Settings
from citewell.stage import Context, Stage
from citewell.text import shorten
from citewell.warmup import Warmup

Runner = Callable[[EvalQuestion], Awaitable[Trace]]

_FLOW_SECONDS = 600
_FAILED_NODE = re.compile(r"Error building Component ([^:]+):\s*(.*)", re.DOTALL)


class RunFailed(CitewellError):
    """One question's run ended in an error. The next may still succeed, unlike after BadSetup."""

    def __init__(self, message: str, stage: str | None = None) -> None:
        super().__init__(f"{stage}: {message}" if stage else message)
        self.layer: Layer | None = STAGE_LAYERS.get(stage, "search") if stage else None


@asynccontextmanager
async def pipeline_runner(flow: str, settings: Settings) -> AsyncIterator[Runner]:
    pipelines = {name: each for name, each in PIPELINES.items() if each not in (TOOLS, CRAWLER)}
    if flow not in pipelines:
        raise BadRequest(f"--flow cannot be {flow!r}: use one of {', '.join(pipelines)}, or add --url.")
    pipeline = pipelines[flow]

    async def ask(question: EvalQuestion) -> Trace:
        run = start_run(json.dumps(question.request))
        after: dict[str, Run] = {}
        watched = replace(pipeline, stages=tuple(_watched(stage, after) for stage in pipeline.stages))
        run = await engine.run(run.replace(today=question.asked_on or run.today), watched)
        return Trace.of_stages(after, run)

    local_models = settings.local_models and any(map(pipeline.local_model_of, pipeline.stages))
    async with Engine(settings.model_copy(update={"local_models": local_models})) as engine:
        # Loaded now, so that the first question's latency is like the others'.
        await asyncio.to_thread(engine.runtime.get(LocalModels).load, True)
        await engine.runtime.get(Warmup).wait()
        yield ask


def _watched(stage: Stage[Any], after: dict[str, Run]) -> Stage[Any]:
    async def function(run: Run, options: Any, context: Context) -> Run:
        try:
            after[stage.name] = await stage.function(run, options, context)
        except BadSetup:
            raise
        except Exception as error:
            message = str(error) if isinstance(error, CitewellError) else repr(error)
            raise RunFailed(context.settings.redact(message), stage.name) from error
        return after[stage.name]

    return replace(stage, function=function)


@asynccontextmanager
async def saved_flow_runner(flow: str, url: str, key: str) -> AsyncIterator[Runner]:
    async def ask(question: EvalQuestion) -> Trace:
        # A session of its own keeps one question from being read as a follow-up to another.
        body = {"input_value": json.dumps(question.request), "session_id": f"eval-{uuid.uuid4()}"}
        try:
            reply = await client.post(f"/api/v1/run/{quote(flow, safe='')}", json=body)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise BadSetup(
                "No LangFlow answers at the address in --url. Start it, or correct that."
            ) from None
        except httpx.HTTPError as error:
            raise RunFailed(f"LangFlow gave no reply ({type(error).__name__}).") from None
        return _trace_of(reply, flow, key)

    timeout = httpx.Timeout(_FLOW_SECONDS, connect=10)
    async with httpx.AsyncClient(base_url=url, headers={"x-api-key": key}, timeout=timeout) as client:
        yield ask


def _trace_of(reply: httpx.Response, flow: str, key: str) -> Trace:
    if reply.status_code in (401, 403):
        raise BadSetup("LangFlow refused the key. Set LANGFLOW_API_KEY to one of the flow's owner.")
    if reply.status_code in (404, 405):
        raise BadSetup(
            f"LangFlow has no flow {flow!r}. Check --url and --flow, or run `citewell flows import`."
        )
    if not reply.is_success:
        detail = f"LangFlow answered {reply.status_code}: {reply.text}"
        with suppress(ValueError, LookupError, TypeError):
            detail = str(json.loads(reply.json()["detail"])["message"])
        detail = detail.replace(key, "[key]")
        node = _FAILED_NODE.search(detail)
        raise RunFailed(shorten(node[2] if node else detail, 500), node[1] if node else None)
    try:
        message = reply.json()["outputs"][0]["outputs"][0]["results"]["message"]
        return Trace.of_response(message["session_metadata"])
    except (ValueError, LookupError, TypeError):
        raise BadSetup(
            f"The flow {flow!r} gave no metrics. End it with JSON Output and Chat Output."
        ) from None
