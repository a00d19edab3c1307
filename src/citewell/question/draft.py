"""A plan that the model is still writing. Its first fields often settle the searches."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from citewell.models.reply_text import ReplyText, partial_json

PlanFields = dict[str, Any]

# A model that ends its reply within this time of starting it is heard out.
_HEARING_SECONDS = 0.2


class Draft:
    """Give `write` the pieces of a reply. `settled` gets the first fields that `settle` accepts."""

    def __init__(self, settle: Callable[[PlanFields], PlanFields]) -> None:
        self.text = ""
        self.settled: asyncio.Future[PlanFields] = asyncio.get_running_loop().create_future()
        self._settle = settle
        self._visible = ReplyText()
        self._started = 0.0

    def write(self, piece: str) -> None:
        if not self.text:
            self._started = time.monotonic()
        self.text += self._visible.feed(piece)
        is_heard = time.monotonic() - self._started >= _HEARING_SECONDS
        if is_heard and not self.settled.done() and (fields := self._settle(self._complete_fields())):
            self.settled.set_result(fields)

    def _complete_fields(self) -> PlanFields:
        """The fields so far. A string that is not closed is left out, and so is an open list of parts."""
        value = partial_json(self.text)
        if not isinstance(value, dict):
            return {"queries": value or []}
        is_open = list(value)[-1:] == ["parts"] and "]" not in self.text.rpartition('"parts"')[2]
        return {} if is_open else value
