"""How one question went: its measures and, for a miss, the first layer that failed."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from citewell.claims.split import split_statements
from citewell.evaluation.matching import holds_answer
from citewell.evaluation.questions import EvalQuestion
from citewell.evaluation.trace import Item, Layer, Trace
from citewell.markers import find_markers, without_markers
from citewell.records import Request, Run
from citewell.response import metrics_of
from citewell.search.deduplicate import page_key
from citewell.urls import site_of

# For each layer: what to say when it handed on nothing, and when it lost what was wanted.
_LOSSES: dict[Layer, tuple[str, str]] = {
    "search": ("The search found nothing.", "No search result leads to the answer."),
    "filters": ("The filters left no result.", "No result that leads to the answer passed the filters."),
    "selection": ("No page was chosen.", "No result that leads to the answer was among those chosen."),
    "reading": ("No page could be read.", "No page that was read holds the answer."),
    "chunking": ("The pages gave no passages.", "A page holds the answer, but no passage does."),
    "evidence": ("No passage was chosen as evidence.", "The chosen evidence does not hold the answer."),
}
# These layers know a page only by its address and snippet.
_BEFORE_READING = ("search", "filters", "selection")


class Miss(NamedTuple):
    failed_layer: Layer | None
    reason: str
    or_earlier: bool = False


class EvalResult(BaseModel):
    """A measure is None where the question or the flow gives nothing to measure."""

    id: str
    verdict: Literal["hit", "miss", "error", "unscored"]
    failed_layer: Layer | None = None
    # A saved flow hides some layers, and the fault may lie in one of those.
    or_earlier: bool = False
    reason: str = ""
    latency_ms: int
    answerable: bool
    accepted_answers: list[str]
    gold_urls: list[str]
    # Whether the question's labels can tell a hit from a miss in this flow.
    is_labelled: bool
    search_recall: float | None = None
    sites: int | None = None
    claim_count: int = 0
    cited_claim_count: int = 0
    claim_statuses: dict[str, int] = {}
    answer: str | None = None
    sources: list[dict[str, Any]] = []
    unread_pages: list[dict[str, Any]] = []
    warnings: list[str] = []
    metrics: dict[str, Any]

    @property
    def where(self) -> str:
        return (self.failed_layer or "unknown") + " or earlier" * self.or_earlier

    def as_row(self) -> dict[str, Any]:
        """The Metrics record, with the rest beside its fields."""
        return {"id": self.id} | self.metrics | self.model_dump(exclude={"metrics"})


def outcome_of_error(
    question: EvalQuestion, message: str, layer: Layer | None, latency_ms: int
) -> EvalResult:
    metrics = metrics_of(Run(request=Request(query=question.text), question=question.text))
    return _outcome(question, latency_ms, metrics, verdict="error", failed_layer=layer, reason=message)


def outcome_of(question: EvalQuestion, trace: Trace, latency_ms: int) -> EvalResult:
    response = trace.response
    answer, sources = response.get("answer"), _sources_used(response)
    miss = _miss(question, trace, sources)
    is_scored = question.is_labelled and (question.answerable or answer is not None)
    chunk_ids = {chunk["chunk_id"] for chunk in response.get("chunks", [])}
    has_gap = response["metrics"]["evidence_gap"]
    statements = [] if has_gap else split_statements(answer or "", chunk_ids)
    return _outcome(
        question,
        latency_ms,
        response["metrics"],
        verdict="miss" if miss else "hit" if is_scored else "unscored",
        **(miss._asdict() if miss else {}),
        is_labelled=is_scored,
        search_recall=_search_recall(question, trace),
        sites=len({site_of(source["url"]) for source in sources}) or None,
        claim_count=len(statements),
        cited_claim_count=sum(bool(statement.cited) for statement in statements),
        claim_statuses=Counter(claim["status"] for claim in response.get("claims", [])),
        answer=answer,
        sources=[{name: source.get(name) for name in ("source_id", "title", "url")} for source in sources],
        unread_pages=[
            page.model_dump(include={"url", "failure_reason", "failure_detail"}) for page in trace.unread
        ],
        warnings=[*response.get("citation_warnings", []), *response.get("warnings", [])],
    )


def _outcome(question: EvalQuestion, latency_ms: int, metrics: dict[str, Any], **fields: Any) -> EvalResult:
    labels: dict[str, Any] = {
        "id": question.id,
        "answerable": question.answerable,
        "accepted_answers": question.answers,
        "gold_urls": question.gold_urls,
        "is_labelled": question.is_labelled,
    }
    return EvalResult(latency_ms=latency_ms, metrics=metrics, **labels | fields)


def _sources_used(response: dict[str, Any]) -> list[dict[str, Any]]:
    """The sources that the answer cites. In a flow with no answer, its sources or else its results."""
    if "answer" not in response:
        return list(response.get("sources", response.get("results", [])))
    source_ids = {chunk["chunk_id"]: chunk["source_id"] for chunk in response.get("chunks", [])}
    cited = {source_ids[marker[1]] for marker in find_markers(response["answer"], source_ids)}
    return [source for source in response.get("sources", []) if source["source_id"] in cited]


def _search_recall(question: EvalQuestion, trace: Trace) -> float | None:
    """The share of the gold URLs that were found or, with none given, whether the answer was."""
    if not question.answerable or not question.is_labelled:
        return None
    seen = [item for items in trace.layers.values() for item in items or []]
    if gold := set(map(page_key, question.gold_urls)):
        return len(gold & set(map(page_key, {item.url for item in seen}))) / len(gold)
    return float(holds_answer((item.text for item in seen), question.answers))


def _miss(question: EvalQuestion, trace: Trace, sources: Sequence[dict[str, Any]]) -> Miss | None:
    answer, metrics = trace.response.get("answer"), trace.response["metrics"]
    if not question.answerable:
        if answer is None or metrics["evidence_gap"]:
            return None
        return Miss("answer", "It answered, though the sources cannot.")
    loss = _loss(question, trace)
    if answer is None:
        return loss
    if metrics["evidence_gap"]:
        return loss or Miss("answer", "It reported a gap, though it had evidence.")
    if question.answers and not holds_answer([without_markers(answer)], question.answers):
        return loss or Miss("answer", "The evidence holds an accepted answer, but the answer does not.")
    if metrics["invalid_citation_count"]:
        return Miss("citations", "The model cited a chunk that does not exist.")
    if not metrics["answer_has_citations"]:
        return loss or Miss("citations", "The answer cites nothing.")
    if not question.answers and not _leads_to_answer(question, "answer", [Item(s["url"]) for s in sources]):
        return loss or Miss("answer", "A gold page is in the evidence, but the answer does not cite it.")
    return None


def _loss(question: EvalQuestion, trace: Trace) -> Miss | None:
    """The layer after the last one that had what was wanted. What a later layer made good is no fault."""
    miss, next_was_empty = None, False
    for layer, items in reversed(trace.layers.items()):
        # With no gold URL, any result may lead to the answer, which only reading it would show.
        may_lead = layer in _BEFORE_READING and not question.gold_urls and next_was_empty
        next_was_empty = items == []
        if items is None:
            miss = miss and miss._replace(or_earlier=True)
        elif (items and may_lead) or _leads_to_answer(question, layer, items):
            break
        elif layer == "selection" and miss and trace.unread and not question.gold_urls:
            # The answer may be on a page that was not read, or on none that was found.
            return miss._replace(or_earlier=True)
        else:
            unread = _unread(trace) if layer == "reading" else ""
            miss = Miss(layer, _LOSSES[layer][bool(items)] + unread)
    return miss


def _leads_to_answer(question: EvalQuestion, layer: Layer, items: Sequence[Item]) -> bool:
    if not question.is_labelled:
        return bool(items)
    if layer in _BEFORE_READING or not question.answers:
        gold = set(map(page_key, question.gold_urls))
        if not gold.isdisjoint(map(page_key, {item.url for item in items})):
            return True
    return holds_answer((item.text for item in items), question.answers)


def _unread(trace: Trace) -> str:
    failures = Counter(page.failure_reason for page in trace.unread)
    counts = ", ".join(f"{count} {reason}" for reason, count in failures.most_common())
    return f" Not read: {counts}." if failures else ""
