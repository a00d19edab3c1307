"""What the routes that answer have in common: JSON on the wire, and a writer for each form of reply."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from citewell.api.errors import body_of
from citewell.errors import ApiError
from citewell.events import Event
from citewell.records import Run


def encoded(value: Any) -> str:
    """Only ASCII, as some clients split a stream's lines at U+2028 too. Dates are written as ISO 8601."""
    return json.dumps(value, separators=(",", ":"), default=str)


def frame(data: Any, event: str | None = None) -> str:
    return (f"event: {event}\n" if event else "") + f"data: {encoded(data)}\n\n"


class Writer(ABC):
    """Shapes one run, as a whole reply or as server-sent events."""

    def __init__(self, model: str) -> None:
        self.model, self.id, self.created = model, uuid4().hex, int(time.time())

    @abstractmethod
    def whole(self, run: Run) -> dict[str, Any]: ...

    @abstractmethod
    def on(self, event: Event) -> Iterator[str]:
        """The frames for an event. SourcesFixed comes before the first Token."""

    @abstractmethod
    def finish(self, run: Run) -> Iterator[str]: ...

    def fail(self, error: ApiError) -> Iterator[str]:
        # Without the event's name, Perplexity's SDK ends the stream as if all were well.
        yield frame(body_of(error), "error")
