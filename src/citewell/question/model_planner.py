"""What a chat model makes of a question. Small models break formats, so every field is checked."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_args

from json_repair import repair_json

from citewell.cache import SharedCache
from citewell.domains import DomainRule
from citewell.errors import ModelFailed
from citewell.languages import detect_language
from citewell.models.chat import ChatMessage, ChatModel, object_schema
from citewell.models.deltas import estimated_usage
from citewell.question.draft import Draft, PlanFields
from citewell.question.fields import MAX_QUERIES
from citewell.question.intent import asks_about_the_present, distinct, plan_by_rules
from citewell.question.moves import has_evidence_to_rework
from citewell.question.standalone import standalone
from citewell.question.wording import QUERY_CHARACTERS, keywords, names, subject, words
from citewell.reading.local import uploads_of
from citewell.records import Plan, Recency, Run, Turn, Usage
from citewell.runtime import Resource, Runtime
from citewell.text import shorten, terms
from citewell.urls import site_of

MODEL_SECONDS = 6.0

_PROMPT = """You are a search planner. Today is {today}. Do not answer the question. Reply with JSON only:
{{{follow_up}"parts": [the sides of a comparison or the parts of the question, or none], "queries": [1 to 4 \
short, varied web searches as strings: one for each side or part, in the language of the best sources], \
"recency": "day", "week", "month", "year" or "any", "domain_allowlist": [none, unless official sources are \
asked for]}}"""
_FOLLOW_UP = """"needs": "search", or "last_answer" to only reword, shorten or translate it, or "nothing" \
for thanks and small talk{files}, "question": "the question in its own language, made to stand alone", """
_FILES = ', or "documents" if the files that were attached earlier should answer'
_STRINGS = {"type": "array", "items": {"type": "string"}}
_TURNS = 6
_TURN_CHARACTERS = 500
_REPLY_CHARACTERS = 4000
_PREAMBLE = re.compile(r"^(?:[^:]{0,80}\b(?:question|quer(?:y|ies)): ?|\d\. |- )", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(?:search )?(?:query|question|string|none|null)[ _]?\d?|<.*>|\W*", re.IGNORECASE)
_YEAR = re.compile(r"(?<![\d-])20\d\d(?![\d-])")


class ModelPlanner(Resource):
    """Usable replies are kept for a while, so that a repeated question waits for no model."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._cache: SharedCache[tuple[PlanFields, bool]] = SharedCache(
            1000, 600, keep=lambda got: bool(got[0])
        )

    async def improve(
        self,
        run: Run,
        model: ChatModel,
        seconds: float,
        most: int = MAX_QUERIES,
        on_draft: Callable[[Run], Run] | None = None,
    ) -> Run:
        """The run with the model's question, plan and need, or as it was and with a warning that says why.

        With `on_draft`, a reply is ended once it settles the searches, and the run then passes through that.
        """
        messages, spent = _messages(run), Usage()

        async def load() -> tuple[PlanFields, bool]:
            nonlocal spent
            draft = Draft(lambda fields: _settled(fields, run) if on_draft else {})
            call = asyncio.create_task(
                model.side_call(
                    messages, max_tokens=300, seconds=seconds, schema=_schema(run), on_text=draft.write
                )
            )
            awaited: list[asyncio.Future[Any]] = [call, draft.settled]
            try:
                await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
            finally:
                is_draft = call.cancel()
            spent = estimated_usage(messages, draft.text) if is_draft else call.result().usage
            return draft.settled.result() if is_draft else _usable(
                fields_in(call.result().text), run
            ), is_draft

        key = (model.name, json.dumps(messages), bool(on_draft))
        try:
            fields, is_draft = await self._cache.get(key, load)
        except ModelFailed as error:
            return run.warn(f"Used rules, not the model, to plan: {str(error).rstrip('.')}.")
        run = run.replace(usage=run.usage + spent)
        if not fields:
            return run.warn("Used rules, not the model, to plan: its reply held no usable query.")
        run = _without_search(run, fields.get("needs")) or _planned(run, fields, most)
        return on_draft(run) if on_draft and is_draft else run


