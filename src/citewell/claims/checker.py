"""Checks an answer's statements: each against the chunks that it cites, and others where those fall short."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from citewell.claims.compare import Comparison, Hypothesis, compare
from citewell.claims.evidence import Evidence, name_stems, stems
from citewell.claims.judge import Verdict, judge
from citewell.claims.remarks import is_plain_remark, mentions_sources
from citewell.claims.split import Statement
from citewell.claims.wording import Wording
from citewell.records import Claim
from citewell.stage import Context

# Short of a verdict, this share of a claim's words earns a chunk the citation.
_CITE_FROM_COVERAGE = 0.8
# Where no shared word shows which chunk an uncited claim means, so many are tried in turn.
_MOST_CHUNKS_TRIED = 4
_RANKS = {"unsupported": 0, "unchecked": 1, "uncertain": 2, "supported": 3}


class Checked(NamedTuple):
    statement: Statement
    # Its offsets are the statement's.
    claim: Claim
    warning: str | None = None


class Checker:
    """Holds statements against some chunks. Each check stands alone, so they may come one by one."""

    def __init__(self, evidence: Iterable[Evidence], question: str, context: Context) -> None:
        self.evidence = {passage.chunk_id: passage for passage in evidence}
        self._question, self._context = question, context

    async def check_all(self, statements: Sequence[Statement], wording: Wording, most: int) -> list[Checked]:
        """Each cell of a table counts towards `most`, past which claims are unchecked."""
        within = sum(count <= most for count in accumulate(len(one.assertions) for one in statements))
        verdicts = await asyncio.gather(*map(self.check, statements[:within]))
        warning = f"Only the first {most} claims and table cells were checked."
        return [
            Checked(statement, _claim_of(statement, verdict, wording), verdict.warning)
            for statement, verdict in zip(statements, verdicts, strict=False)
            if verdict
        ] + [Checked(statement, unchecked(statement, wording), warning) for statement in statements[within:]]

    async def check(self, statement: Statement) -> Verdict | None:
        """None for what proves to be no claim, such as an admission that the sources do not say."""
        # After "The sources do not say", the model would doubt the next claim too.
        before = "" if is_plain_remark(statement.before) else statement.before
        hypotheses = [Hypothesis(text, before, self._question) for text in statement.assertions]
        verdicts = await asyncio.gather(*(self._check(hypothesis, statement) for hypothesis in hypotheses))
        claims = [verdict for verdict in verdicts if not verdict.is_remark]
        if not claims:
            is_kept = statement.own or not mentions_sources(statement.text)
            return replace(verdicts[0], chunk_ids=statement.own, not_in_source=[]) if is_kept else None
        # A table row is as good as its worst cell.
        worst = min(claims, key=lambda verdict: (_RANKS[verdict.status], verdict.score))
        return replace(worst, chunk_ids=list(dict.fromkeys(one for v in claims for one in v.chunk_ids)))

    async def _check(self, hypothesis: Hypothesis, statement: Statement) -> Verdict:
        cited = [self.evidence[chunk_id] for chunk_id in statement.cited]
        verdict = await (
            judge(hypothesis, cited, self._context) if cited else self._judge_uncited(hypothesis)
        )
        chunk_ids = statement.own or _ids(_passages_to_cite(verdict, by_writer=bool(cited)))
        if not cited or verdict.is_remark or verdict.status in ("supported", "unchecked"):
            return replace(verdict, chunk_ids=chunk_ids)

        sources = {passage.source_id for passage in cited}
        siblings = [passage for passage in self.evidence.values() if passage.source_id in sources]
        in_sources = await asyncio.to_thread(compare, hypothesis, siblings)
        missing = [detail for detail in verdict.not_in_source if detail in in_sources.missing]
        for passages in await asyncio.to_thread(list, self._alternatives(verdict, in_sources)):
            other = await judge(hypothesis, passages, self._context)
            if other.status == "supported":
                return replace(other, chunk_ids=_ids(passages))
            is_same_source = all(passage.source_id in sources for passage in passages)
            if is_same_source and other.score > verdict.score and not verdict.is_contradicted:
                verdict = other
        return replace(verdict, chunk_ids=chunk_ids, not_in_source=missing)

    async def _judge_uncited(self, hypothesis: Hypothesis) -> Verdict:
        passages = list(self.evidence.values())
        verdict = await judge(hypothesis, passages, self._context)
        if verdict.status == "uncertain" and not verdict.is_remark and verdict.quote is None:
            for passage in passages[:_MOST_CHUNKS_TRIED]:
                if (alone := await judge(hypothesis, [passage], self._context)).status == "supported":
                    return alone
        return verdict

    def _alternatives(self, verdict: Verdict, in_sources: Comparison) -> Iterator[list[Evidence]]:
        """Other chunks in place of the cited ones, and then those with a chunk for what they lack."""
        hypothesis, cited = verdict.comparison.hypothesis, list(verdict.comparison.passages)
        has = frozenset().union(*(passage.stems for passage in cited))
        names, topic = name_stems(hypothesis.text), name_stems(hypothesis.before) & has
        # A claim that names nothing, such as "The company failed", is about what the sentence before names.
        others = [
            one
            for one in self.evidence.values()
            if one not in cited and (names & one.stems or topic <= one.stems or one in in_sources.passages)
        ]
        elsewhere = compare(hypothesis, others)
        rest = elsewhere.needed
        is_same_subject = names & has <= frozenset().union(*(passage.stems for passage in rest))
        if rest and is_same_subject and elsewhere.coverage >= verdict.comparison.coverage:
            yield rest

        lacking = stems(hypothesis.text) - has
        # A number from another source's chunk would lend itself to any subject.
        extras = [one for one in others if one in in_sources.passages or not verdict.comparison.numbers]
        extra = max(
            extras, key=lambda one: (len(one.stems & lacking), one in in_sources.passages), default=None
        )
        if extra and extra.stems & lacking and not verdict.is_contradicted:
            yield [*cited, extra]


def _passages_to_cite(verdict: Verdict, *, by_writer: bool) -> list[Evidence]:
    """For a claim that has no marker of its own. One that the writer gave none must earn it."""
    comparison = verdict.comparison
    is_likely = comparison.coverage >= _CITE_FROM_COVERAGE and not comparison.missing
    is_earned = is_likely or verdict.status == "supported" or (by_writer and verdict.status == "uncertain")
    if verdict.is_remark or verdict.status == "unsupported" or not is_earned:
        return []
    return comparison.needed if comparison.covering or not verdict.quote else [verdict.quote.evidence]


def _ids(passages: Iterable[Evidence]) -> list[str]:
    return [passage.chunk_id for passage in passages]


def unchecked(statement: Statement, wording: Wording) -> Claim:
    return Claim(
        text=statement.text,
        chunk_ids=statement.own,
        cited_chunk_ids=statement.cited,
        status="unchecked",
        reason=wording.not_checked,
        start=statement.start,
        end=statement.end,
    )


def _claim_of(statement: Statement, verdict: Verdict, wording: Wording) -> Claim:
    reason = verdict.reason(wording)
    if statement.cells and verdict.status in ("uncertain", "unsupported"):
        cell = verdict.comparison.hypothesis.text.partition("; ")[2]
        reason = f"{reason[:-1]} ({cell}){reason[-1]}"
    return unchecked(statement, wording).replace(
        chunk_ids=verdict.chunk_ids,
        status=verdict.status,
        score=None if verdict.status == "unchecked" else verdict.score,
        reason=reason,
        quote=verdict.quote.text if verdict.quote else "",
        quote_chunk_id=verdict.quote and verdict.quote.evidence.chunk_id,
        not_in_source=verdict.not_in_source,
    )
