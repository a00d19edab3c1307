"""Judges whether some passages say what a claim says."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from citewell.claims import scoring
from citewell.claims.compare import Comparison, Hypothesis, compare
from citewell.claims.evidence import Evidence, Sentence, full_sentences
from citewell.claims.language import is_english
from citewell.claims.remarks import is_remark, mentions_sources
from citewell.claims.scoring import NEUTRAL, Opinion
from citewell.claims.wording import Wording
from citewell.models.cross_encoder import CrossEncoder
from citewell.models.local import LocalModels, Role
from citewell.records import ClaimStatus
from citewell.stage import Context

# Past this length a claim would not fit the model beside its evidence.
_LONGEST_CLAIM = 1200
# The longer excerpt: for a claim in doubt, and between two languages, where no words can pick the sentences.
LONG_EXCERPT_TOKENS = 320
_DOUBT_BELOW_LOG_ODDS = 1.0
_LEAST_COVERAGE = 0.5
_QUOTE_CANDIDATES = 4
_DETAILS_SHOWN = 4


@dataclass(frozen=True)
class Verdict:
    comparison: Comparison
    quote: Sentence | None
    # The claim's numbers and names that its source lacks.
    not_in_source: list[str]
    status: ClaimStatus = "unchecked"
    score: float = NEUTRAL
    is_contradicted: bool = False
    is_remark: bool = False
    # Why the claim is unchecked.
    warning: str | None = None
    # The chunks that the claim should cite, which Checker decides.
    chunk_ids: list[str] = field(default_factory=list)

    def reason(self, wording: Wording) -> str:
        details = ", ".join(self.not_in_source[:_DETAILS_SHOWN])
        if self.status in ("supported", "unchecked"):
            return wording.not_checked if self.status == "unchecked" else ""
        if self.is_remark:
            return wording.remark if mentions_sources(self.comparison.hypothesis.text) else wording.unclear
        if self.is_contradicted and self.quote and self.status == "unsupported":
            return wording.contradicted_without.format(details=details) if details else wording.contradicted
        if details:
            return wording.lacks.format(details=details)
        return wording.absent if self.status == "unsupported" else wording.unclear


async def judge(hypothesis: Hypothesis, passages: Sequence[Evidence], context: Context) -> Verdict:
    comparison, english = await asyncio.to_thread(first_comparison, hypothesis, passages)
    verdict = Verdict(comparison, comparison.quote, comparison.missing)
    if len(hypothesis.text) > _LONGEST_CLAIM or not re.search(r"\w", hypothesis.text):
        return replace(verdict, warning="Some claims were not checked: they are too long, or have no words.")
    models = context.runtime.get(LocalModels)
    role: Role = "verifier" if english else "multilingual_verifier"
    model = models.verifier if english else await models.multilingual_verifier()
    if model is None:
        return replace(verdict, warning=models.why_missing(role))

    comparison, opinion = await consult(model, comparison)
    trained = scoring.is_trained(model)
    verdict = Verdict(comparison, comparison.quote, comparison.missing)
    score = round(scoring.support(comparison, opinion, trained=trained, english=english), 3)
    status = scoring.status_of(score)
    if trained:
        # What brings a number or a name of its own is a claim, unless it speaks of the sources.
        remark = opinion.is_remark and (mentions_sources(hypothesis.text) or not comparison.missing)
    else:
        remark = status != "supported" and await is_remark(hypothesis.text, model)
    if remark:
        return replace(verdict, status="uncertain", is_remark=True, quote=None)
    verdict = replace(verdict, status=status, score=score, is_contradicted=opinion.is_contradicted)
    if english or comparison.coverage >= _LEAST_COVERAGE:
        return verdict
    if verdict.status == "unsupported" and not opinion.is_contradicted and not _read_whole(comparison):
        return replace(verdict, status="uncertain", score=NEUTRAL)
    return replace(verdict, quote=verdict.quote or await _find_quote(model, verdict))


async def consult(model: CrossEncoder, comparison: Comparison) -> tuple[Comparison, Opinion]:
    """The model's opinion, with what it read. Most doubts come of a sentence that the excerpt left out."""
    (opinion,) = await scoring.opinions_of(model, comparison, [comparison.premise])
    if opinion.log_odds < _DOUBT_BELOW_LOG_ODDS and not opinion.is_remark and not _read_whole(comparison):
        longer = await asyncio.to_thread(
            compare, comparison.hypothesis, comparison.passages, LONG_EXCERPT_TOKENS
        )
        comparison = replace(longer, names=comparison.names)
        (second,) = await scoring.opinions_of(model, comparison, [comparison.premise])
        # More text also distracts the model, so the mean of both readings is better than either.
        opinion = second._replace(log_odds=(opinion.log_odds + second.log_odds) / 2)
    return comparison, opinion


def first_comparison(hypothesis: Hypothesis, passages: Sequence[Evidence]) -> tuple[Comparison, bool]:
    """What the model reads first, and whether that is English."""
    comparison = compare(hypothesis, passages)
    if is_english(comparison):
        return comparison, True
    if comparison.coverage < _LEAST_COVERAGE:
        comparison = compare(hypothesis, passages, LONG_EXCERPT_TOKENS)
    # Other languages translate names, or give every noun a capital.
    return replace(comparison, names=[]), False


def _read_whole(comparison: Comparison) -> bool:
    return all(one in comparison.sentences for one in full_sentences(comparison.passages))


async def _find_quote(model: CrossEncoder, verdict: Verdict) -> Sentence | None:
    """The sentence that supports the claim best by itself, or else contradicts it."""
    if verdict.score < NEUTRAL and not verdict.is_contradicted:
        return None
    candidates = [sentence for sentence in verdict.comparison.sentences if sentence.is_statement][
        :_QUOTE_CANDIDATES
    ]
    opinions = await scoring.opinions_of(model, verdict.comparison, [one.reading for one in candidates])
    merits = [one.is_contradicted if verdict.is_contradicted else one.log_odds for one in opinions]
    return candidates[merits.index(max(merits))] if candidates else None
