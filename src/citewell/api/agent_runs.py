"""An agent's run in Citewell's own form: the flow's JSON, with its trace and with chunk ids as markers."""

from collections.abc import Iterator
from typing import Any

from citewell.api.replies import ReplyWriter, frame
from citewell.events import Event, SourcesFixed, Token, ToolCalled
from citewell.records import Run
from citewell.response import response_of


class AgentRunWriter(ReplyWriter):
    def whole(self, run: Run) -> dict[str, Any]:
        head = {"id": f"run_{self.id}", "object": "agent.run", "created": self.created, "model": self.model}
        return head | response_of(run)

    def on(self, event: Event) -> Iterator[str]:
        match event:
            case ToolCalled(step):
                yield frame(step.model_dump(mode="json"), "step")
            case SourcesFixed(run):
                yield frame(run.model_dump(mode="json", include={"sources", "chunks"}), "sources")
            case Token(text):
                yield frame({"text": text}, "token")

    def finish(self, run: Run) -> Iterator[str]:
        yield frame(self.whole(run), "done")
