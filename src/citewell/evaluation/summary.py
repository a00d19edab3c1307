"""The measures of a whole evaluation."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal, get_args

from citewell.evaluation.outcome import EvalResult
from citewell.evaluation.trace import Layer


@dataclass(frozen=True)
class Measure:
    name: str
    # None where no question gave anything to measure.
    value: float | None
    unit: Literal["share", "sites", "count", "seconds"]
    basis: str

    @property
    def shown(self) -> str:
        formats = {"share": "{:.0%}", "sites": "{:.1f} sites", "count": "{:.0f}", "seconds": "{:.2f} s"}
        return "n/a" if self.value is None else formats[self.unit].format(self.value)


def measures_of(outcomes: Sequence[EvalResult]) -> list[Measure]:
    ran = [outcome for outcome in outcomes if outcome.verdict != "error"]
    answered = [outcome for outcome in ran if outcome.answer is not None]
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    recalls = [outcome.search_recall for outcome in ran if outcome.search_recall is not None]
    sites = [outcome.sites for outcome in ran if outcome.sites]
    statuses = sum((Counter(outcome.claim_statuses) for outcome in ran), Counter[str]())
    gaps = {
        answerable: [each.metrics["evidence_gap"] for each in answered if each.answerable == answerable]
        for answerable in (True, False)
    }

    def total(field: str) -> int:
        return sum(outcome.as_row()[field] for outcome in ran)

    recall_basis = f"mean of {len(recalls)} questions" if recalls else "needs gold_urls or answers"
    sites_basis = f"{sites.count(1)} of {len(sites)} rest on one site" if sites else "no sources used"
    invalid = total("invalid_citation_count") if answered else None
    return [
        _share("Hits", verdicts["hit"], sum(each.is_labelled for each in outcomes), "labelled questions"),
        Measure("Search recall", fmean(recalls) if recalls else None, "share", recall_basis),
        _share("Open success", total("successful_pages"), total("urls_opened"), "pages opened"),
        Measure("Source diversity", fmean(sites) if sites else None, "sites", sites_basis),
        _share("Citation coverage", total("cited_claim_count"), total("claim_count"), "claims made"),
        _share("Supported claims", statuses["supported"], statuses.total(), "claims"),
        Measure("Invalid citations", invalid, "count", f"in {len(answered)} answers"),
        _share("Humility", sum(gaps[False]), len(gaps[False]), "unanswerable questions"),
        _share("Needless gaps", sum(gaps[True]), len(gaps[True]), "answerable questions"),
        _latency(sorted(outcome.latency_ms / 1000 for outcome in ran)),
    ]


def failures_by_layer(outcomes: Sequence[EvalResult]) -> dict[str, int]:
    """How often each layer failed first, in the order of the flow."""
    order = [*get_args(Layer), None]
    failed = [outcome for outcome in outcomes if outcome.verdict in ("miss", "error")]
    failed.sort(key=lambda outcome: order.index(outcome.failed_layer))
    return Counter(outcome.where for outcome in failed)


def stage_milliseconds(outcomes: Sequence[EvalResult]) -> dict[str, float]:
    """Each stage's mean time, in the order of the flow."""
    timings = [outcome.metrics["timings_ms"] for outcome in outcomes if outcome.verdict != "error"]
    stages = dict.fromkeys(stage for timing in timings for stage in timing if stage != "total")
    return {stage: fmean(timing.get(stage, 0) for timing in timings) for stage in stages}


def _latency(seconds: Sequence[float]) -> Measure:
    if not seconds:
        return Measure("Latency", None, "seconds", "no runs")
    slow = seconds[math.ceil(len(seconds) * 0.95) - 1]
    return Measure("Latency", median(seconds), "seconds", f"median; 95% within {slow:.2f} s")


def _share(name: str, part: int, whole: int, things: str) -> Measure:
    if not whole:
        return Measure(name, None, "share", f"no {things}")
    return Measure(name, part / whole, "share", f"{part:,} of {whole:,} {things}")
