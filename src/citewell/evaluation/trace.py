"""What each layer of a flow handed on, as far as it can be seen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from citewell.records import Chunk, Page, Passage, Result, Run
from citewell.response import response_of

Layer = Literal["search", "filters", "selection", "reading", "chunking", "evidence", "answer", "citations"]

# The layer of each stage that does not belong to the search.
STAGE_LAYERS: dict[str, Layer] = {
    "Filter Engine": "filters",
    "Deduplicator": "filters",
    "Reranker": "selection",
    "URL Selector": "selection",
    "Webpage Reader": "reading",
    "Chunk Builder": "chunking",
    "Evidence Ranker": "evidence",
    "Source Map Builder": "evidence",
    "Answer Prompt Builder": "answer",
    "Answer LLM": "answer",
    "Research Agent": "answer",
    "Report Writer": "answer",
    "Claim Verifier": "citations",
    "Citation Formatter": "citations",
}


@dataclass(frozen=True)
class Item:
    """A result, a page or a piece of one."""

    url: str
    text: str = ""


@dataclass(frozen=True)
class Trace:
    response: dict[str, Any]
    # In the flow's order. None is a layer that ran out of sight.
    layers: dict[Layer, list[Item] | None]
    pages: list[Page] = field(default_factory=list)

    @property
    def unread(self) -> list[Page]:
        return [page for page in self.pages if not page.scrape_successful]

    @classmethod
    def of_stages(cls, after: Mapping[str, Run], run: Run) -> Self:
        """From the run as each stage left it. An agent has no such stages, so its last run serves."""
        found, kept = (after.get(name, run).results for name in ("Result Normalizer", "Filter Engine"))
        layers: dict[Layer, list[Item] | None] = {"search": _items(found), "filters": _items(kept)}
        layers["selection"] = results = _items(run.results)
        if run.has("pages"):
            shown = {item.url: item for item in results}
            layers["selection"] = [shown.get(page.url, Item(page.url)) for page in run.pages]
            layers["reading"] = _read(run.pages)
            layers["chunking"] = _items(built.passages) if (built := after.get("Chunk Builder")) else None
            layers["evidence"] = _items(run.chunks)
        return cls(response_of(run), layers, run.pages)

    @classmethod
    def of_response(cls, response: dict[str, Any]) -> Self:
        """From a saved flow's JSON. Where that gives only a count, 0 still tells what was there."""
        metrics = response["metrics"]
        results = [Result(**result) for result in response.get("results", [])]
        pages = [Page(**page) for page in response.get("pages", [])]
        layers: dict[Layer, list[Item] | None] = {"search": None, "filters": None}
        if not metrics["results_returned"]:
            layers = {"search": None if response.get("filters") else [], "filters": []}
        if "chunks" not in response:
            return cls(response, layers | {"selection": _items(results)})
        shown = {item.url: item for item in _items(results)}
        opened = [shown.get(page.url, Item(page.url)) for page in pages]
        if results:
            layers["filters"] = list(shown.values())
        layers["selection"] = opened if pages or not metrics["urls_opened"] else None
        layers["reading"] = _read(pages) if pages or not metrics["successful_pages"] else None
        layers |= {"chunking": None, "evidence": _items(Chunk(**chunk) for chunk in response["chunks"])}
        return cls(response, layers, pages)


def _read(pages: Iterable[Page]) -> list[Item]:
    return _items(page for page in pages if page.scrape_successful)


def _items(records: Iterable[Result | Page | Passage]) -> list[Item]:
    return [
        Item(record.url, f"{record.title}\n{record.snippet if isinstance(record, Result) else record.text}")
        for record in records
    ]
