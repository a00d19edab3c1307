"""Checks any program's answer, or one claim, against sources that the caller brings."""

import asyncio
import re
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, ValidationError, field_validator

from citewell.claims.checker import Checker
from citewell.claims.code import code_warnings
from citewell.claims.compare import Hypothesis
from citewell.claims.evidence import Evidence
from citewell.claims.judge import judge
from citewell.claims.split import Marker, split_at
from citewell.claims.wording import wording_for
from citewell.errors import BadRequest
from citewell.markers import code_spans, without_markers
from citewell.models.local import LocalModels
from citewell.records import Record
from citewell.stage import Context

MAX_ANSWER_CHARACTERS = 100_000
MAX_SOURCE_CHARACTERS = 1_000_000
MAX_SOURCES = 200
MAX_CLAIMS = 1000

# [2], [^2], [2.1], [1, 2] and [[2]](address).
_ID = r"[1-9]\d{0,2}(?:\.\d{1,3})?"
_CITATION = re.compile(
    rf"\[\[{_ID}\]\]\([^\s()]{{0,2000}}\)|\[\^?{_ID}(?:, ?{_ID}){{0,20}}\](?:\([^\s()]{{0,2000}}\))?"
)
_SWITCHED_OFF = "The verifier model is switched off, so no claim is checked."


def _encodable(value: Any) -> Any:
    """Half of a surrogate pair, which JSON can spell, is replaced."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _joined(value: Any) -> Any:
    is_passages = isinstance(value, list) and all(isinstance(passage, str) for passage in value)
    return "\n\n".join(value) if is_passages else value


Text = Annotated[str, BeforeValidator(_encodable)]
Words = Annotated[str, Field(pattern=r"\S"), BeforeValidator(_encodable)]
Id = Annotated[JsonValue, BeforeValidator(_encodable)]
Question = Annotated[Text, Field(max_length=MAX_ANSWER_CHARACTERS), BeforeValidator(lambda text: text or "")]


class ClaimToCheck(Record):
    id: Id = None
    claim: Annotated[Words, Field(max_length=MAX_SOURCE_CHARACTERS)]
    evidence: Annotated[Text, Field(max_length=MAX_SOURCE_CHARACTERS), BeforeValidator(_joined)]
    question: Question = ""


class AnswerToCheck(Record):
    id: Id = Field(None, description="Comes back as it was sent.")
    answer: Words = Field(
        max_length=MAX_ANSWER_CHARACTERS,
        description="Text or Markdown. `[2]` cites the second source.",
        examples=["The bridge has six lanes [1]."],
    )
    sources: list[Text] = Field(
        min_length=1, max_length=MAX_SOURCES, examples=[["The bridge carries 6 lanes."]]
    )
    question: Question = ""

    @field_validator("sources", mode="before")
    @classmethod
    def _one_text_is_one_source(cls, sources: Any) -> Any:
        return [sources] if isinstance(sources, str) else sources

    @field_validator("sources")
    @classmethod
    def _within_limit(cls, sources: list[str]) -> list[str]:
        if sum(map(len, sources)) > MAX_SOURCE_CHARACTERS:
            raise ValueError(f"together they may have {MAX_SOURCE_CHARACTERS:,} characters")
        return sources

    @classmethod
    def read(cls, **values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            raise BadRequest(
                f"{problem['loc'][0]}: {problem['msg'].removeprefix('Value error, ')}."
            ) from None


async def check_claim(row: ClaimToCheck, context: Context) -> dict[str, Any]:
    """The verdict as JSON, with `warnings` if there are any. An unchecked claim has the neutral score."""
    # Where the source has footnotes or indexes too, a number in brackets may be a part of the claim.
    text = row.claim if re.search(r"\w\[\d{1,3}\]", row.claim) else without_markers(row.claim)
    verdict = await judge(Hypothesis(text.strip(), question=row.question), [Evidence(row.evidence)], context)
    result = {
        "id": row.id,
        "status": verdict.status,
        "score": verdict.score,
        "quote": verdict.quote.text if verdict.quote else "",
        "reason": verdict.reason(wording_for("en")),
    }
    return (
        result | {"warnings": [verdict.warning or _SWITCHED_OFF]} if verdict.status == "unchecked" else result
    )


async def check_answer(row: AnswerToCheck, context: Context) -> dict[str, Any]:
    """`id` and `claims`, whose offsets are in the answer as it was sent, and `warnings` if there are any."""
    evidence = [Evidence(text, "", f"{number}.1", number) for number, text in enumerate(row.sources, 1)]
    checker = Checker(evidence, row.question, context)
    written = list(_markers_in(row.answer))
    markers = [one if one.chunk_id in checker.evidence else one._replace(chunk_id="") for one in written]
    statements = await asyncio.to_thread(split_at, row.answer, markers)
    checked = await checker.check_all(statements, wording_for("en"), MAX_CLAIMS)

    warnings = [one.warning or _SWITCHED_OFF for one in checked if one.claim.status == "unchecked"]
    if unknown := [marker.chunk_id for marker in written if marker.chunk_id not in checker.evidence]:
        number = unknown[0].partition(".")[0]
        warnings.append(f"The answer cites source {number}, but the last is {len(evidence)}.")
    warnings += await asyncio.to_thread(code_warnings, row.answer, row.sources)
    result = {"id": row.id, "claims": [one.claim.model_dump(mode="json") for one in checked]}
    return result | ({"warnings": list(dict.fromkeys(warnings))} if warnings else {})


async def load_verifier(context: Context, show_progress: bool = False) -> None:
    await asyncio.to_thread(context.runtime.get(LocalModels).load, show_progress, ("verifier",))


def _markers_in(answer: str) -> Iterator[Marker]:
    prose = list(answer)
    for start, end in code_spans(answer):
        prose[start:end] = " " * (end - start)
    for citation in _CITATION.finditer("".join(prose)):
        numbers = list(re.finditer(_ID, citation[0].partition("]")[0]))
        starts = [0, *(number.start() for number in numbers[1:]), len(citation[0])]
        for number, start, end in zip(numbers, starts, starts[1:], strict=False):
            yield Marker(citation.start() + start, citation.start() + end, f"{number[0].partition('.')[0]}.1")
