"""One HTML file that holds the whole evaluation, and loads and runs nothing."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from jinja2 import Environment, PackageLoader, StrictUndefined

from citewell.evaluation.outcome import EvalResult
from citewell.evaluation.summary import failures_by_layer, measures_of, stage_milliseconds
from citewell.records import ClaimStatus
from citewell.urls import parse_web_url

_BINS = 12
_WORST_FIRST = ("error", "miss", "unscored", "hit")


def report_of(outcomes: Sequence[EvalResult], *, title: str, flow: str, notes: Sequence[str] = ()) -> str:
    templates = Environment(
        loader=PackageLoader("citewell.evaluation", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["web_url"] = lambda url: parsed.href if (parsed := parse_web_url(url)) else None
    verdicts = Counter[str](outcome.verdict for outcome in outcomes)
    return templates.get_template("report.html").render(
        title=title,
        flow=flow,
        notes=notes,
        written=datetime.now().strftime("%Y-%m-%d %H:%M"),
        outcomes=sorted(outcomes, key=lambda outcome: _WORST_FIRST.index(outcome.verdict)),
        verdicts={verdict: verdicts[verdict] for verdict in reversed(_WORST_FIRST)},
        statuses={
            status: sum(outcome.claim_statuses.get(status, 0) for outcome in outcomes)
            for status in get_args(ClaimStatus)
        },
        measures=measures_of(outcomes),
        failures=failures_by_layer(outcomes),
        stages={
            stage.replace("_", " "): round(spent)
            for stage, spent in stage_milliseconds(outcomes).items()
            if spent >= 1
        },
        latencies=_histogram([each.latency_ms / 1000 for each in outcomes if each.verdict != "error"]),
    )


def _histogram(seconds: Sequence[float]) -> dict[str, int]:
    """Counts by span of time, in spans of a round width."""
    if not seconds:
        return {}
    widths = (step * 10.0**power for power in range(-2, 5) for step in (1, 2, 5))
    width = next(width for width in widths if max(seconds) < width * _BINS)
    counts = Counter(math.floor(each / width) for each in seconds)
    spans = range(min(counts), max(counts) + 1)
    return {f"{span * width:g} to {(span + 1) * width:g} s": counts[span] for span in spans}
