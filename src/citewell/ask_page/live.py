"""A turn as server-sent events, each of which says what to draw where."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from citewell.ask_page.citing import CitedAnswer
from citewell.ask_page.threads import ThreadTurn
from citewell.ask_page.views import part


async def frames(changes: AsyncIterator[ThreadTurn]) -> AsyncIterator[str]:
    drawing = _Drawing()
    async for turn in changes:
        patches = drawing.patches(turn)
        # A few more words take less time than a thread's turn would, but a whole checked answer does not.
        drawn = list(patches) if turn.answer.state == "running" else await asyncio.to_thread(list, patches)
        yield f"data: {json.dumps(drawn)}\n\n"


class _Drawing:
    """A patch keeps the first `keep` children of a slot of the turn, and puts `html` after them."""

    def __init__(self) -> None:
        self._shown: ThreadTurn | None = None
        self._cards: set[str] = set()
        # Blocks that more text cannot change are drawn once, so that a long answer costs no more per word.
        self._settled_blocks = 0
        self._unsettled = ""

    def patches(self, turn: ThreadTurn) -> Iterator[dict[str, Any]]:
        answer, shown, self._shown = turn.answer, self._shown, turn
        if shown is None or answer.state != "running":
            yield {"slot": "turn", "html": part("turn", turn)}
            self._cards = set(CitedAnswer(turn, answer.answer).cards) if answer.state == "running" else set()
            self._unsettled = answer.answer
            return
        if added := answer.answer[len(shown.answer.answer) :]:
            yield from self._text(turn, added)
        if answer.progress != shown.answer.progress or (added and not shown.answer.answer):
            yield {"slot": "steps", "html": part("steps", turn)}
        if answer.sources != shown.answer.sources:
            yield {"slot": "sources", "html": part("sources", turn)}

    def _text(self, turn: ThreadTurn, added: str) -> Iterator[dict[str, Any]]:
        cited = CitedAnswer(turn, self._unsettled + added)
        blocks = cited.prose.blocks()
        yield {"slot": "answer", "keep": self._settled_blocks, "html": "".join(blocks)}
        if cards := [card for card in cited.cards.values() if card.id not in self._cards]:
            yield {"slot": "cards", "keep": len(self._cards), "html": part("cards", cards)}
            self._cards.update(card.id for card in cards)
        # The last block may yet join the one before it, as `2` does once it is `2. Next`.
        settled = max(len(blocks) - 2, 0)
        self._settled_blocks += settled
        self._unsettled = cited.prose.from_block(settled) if settled else self._unsettled + added
