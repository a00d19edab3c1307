"""Answer LLM: the model writes from the prompt, or the sources are quoted."""

import asyncio
from contextlib import closing
from typing import ClassVar, Literal

from pydantic import Field

from citewell.answer.phrases import phrases_for
from citewell.answer.prompt import fitted_to_the_model
from citewell.answer.quote import quoted_answer
from citewell.answer.related import RelatedQuestions
from citewell.answer.second_search import FirstAttempt, may_search_again, search_again
from citewell.answer.stream import AnswerStream
from citewell.claims.early import checked_early
from citewell.errors import BadRequest, ModelFailed
from citewell.events import SourcesFixed
from citewell.markers import MARKER
from citewell.models.chat import ChatModel, Reply, TextListener
from citewell.records import Run
from citewell.retrieval import with_findings
from citewell.stage import Context, Options, stage

_STALL_SECONDS = 60


class AnswerOptions(Options):
    shown: ClassVar = ("max_tokens",)

    max_tokens: int = Field(2000, ge=16, le=32_000, description="The longest answer, in tokens.")
    temperature: float = Field(0.2, ge=0, le=2, description="Higher values vary the wording more.")
    stall_seconds: int = Field(
        _STALL_SECONDS,
        ge=1,
        le=600,
        description="Give up on a model that is silent this long. A slow one gets longer to read the prompt.",
    )
    related_questions: bool = Field(True, description="Suggest questions to ask next.")
    quoted_words: int = Field(400, ge=20, le=1000, description="With no model: the longest answer, in words.")
    quote_ranking: Literal["local", "hosted", "lexical"] = Field(
        "local", description="With no model: how the sentence in bold is chosen."
    )


@stage("Answer LLM", AnswerOptions, needs="prompt", wires=("chat_model",))
@checked_early
async def write_answer(run: Run, options: AnswerOptions, context: Context) -> Run:
    """Streams the answer from the wired model or the configured one. With neither, it quotes the sources."""
    if run.request.generation.wants_json and context.chat_model is None:
        raise BadRequest("response_format needs a chat model. Set CITEWELL_MODEL, or leave the field out.")
    run = await fitted_to_the_model(run, context)
    if run.answer_was_streamed:
        return await _answer(run, options, context, AnswerStream(run, lambda event: None))
    if not (context.chat_model and may_search_again(run, context)):
        context.emit(SourcesFixed(run))
        return await _answer(run, options, context, AnswerStream(run, context.emit))
    attempt = FirstAttempt(run, context.emit)
    answered = await _answer(run, options, context, attempt.stream)
    if attempt.is_held and answered.evidence_gap:
        run, found_more = await search_again(run.replace(usage=answered.usage), context.chat_model, context)
        if found_more:
            context.emit(SourcesFixed(run))
            return await _answer(run, options, context, AnswerStream(run, context.emit))
        answered = with_findings(answered, run).replace(plan=run.plan, usage=run.usage).warn(*run.warnings)
    attempt.release()
    return answered


async def _answer(run: Run, options: AnswerOptions, context: Context, stream: AnswerStream) -> Run:
    wanted = options.related_questions and run.request.return_related_questions
    with closing(RelatedQuestions(run, wanted=wanted)) as related:
        if run.intent.needs == "nothing" and not run.request.generation.wants_json:
            stream.write(phrases_for(run).invitation)
        elif not run.chunks:
            stream.admit_gap()
        elif run.has("answer"):
            # The agent ended its loop by answering.
            stream.write(run.answer)
        elif context.chat_model is None:
            run = await _quote(run, options, context, stream)
        else:
            run = await _write(context.chat_model, run, options, stream, related)
        run = stream.finish(run)
        if not run.answer and run.finish_reason == "content_filter":
            raise ModelFailed(
                "The model's content filter allowed no answer. Reword it, or use another model."
            )
        if not MARKER.sub("", run.answer).strip() and not (run.answer and run.request.generation.wants_json):
            raise ModelFailed(
                "The model wrote an empty answer. Its context window may be too small for the prompt (lower "
                "evidence_tokens), or it spent max_tokens on reasoning (raise it)."
            )
        return run.replace(related_questions=await related.questions(), usage=run.usage + related.usage)


async def _write(
    model: ChatModel, run: Run, options: AnswerOptions, stream: AnswerStream, related: RelatedQuestions
) -> Run:
    def on_text(text: str) -> None:
        stream.write(text)
        # Asked any sooner, the server could take this call before the answer.
        related.ask(model)

    reply = await ask_model(model, run, options, on_text)
    return reply.noted_in(run).replace(usage=run.usage + reply.usage)


async def ask_model(model: ChatModel, run: Run, options: AnswerOptions, on_text: TextListener) -> Reply:
    """Stream the reply to the run's prompt. Raises ModelFailed, also when the model falls silent."""
    asked = run.request.generation
    # Claude refuses a temperature beside top_p.
    own = {
        "max_tokens": options.max_tokens,
        "temperature": options.temperature if asked.top_p is None else None,
    }
    generation = asked.replace(**own | asked.model_dump(exclude_none=True))
    seconds = await model.time_limit(options.stall_seconds, _STALL_SECONDS)
    try:
        async with asyncio.timeout(seconds) as deadline:

            def on_progress(text: str) -> None:
                nonlocal seconds
                seconds = options.stall_seconds
                deadline.reschedule(asyncio.get_running_loop().time() + seconds)
                on_text(text)

            return await model.reply(run.prompt, generation, on_text=on_progress)
    except TimeoutError:
        raise ModelFailed(
            f"The model {model.name} was silent for {seconds:.0f} s. Check its server, or raise "
            "Stall Seconds on Answer LLM."
        ) from None


async def _quote(run: Run, options: AnswerOptions, context: Context, stream: AnswerStream) -> Run:
    quotes = await quoted_answer(run, context, max_words=options.quoted_words, ranking=options.quote_ranking)
    if not quotes:
        stream.admit_gap()
        return run
    stream.write(quotes)
    if run.intent.needs == "last_answer":
        run = run.warn("Only a chat model can reword an answer, so these are the same passages.")
    return run.replace(answer_is_quoted=True)
