"""Chat completions, as Perplexity's Sonar and OpenAI shape them."""

from collections.abc import Iterator
from typing import Any

from citewell.api.bodies import ChatBody
from citewell.api.citations import NumberedText, image, search_results
from citewell.api.replies import ReplyWriter, frame
from citewell.events import Event, SourcesFixed, Token
from citewell.records import Run
from citewell.response import metrics_of, response_of

_NO_COST = {"input_tokens_cost": 0.0, "output_tokens_cost": 0.0, "total_cost": 0.0}
# A full chunk repeats the text so far. Growing it by a share each time keeps the stream's size linear.
_LEAST_GROWTH = 1.01


class ChatWriter(ReplyWriter):
    def __init__(self, model: str, body: ChatBody) -> None:
        super().__init__(model)
        self._body = body
        self._sent = 0

    def whole(self, run: Run) -> dict[str, Any]:
        self._begin(run)
        self._answer.add(run.answer)
        if self._body.wants_source_list:
            self._answer.add_source_list(run)
        choice = {"message": self._whole_message(), "finish_reason": run.finish_reason}
        return self._completion("chat.completion", choice) | self._sources | self._usage_and_extras(run)

    def on(self, event: Event) -> Iterator[str]:
        match event:
            case SourcesFixed(run):
                self._begin(run)
            case Token(text):
                self._answer.add(text)
                # The answer's last words must not wait for its claims to be checked.
                may_wait = self._body.stream_mode == "full" and not text.endswith(tuple(".!?]。|`"))
                if len(self._answer.text) > self._sent * (_LEAST_GROWTH if may_wait else 1):
                    yield self._next_chunk()

    def finish(self, run: Run) -> Iterator[str]:
        if self._body.wants_source_list:
            self._answer.add_source_list(run)
        if len(self._answer.text) > self._sent:
            yield self._next_chunk()
        choice = {
            "delta": _assistant(""),
            "message": self._whole_message(),
            "finish_reason": run.finish_reason,
        }
        yield frame(
            self._completion("chat.completion.chunk", choice) | self._sources | self._usage_and_extras(run)
        )
        yield "data: [DONE]\n\n"

    def _begin(self, run: Run) -> None:
        self._answer = NumberedText(run)
        results = search_results(run)
        self._sources = {"citations": [result["url"] for result in results], "search_results": results}
        if run.request.return_images:
            self._sources["images"] = [image(result) for result in run.images]

    def _next_chunk(self) -> str:
        delta = _assistant(self._answer.text[self._sent :])
        # Open WebUI numbers the annotations as they come, and OpenAI's client cannot join two lists of them.
        if not self._sent and (annotations := self._annotations()):
            delta["annotations"] = annotations
        choice = {"delta": delta, "finish_reason": None}
        # LangChain takes the sources from the first chunk, and other clients from the last.
        more = {} if self._sent else self._sources
        if self._body.stream_mode == "full":
            choice["message"] = _assistant(self._answer.text)
            more = {"citations": self._sources["citations"]} | more
        self._sent = len(self._answer.text)
        return frame(self._completion("chat.completion.chunk", choice) | more)

    def _whole_message(self) -> dict[str, Any]:
        return _assistant(self._answer.text) | {"annotations": self._annotations()}

    def _annotations(self) -> list[dict[str, Any]]:
        """One for each source, in order, at its first marker in the text so far."""
        places = {cited.source.url: (cited.start, cited.end) for cited in reversed(self._answer.citations)}
        annotations = []
        for result in self._sources["search_results"]:
            start, end = places.get(result["url"], (0, 0))
            cited = {"url": result["url"], "title": result["title"], "start_index": start, "end_index": end}
            annotations.append({"type": "url_citation", "url_citation": cited})
        return annotations

    def _completion(self, kind: str, choice: dict[str, Any]) -> dict[str, Any]:
        head = {"id": f"chatcmpl-{self.id}", "object": kind, "created": self.created, "model": self.model}
        return head | {"choices": [{"index": 0, **choice}]}

    def _usage_and_extras(self, run: Run) -> dict[str, Any]:
        usage = run.usage.model_dump() | {
            "total_tokens": run.usage.total_tokens,
            "num_search_queries": metrics_of(run)["queries_generated"],
            "search_context_size": self._body.web_search_options.search_context_size or "low",
            "cost": _NO_COST,
        }
        related = {"related_questions": run.related_questions} if self._body.return_related_questions else {}
        return {"usage": usage, **related, "citewell": response_of(run)}


def _assistant(text: str) -> dict[str, Any]:
    return {"role": "assistant", "content": text}
