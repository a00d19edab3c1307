"""How the model's opinion and the words that claim and source share make one score, and a status."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from citewell.claims.compare import Comparison
from citewell.models.cross_encoder import CrossEncoder
from citewell.records import ClaimStatus

# Below this, a claim is unsupported.
NEUTRAL = 0.5
SUPPORTED_FROM = 0.8
# A claim that is taken for a remark goes unmarked, so that must be likelier than all else together.
_REMARK_FROM = 0.5


class Opinion(NamedTuple):
    """What a model makes of a claim."""

    # The logarithm of the odds that the source supports it.
    log_odds: float
    is_contradicted: bool
    # It says nothing of the world, but that the sources lack something, for instance.
    is_remark: bool


class Weights(NamedTuple):
    log_odds: float
    coverage: float
    # Of the logarithm of one more than each count: of the words, and of the numbers and names, that it lacks.
    new_words: float
    missing: float
    constant: float


# By whether the model is trained, and whether the claim is English. docs/training.md says how the trained
# ones are fitted. The others suit plain entailment models, and only roughly.
_WEIGHTS = {
    (True, True): Weights(0.29, 0.0, -0.33, 0.0, 0.89),
    (True, False): Weights(0.87, 0.0, 0.0, -0.5, 0.8),
    (False, True): Weights(0.19, 1.78, 0.0, -0.79, 0.06),
    (False, False): Weights(0.25, 0.0, 0.0, -0.88, 0.9),
}


def is_trained(model: CrossEncoder) -> bool:
    return "remark" in model.labels


async def opinions_of(model: CrossEncoder, comparison: Comparison, premises: Sequence[str]) -> list[Opinion]:
    # Other models would take the claim's context for a part of it.
    claim = comparison.hypothesis.in_context if is_trained(model) else comparison.hypothesis.text
    opinions = []
    for logits in await model.score([(premise, claim) for premise in premises]):
        odds = {
            label: math.exp(logit) + 1e-9
            for label, logit in zip(model.labels, logits - logits.max(), strict=True)
        }
        total, remark, support = sum(odds.values()), odds.pop("remark", 0), odds.pop("entailment")
        is_contradicted = odds.get("contradiction", 0) > total / 2
        opinions.append(
            Opinion(math.log(support / sum(odds.values())), is_contradicted, remark > total * _REMARK_FROM)
        )
    return opinions


def signals_of(comparison: Comparison, opinion: Opinion) -> tuple[float, ...]:
    missing = math.log1p(len(comparison.missing))
    return opinion.log_odds, comparison.coverage, math.log1p(comparison.new_words), missing, 1


def support(comparison: Comparison, opinion: Opinion, *, trained: bool, english: bool) -> float:
    """From 0 to 1. Shared words never outvote a contradiction, or a number that the source lacks."""
    if not comparison.sentences:
        return 0.0
    weighted = zip(signals_of(comparison, opinion), _WEIGHTS[trained, english], strict=True)
    log_odds = sum(signal * weight for signal, weight in weighted)
    score = 1 / (1 + math.exp(-log_odds))
    if comparison.numbers or opinion.is_contradicted:
        return min(score, SUPPORTED_FROM - 0.01)
    return score


def status_of(score: float) -> ClaimStatus:
    if score >= SUPPORTED_FROM:
        return "supported"
    return "unsupported" if score < NEUTRAL else "uncertain"
