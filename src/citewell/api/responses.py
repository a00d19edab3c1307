"""Perplexity's Agent API, which extends OpenAI's Responses."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from citewell.api.bodies import ResponsesBody
from citewell.api.citations import NumberedText, image, search_results
from citewell.api.replies import ReplyWriter, frame
from citewell.errors import ApiError
from citewell.events import Event, Progress, SourcesFixed, Token, ToolCalled
from citewell.records import Run
from citewell.response import response_of

_NO_COST = {"currency": "USD", "input_cost": 0.0, "output_cost": 0.0, "total_cost": 0.0}
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_ITEM_EVENTS = ("search_results", "fetch_url_results")


class ResponsesWriter(ReplyWriter):
    def __init__(self, model: str, body: ResponsesBody) -> None:
        super().__init__(model)
        self._body = body
        self._numbers = count()
        self._is_open = False
        self._items: list[dict[str, Any]] = []

    def begun(self) -> dict[str, Any]:
        return self._response("in_progress", [])

    def whole(self, run: Run) -> dict[str, Any]:
        self._items, self._answer = _research(run), NumberedText(run)
        self._answer.add(run.answer)
        if self._body.wants_source_list:
            self._answer.add_source_list(run)
        return self._completed(run)

    def on(self, event: Event) -> Iterator[str]:
        yield from self._open()
        match event:
            case Progress("Searched", queries):
                yield self._event("reasoning.search_queries", queries=queries)
            case ToolCalled(step) if step.tool == "web_search":
                yield self._event("reasoning.search_queries", queries=[str(step.arguments.get("query", ""))])
            case ToolCalled(step) if step.tool == "open_url":
                yield self._event("reasoning.fetch_url_queries", urls=[str(step.arguments.get("url", ""))])
            case SourcesFixed(run):
                yield from self._begin_answer(run)
            case Token(text):
                yield from self._delta(self._answer.add(text))

    def finish(self, run: Run) -> Iterator[str]:
        if self._body.wants_source_list:
            yield from self._delta(self._answer.add_source_list(run))
        yield self._text_event("output_text.done", text=self._answer.text, logprobs=[])
        yield self._text_event("content_part.done", part=self._part())
        yield self._event("output_item.done", output_index=len(self._items), item=self._whole_message())
        yield self._event("completed", response=self._completed(run))

    def fail(self, error: ApiError) -> Iterator[str]:
        yield from self._open()
        problem = {"message": str(error), "type": error.kind, "code": error.kind}
        yield self._event("failed", error=problem, response=self._response("failed", []) | {"error": problem})

    def _open(self) -> Iterator[str]:
        if not self._is_open:
            self._is_open = True
            yield self._event("created", response=self.begun())
            yield self._event("in_progress", response=self.begun())
            yield self._event("reasoning.started")

    def _begin_answer(self, run: Run) -> Iterator[str]:
        self._items, self._answer = _research(run), NumberedText(run)
        for item in self._items:
            if item["type"] in _ITEM_EVENTS:
                found = {key: item[key] for key in ("results", "contents") if key in item}
                yield self._event(f"reasoning.{item['type']}", **found)
        yield self._event("reasoning.stopped")
        for index, item in enumerate(self._items):
            yield self._event("output_item.added", output_index=index, item=item)
            yield self._event("output_item.done", output_index=index, item=item)
        message = self._message("in_progress", [])
        yield self._event("output_item.added", output_index=len(self._items), item=message)
        # Perplexity has no such event, but OpenAI's stream helper fails without it.
        yield self._text_event("content_part.added", part=self._part())

    def _delta(self, text: str) -> Iterator[str]:
        if text:
            yield self._text_event("output_text.delta", delta=text, logprobs=[])

    def _text_event(self, name: str, **data: Any) -> str:
        place = {"item_id": f"msg_{self.id}", "output_index": len(self._items), "content_index": 0}
        return self._event(name, **place, **data)

    def _event(self, name: str, **data: Any) -> str:
        kind = f"response.{name}"
        return frame({"type": kind, "sequence_number": next(self._numbers), **data}, kind)

    def _part(self) -> dict[str, Any]:
        annotations = [
            {
                "type": "url_citation",
                "url": cited.source.url,
                "title": cited.source.title,
                "start_index": cited.start,
                "end_index": cited.end,
            }
            for cited in self._answer.citations
        ]
        return {"type": "output_text", "text": self._answer.text, "annotations": annotations}

    def _message(self, status: str, content: list[dict[str, Any]]) -> dict[str, Any]:
        head = {"type": "message", "id": f"msg_{self.id}", "role": "assistant"}
        return head | {"status": status, "content": content}

    def _whole_message(self) -> dict[str, Any]:
        return self._message("completed", [self._part()])

    def _response(self, status: str, output: list[dict[str, Any]]) -> dict[str, Any]:
        head = response_head(self.id, self.model, self.created)
        return head | {"status": status, "output": output, "store": self._body.is_stored}

    def _completed(self, run: Run) -> dict[str, Any]:
        read, written = run.usage.prompt_tokens, run.usage.completion_tokens
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        response = self._response("completed", [*self._items, self._whole_message()])
        if reason := _INCOMPLETE.get(run.finish_reason):
            response["incomplete_details"] = {"reason": reason}
        if self._body.return_related_questions:
            response["related_questions"] = run.related_questions
        return response | {"usage": usage | {"cost": _NO_COST}, "citewell": response_of(run)}


def response_head(run_id: str, model: str, created_at: int) -> dict[str, Any]:
    return {"id": f"resp_{run_id}", "object": "response", "created_at": created_at, "model": model}


def _research(run: Run) -> list[dict[str, Any]]:
    """The output items before the message. One item holds all sources, so that their ids are unique."""
    results = search_results(run)
    found_by = (query for result in run.results for query in result.queries)
    queries = run.plan.queries if run.plan else list(dict.fromkeys(found_by))
    opened = {url for step in run.steps if step.tool == "open_url" for url in step.urls}
    contents = [
        {key: result[key] for key in ("title", "url", "snippet")}
        for result in results
        if result["url"] in opened or result["url"] in run.request.urls
    ]
    items: list[dict[str, Any]] = []
    if results or queries:
        items.append({"type": "search_results", "queries": queries, "results": results})
    if contents:
        items.append({"type": "fetch_url_results", "contents": contents})
    if run.images:
        items.append({"type": "image_search_results", "results": [image(each) for each in run.images]})
    return items
