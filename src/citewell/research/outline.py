"""Report Outliner: the report's title, length and sections, each with its searches."""

from itertools import pairwise
from typing import Any

from pydantic import Field

from citewell.answer.phrases import language_name, phrases_for
from citewell.errors import ModelFailed
from citewell.events import Progress
from citewell.models.chat import ChatModel, TextListener, object_schema
from citewell.models.reply_text import partial_json, repaired_json
from citewell.question.early import EarlySearches
from citewell.question.model_planner import phrases_in, shareable_turns
from citewell.records import Outline, Run, Section
from citewell.stage import Context, Options, stage
from citewell.text import shorten

INSTRUCTIONS = """\
Outline a research report that answers the request. Today is {today}. Reply with JSON only:
{{"title": "...", "words": the length that is asked for, at 500 words a page, or else {words}, \
"sections": [{{"title": "...", "queries": [1 or 2 short searches], "as_table": false}}]}}
Give 3 to {most} sections that do not overlap, and none for a summary, an introduction or sources.
Where things are compared, give each its own section, and add one with "as_table": true and no queries.
Write titles in {language}. Write queries in the language of the best sources."""

_STRING = {"type": "string"}
_TITLE_CHARACTERS = 100
_QUERIES_A_SECTION = 3
_FEWEST_WORDS, _MOST_WORDS = 150, 6000


_SECTION = object_schema(
    title=_STRING, queries={"type": "array", "items": _STRING}, as_table={"type": "boolean"}
)
_SCHEMA = object_schema(
    title=_STRING, words={"type": "integer"}, sections={"type": "array", "items": _SECTION}
)


class OutlineOptions(Options):
    shown = ("words", "max_sections")

    words: int = Field(
        900,
        ge=_FEWEST_WORDS,
        le=_MOST_WORDS,
        description="The report's length, unless the question names one.",
    )
    max_sections: int = Field(7, ge=3, le=12, description="The most sections, besides the summary.")


@stage("Report Outliner", OutlineOptions, wires=("chat_model",))
async def outline_report(run: Run, options: OutlineOptions, context: Context) -> Run:
    """Plans a report's sections and their searches."""
    generation = run.request.generation
    is_shaped = generation.wants_json or generation.stop
    if is_shaped or run.intent.whole or run.intent.needs in ("last_answer", "nothing"):
        # These get an ordinary answer.
        return run.replace(outline=Outline(title="", words=0, sections=[]))
    outline = None
    if context.chat_model:
        run, outline = await _by_model(run, options, context.chat_model, context)
    outline = outline or _by_parts(run, options)
    if generation.max_tokens:
        outline = outline.replace(words=min(outline.words, generation.max_tokens // 2))
    context.emit(Progress("Outlined", [section.title for section in outline.sections]))
    return run.replace(outline=outline)


async def _by_model(
    run: Run, options: OutlineOptions, model: ChatModel, context: Context
) -> tuple[Run, Outline | None]:
    rules = INSTRUCTIONS.format(
        today=run.today.isoformat(),
        words=options.words,
        most=options.max_sections,
        language=language_name(run),
    )
    earlier = "".join(f"{turn.role}: {shorten(turn.content, 500)}\n" for turn in shareable_turns(run))
    messages = [
        {"role": "system", "content": f"{rules}\n\n{run.request.instructions}".strip()},
        {"role": "user", "content": f"{earlier}Request: {run.request.query}"},
    ]
    on_text = _searching_early(run, options, context)
    try:
        reply = await model.side_call(messages, max_tokens=700, seconds=30, schema=_SCHEMA, on_text=on_text)
    except ModelFailed as failure:
        return run.warn(f"Used the question's parts, not the model, for the outline. {failure}"), None
    run = run.replace(usage=run.usage + reply.usage)
    if outline := _outline_in(reply.text, run, options):
        return run, outline
    return run.warn("Used the question's parts for the outline, as the model's reply held none."), None


def _searching_early(run: Run, options: OutlineOptions, context: Context) -> TextListener | None:
    """A listener that starts each search of the outline as soon as it is written."""
    if ("Report Outliner", "Section Researcher") not in pairwise(context.flow) or run.intent.documents:
        return None
    written, started = "", set[str]()
    # Nothing is searched early that Section Researcher's limit might leave out.
    reserved = options.max_sections * _QUERIES_A_SECTION - 1

    def on_text(text: str) -> None:
        nonlocal written
        written += text
        for section in _sections_in(partial_json(written))[: options.max_sections - 1]:
            for query in set(phrases_in(section.get("queries"))[:_QUERIES_A_SECTION]) - started:
                started.add(query)
                sections = [Section(title=query, queries=[query])]
                outline = Outline(title="", words=0, sections=sections, searches_reserved=reserved)
                early = context.runtime.get(EarlySearches)
                early.start(run.replace(outline=outline), ["Section Researcher"], context)

    return on_text


def _sections_in(fields: Any) -> list[dict[str, Any]]:
    """The sections in a model's JSON. One that is only a string is a title."""
    sections = fields.get("sections") if isinstance(fields, dict) else None
    if not isinstance(sections, list):
        return []
    return [section if isinstance(section, dict) else {"title": section} for section in sections]


def _outline_in(reply: str, run: Run, options: OutlineOptions) -> Outline | None:
    fields = repaired_json(reply)
    sections = {}
    for given in _sections_in(fields):
        for title in phrases_in(given.get("title"))[:1]:
            as_table = given.get("as_table") is True
            queries = phrases_in(given.get("queries"))[:_QUERIES_A_SECTION]
            queries = queries or ([] if as_table else [f"{run.intent.text} {title}"])
            sections[title] = Section(
                title=shorten(title, _TITLE_CHARACTERS), queries=queries, as_table=as_table
            )
    # A table is kept even where the model gave too many sections before it.
    kept = sorted(sections.values(), key=lambda section: not section.as_table)[: options.max_sections]
    if not any(section.queries for section in kept):
        return None
    words = fields["words"] if isinstance(fields.get("words"), int) and fields["words"] else options.words
    return Outline(
        title=shorten(next(iter(phrases_in(fields.get("title"))), run.intent.text), _TITLE_CHARACTERS),
        words=min(max(words, _FEWEST_WORDS), _MOST_WORDS),
        sections=[section for section in sections.values() if section in kept],
    )


def _by_parts(run: Run, options: OutlineOptions) -> Outline:
    """A section for each part of the question, and a table that sets them side by side."""
    asked, title = run.intent, shorten(run.intent.text, _TITLE_CHARACTERS)
    sections = [Section(title=part.label, queries=part.queries[:1]) for part in asked.parts]
    if len(sections) > 1:
        table = Section(title=phrases_for(run).side_by_side, queries=[asked.text], as_table=True)
        # The sides of a comparison are names, where separate questions are whole sentences.
        are_sides = all(len(section.title.split()) <= 3 for section in sections)
        sections = [*sections[: options.max_sections - 1], table] if are_sides else sections
        return Outline(title=title, words=options.words, sections=sections[: options.max_sections])
    whole = Section(title=phrases_for(run).findings, queries=asked.queries[:_QUERIES_A_SECTION])
    return Outline(title=title, words=options.words, sections=[whole])
