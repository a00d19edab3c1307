"""Claim Verifier: each claim of the answer is held against the chunks."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from pydantic import Field

from citewell.claims.checker import Checked, Checker, unchecked
from citewell.claims.code import code_warnings
from citewell.claims.evidence import Evidence, nearest_sentence
from citewell.claims.repair import repair
from citewell.claims.split import Statement, split_quotes, split_statements
from citewell.claims.wording import Wording, wording_for
from citewell.events import Progress
from citewell.records import Claim, Run
from citewell.stage import Context, Options, stage
from citewell.text import UNSPACED

_WORD = re.compile(r"[^\W_]+")


class VerifyOptions(Options):
    shown = ("repair", "max_claims")

    repair: bool = Field(
        False, description="Have the chat model correct or remove unsupported claims. A request may decide."
    )
    max_claims: int = Field(
        200, ge=1, le=1000, description="Claims and table cells past this many are left unchecked."
    )


@stage("Claim Verifier", VerifyOptions, needs="answer", wires=("chat_model",))
async def verify_claims(run: Run, options: VerifyOptions, context: Context) -> Run:
    """Checks each claim of the answer against its source, and corrects its citation."""
    if run.request.generation.wants_json or not run.chunks or not run.answer:
        return run
    checker = Checker(map(Evidence.of_chunk, run.chunks), run.question, context)
    checked = await _check(run, checker, options)
    if await _is_refusal(run, checked, checker):
        return run.replace(claims=[], evidence_gap=True)
    unsupported = [one for one in checked if one.claim.status == "unsupported"]
    if unsupported and (options.repair if run.request.repair is None else run.request.repair):
        if context.chat_model:
            context.emit(Progress("Repairing", [one.claim.text for one in unsupported]))
            run = await repair(run, unsupported, checker, context.chat_model)
            checked = await _check(run, checker, options)
        else:
            run = run.warn("Repair needs a chat model. Set CITEWELL_MODEL, or wire one to Claim Verifier.")

    answer, claims = _with_corrected_markers(run.answer, checked)
    counts = Counter(claim.status for claim in claims)
    was_checked = counts["unchecked"] < len(claims)
    if was_checked:
        context.emit(Progress("Checked", [f"{counts['supported']} of {len(claims)} claims supported"]))
    noted = [*_citation_warnings(checked), *code_warnings(answer, (chunk.text for chunk in run.chunks))]
    return run.replace(
        answer=answer,
        claims=claims,
        citation_warnings=[*run.citation_warnings, *noted],
        evidence_gap=run.evidence_gap or (run.weak_evidence and was_checked and not counts["supported"]),
    ).warn(*(one.warning for one in checked if one.warning))


async def _check(run: Run, checker: Checker, options: VerifyOptions) -> list[Checked]:
    wording = wording_for(run.language)
    if run.answer_is_quoted:
        return [_quoted(one, checker, wording) for one in split_quotes(run.answer, checker.evidence)]
    statements = await asyncio.to_thread(split_statements, run.answer, checker.evidence)
    if run.evidence_gap:
        # An admission of a gap cites nothing, whatever its language.
        statements = [statement for statement in statements if statement.cited]
    return await checker.check_all(statements, wording, options.max_claims)


async def _is_refusal(run: Run, checked: Sequence[Checked], checker: Checker) -> bool:
    """Whether the answer opens with a remark on the sources, and then neither cites nor follows them."""
    if run.answer_is_quoted or any(one.statement.cited or one.claim.status == "supported" for one in checked):
        return False
    for opening in split_statements(run.answer, checker.evidence)[:1]:
        verdict = await checker.check(opening)
        return verdict is None or verdict.is_remark
    return False


def _quoted(statement: Statement, checker: Checker, wording: Wording) -> Checked:
    """A quote vouches for nothing, so it needs no model: only that the chunks have its words, in order."""
    passages = [checker.evidence[chunk_id] for chunk_id in statement.own]
    theirs = iter(_WORD.findall(" ".join(passage.text for passage in passages)))
    claim = unchecked(statement, wording)
    if all(word in theirs for word in _WORD.findall(statement.text)):
        claim = claim.replace(status="supported", score=1.0, reason="")
        if best := nearest_sentence(statement.text, passages):
            claim = claim.replace(quote=best.text, quote_chunk_id=best.evidence.chunk_id)
    return Checked(statement, claim)


def _with_corrected_markers(answer: str, checked: Sequence[Checked]) -> tuple[str, list[Claim]]:
    """The answer with the markers that its claims should have, and the claims placed in it."""
    pieces, claims, done, growth = [], [], 0, 0
    for statement, claim, _ in checked:
        written, start = _with_markers(answer, statement, claim.chunk_ids), statement.start + growth
        claims.append(claim.replace(start=start, end=start + len(written)))
        pieces += [answer[done : statement.start], written]
        done, growth = statement.end, claims[-1].end - statement.end
    return "".join(pieces) + answer[done:], claims


def _with_markers(answer: str, statement: Statement, chunk_ids: list[str]) -> str:
    added = _markers(chunk_id for chunk_id in chunk_ids if chunk_id not in statement.own)
    text, done = "", statement.start
    for marker in statement.markers:
        if marker.chunk_id not in chunk_ids:
            text += answer[done : marker.start]
            done = marker.end
            is_followed = answer.startswith("[", done) or (added and done == statement.cite_at)
            text = text if is_followed else text.rstrip(" ")
    text += answer[done : statement.cite_at]
    if added and not statement.markers and not re.match(f"[{UNSPACED}]", text[-1]):
        text += " "
    return text + added + answer[statement.cite_at : statement.end]


def _citation_warnings(checked: Sequence[Checked]) -> list[str]:
    if checked and not any(one.statement.cited for one in checked):
        added = sum(bool(one.claim.chunk_ids) for one in checked)
        return [f"The model cited nothing. Sources were found for {added} of its {len(checked)} claims."]
    return [
        f"A citation was moved from {_markers(statement.own)} to {_markers(claim.chunk_ids)}, "
        "which fits its claim better."
        for statement, claim, _ in checked
        if not set(statement.own) <= set(claim.chunk_ids)
    ]


def _markers(chunk_ids: Iterable[str]) -> str:
    return "".join(f"[{chunk_id}]" for chunk_id in chunk_ids)