def needs_translation(run: Run) -> bool:
    """Whether the best sources may be in another language than the question: most are in English."""
    asked_in = detect_language(run.intent.text)
    return any(language != asked_in for language in run.request.search_language_filter or ["en"])


def shareable_turns(run: Run) -> list[Turn]:
    """What the model writes goes to a search service, so it sees no answer that may quote a document."""
    return [
        turn
        for turn in run.request.history
        if turn.role == "user" or not (run.involves_uploads or turn.quotes_folder)
    ][-_TURNS:]


def _messages(run: Run) -> list[ChatMessage]:
    earlier = "".join(
        f"{turn.role}: {shorten(turn.content, _TURN_CHARACTERS)}\n" for turn in shareable_turns(run)
    )
    follow_up = _FOLLOW_UP.format(files=_FILES if run.uploads else "") if earlier else ""
    conversation = f"Conversation:\n{earlier}\n" if earlier else ""
    return [
        {"role": "system", "content": _PROMPT.format(today=run.today.isoformat(), follow_up=follow_up)},
        {"role": "user", "content": f"{conversation}Question: {run.request.query}"},
    ]


def _schema(run: Run) -> dict[str, Any]:
    needs = ["search", "last_answer", "nothing", *["documents"] * bool(run.uploads)]
    follow_up = {"needs": {"type": "string", "enum": needs}, "question": {"type": "string"}}
    fields = (follow_up if run.request.history else {}) | {
        "parts": _STRINGS,
        "queries": _STRINGS,
        "recency": {"type": "string", "enum": ["any", "day", "week", "month", "year"]},
        "domain_allowlist": _STRINGS,
    }
    return object_schema(**fields)


def fields_in(reply: str) -> PlanFields:
    """The JSON in a reply, whatever stands around it. A bare list is one of queries."""
    try:
        value = repair_json(reply[:_REPLY_CHARACTERS], return_objects=True)
    except (ValueError, RecursionError):
        return {}
    items = value if isinstance(value, list) else [value]
    plans = [
        item for item in items if isinstance(item, dict) and {"queries", "question", "needs"} & item.keys()
    ]
    return plans[-1] if plans else {"queries": items}


def phrases_in(value: Any) -> list[str]:
    """The usable strings in a value that should have been a list of them."""
    items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    texts = [item.get("query") if isinstance(item, dict) else item for item in items]
    written = [text.encode(errors="replace").decode() for text in texts if isinstance(text, str)]
    lines = [_PREAMBLE.sub("", " ".join(line.split())) for text in written for line in text.splitlines()]
    return [line for line in lines if len(line) <= QUERY_CHARACTERS and not _PLACEHOLDER.fullmatch(line)]


def _usable(fields: PlanFields, run: Run) -> PlanFields:
    """The fields, with lists of strings where they belong, or none if they are no help."""
    said = " ".join([*(turn.content for turn in shareable_turns(run)), run.request.query])
    queries = [_without_stale_year(query, said, run) for query in phrases_in(fields.get("queries"))]
    question = phrases_in(fields.get("question"))[:1] if run.request.history else []
    checked = {"queries": queries, "question": question}
    checked = {name: found if _is_on_topic(found, said) else [] for name, found in checked.items()}
    return fields | checked if any(checked.values()) or _without_search(run, fields.get("needs")) else {}


def _settled(draft: PlanFields, run: Run) -> PlanFields:
    """The fields of an unfinished reply, if the rest would add too little to be waited for."""
    fields = _usable(draft, run)
    if _without_search(run, draft.get("needs")):
        return fields
    asked = run.replace(question=next(iter(fields.get("question", [])), run.question))
    by_rules, parts = plan_by_rules(asked), phrases_in(draft.get("parts"))
    if not (by_rules.parts or parts):
        queries = fields.get("queries", [])
        if needs_translation(run):
            return fields if any(_translates(query, run.intent.text) for query in queries) else {}
        return fields if queries or "parts" in draft else {}
    # The rules word a search for each side well enough, once it is known that they found the right sides.
    agrees = list(map(terms, parts)) == list(map(terms, by_rules.parts))
    if needs_translation(run) or not (agrees if "parts" in draft else fields.get("queries")):
        return {}
    return {"question": [asked.question], "queries": by_rules.queries, "parts": by_rules.parts}


def _translates(query: str, question: str) -> bool:
    """A few words are often taken for English, so most of them must also be new."""
    new = set(words(query)) - set(words(question))
    return 2 * len(new) > len(words(query)) and detect_language(query) != detect_language(question)


def _is_on_topic(phrases: list[str], said: str) -> bool:
    """Phrases that share no word with the conversation are about something else, or are a translation."""
    text = " ".join(phrases)
    shared = set(terms(text)) & set(terms(said))
    return bool(keywords(text)) and (bool(shared) or detect_language(text) != detect_language(said))


def _without_stale_year(query: str, said: str, run: Run) -> str:
    """A model takes the last year of its training for the present."""
    if not asks_about_the_present(run.request.query):
        return query
    fresh = _YEAR.sub(
        lambda year: year[0] if year[0] in said or int(year[0]) >= run.today.year else "", query
    )
    return " ".join(fresh.split()) or query


def _without_search(run: Run, need: Any) -> Run | None:
    """The run with a need other than a search, if the conversation can meet it."""
    message, asked = run.request.query, [turn.content for turn in run.request.history if turn.role == "user"]
    if not asked or need not in ("last_answer", "nothing", "documents"):
        return None
    documents = run.intent.documents or list(uploads_of(run))
    changed = run.replace(plan=Plan(queries=[]), intent=run.intent.replace(needs=need, documents=documents))
    if need == "documents":
        return changed if documents else None
    if need == "last_answer":
        is_known = has_evidence_to_rework(run.request.history)
        return changed.replace(question=standalone(asked)) if is_known else None
    # A question that gets no answer is worse than thanks that get one.
    return None if ("?" in message or "？" in message or names(message)) and subject(message) else changed


def _planned(run: Run, fields: PlanFields, most: int) -> Run:
    """The model's searches after the user's own words. The rules' parts count only where it gave none."""
    is_follow_up = run.question != run.request.query
    run = run.replace(
        question=next(iter(fields["question"] or fields["queries"][:is_follow_up]), run.question)
    )
    if not fields["queries"]:
        return run.replace(plan=plan_by_rules(run, most))
    by_rules, parts = plan_by_rules(run, most), phrases_in(fields.get("parts"))[:MAX_QUERIES]
    if "parts" not in fields and _searches_each_alone(fields["queries"], by_rules.parts):
        parts = by_rules.parts
    own = [] if parts and len(fields["queries"]) >= most else by_rules.queries[:1]
    plan = Plan(
        queries=distinct([*own, *fields["queries"]])[:most],
        parts=parts if len(parts) > 1 else [],
        domain_allowlist=[] if run.request.search_domain_filter else _domains(fields, run),
        recency=fields["recency"] if fields.get("recency") in get_args(Recency) and not run.dates else None,
    )
    return run.replace(plan=plan)


def _searches_each_alone(queries: list[str], sides: list[str]) -> bool:
    named = [[side for side in sides if set(terms(query)).issuperset(terms(side))] for query in queries]
    return all([side] in named for side in sides)


def _domains(fields: PlanFields, run: Run) -> list[str]:
    """Small models invent sites, so one of them must bear a name that the question has."""
    rules = []
    for entry in phrases_in(fields.get("domain_allowlist"))[:10]:
        with suppress(ValueError):
            rules += [DomainRule.parse(entry)] if "." in entry else []
    asked = "".join(run.question.casefold().split())
    is_named = any(site_of(f"https://{rule.host}").partition(".")[0] in asked for rule in rules)
    return [str(rule) for rule in rules] if is_named else []
