"""Fills a token budget from several rankings at once, with whole structures and little repetition."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from citewell.evidence.blocks import blocks_of
from citewell.evidence.budget import LABEL_SHARE, label_tokens, source_tokens
from citewell.evidence.cut import WHOLE_BLOCK_SIZES, cut
from citewell.records import Passage
from citewell.text import estimate_tokens, terms
from citewell.urls import is_local

# Once a part of a list, table or definition is taken, the next is lifted this far towards its score.
CONTINUATION = 0.95
# Up to this size, a structure is taken at a stroke.
WHOLE_TOKENS = 350

_CANDIDATES = 400
_LEAST_LABEL_TOKENS = 200
# A lane ends after this many passages did not fit, as what fits further down is of little use.
_MISFITS = 5
_COPIED_SHARE = 0.9
_TELLING_WORD = re.compile(r"\d+|\b(?:no|not|never|cannot)\b|n['’]t\b|[不没未]", re.IGNORECASE)

Place = tuple[str, int]


@dataclass(frozen=True)
class Lane:
    """A ranking of passages, best first, with its share of the budget. With no query, its order is final."""

    passages: list[Passage]
    query: str = ""
    share: float = 1.0
    # The side of a comparison, or the part of the question, that it serves.
    part: str = ""
    # It holds all that came from the folder, or all that did not.
    is_origin: bool = False


def fill(lanes: Sequence[Lane], tokens: int) -> list[Passage]:
    """Take the best passage of whichever lane has had the least of its share, until none fits."""
    chosen = _Chosen([passage for lane in lanes for passage in lane.passages], tokens)
    queues = [_Queue(lane) for lane in lanes if lane.passages]
    while waiting := [queue for queue in queues if queue.is_open]:
        queue = min(waiting, key=lambda queue: queue.spent)
        best = queue.pop()
        if best.token_estimate > tokens:
            best = _shortened(best, tokens, queue.lane.query)
        queue.misfits += best.token_estimate > chosen.text_left
        for passage in chosen.take(best):
            queue.spent += passage.token_estimate / queue.lane.share
            for each in queues:
                each.note(passage)
    return chosen.taken


class _Queue:
    """A lane's waiting passages. Their scores are updated each time a passage is chosen."""

    def __init__(self, lane: Lane) -> None:
        self.lane = lane
        self.spent = 0.0
        self.misfits = 0
        self._passages = passages = lane.passages[:_CANDIDATES] if lane.query else lane.passages
        self._rows = {_place(passage): row for row, passage in enumerate(passages)}
        self._scores = np.array([passage.score if lane.query else 0.0 for passage in passages])
        self._waiting = np.ones(len(passages), bool)

    @property
    def is_open(self) -> bool:
        return self.misfits < _MISFITS and bool(self._waiting.any())

    def pop(self) -> Passage:
        row = int(np.where(self._waiting, self._scores, -np.inf).argmax())
        self._waiting[row] = False
        return self._passages[row]

    def note(self, taken: Passage) -> None:
        if (own := self._rows.get(_place(taken))) is None:
            return
        self._waiting[own] = False
        for step in (1, -1):
            row = self._rows.get((taken.url, taken.position + step))
            if row is not None and (self._passages[row] if step > 0 else taken).continues:
                self._scores[row] += CONTINUATION * max(self._scores[own] - self._scores[row], 0)


class _Chosen:
    """The evidence so far, and the tokens left for its text and its labels."""

    def __init__(self, passages: Sequence[Passage], tokens: int) -> None:
        self.taken: list[Passage] = []
        self.text_left = tokens
        self._labels_left = max(tokens * LABEL_SHARE, _LEAST_LABEL_TOKENS)
        self._by_place = {_place(passage): passage for passage in reversed(passages)}

    def take(self, best: Passage) -> list[Passage]:
        """Take a passage, and with it the rest of its structure if that is short."""
        if self._is_mirrored(best) or not self._take(best):
            return []
        structure, held = self._structure_of(best), set(map(_place, self.taken))
        rest = [passage for passage in structure if _place(passage) not in held]
        is_short = _tokens(structure) <= WHOLE_TOKENS and _tokens(rest) <= self.text_left
        return [best, *filter(self._take, rest if is_short else [])]

    def _take(self, passage: Passage) -> bool:
        label = label_tokens(passage)
        if all(other.url != passage.url for other in self.taken):
            label += source_tokens(passage)
        if passage.token_estimate > self.text_left or (self.taken and label > self._labels_left):
            return False
        self.taken.append(passage)
        self.text_left -= passage.token_estimate
        self._labels_left -= label
        return True

    def _structure_of(self, passage: Passage) -> list[Passage]:
        url, first, last = passage.url, passage.position, passage.position
        while self._continues(url, first) and (url, first - 1) in self._by_place:
            first -= 1
        while self._continues(url, last + 1):
            last += 1
        return [self._by_place[url, position] for position in range(first, last + 1)]

    def _continues(self, url: str, position: int) -> bool:
        return (url, position) in self._by_place and self._by_place[url, position].continues

    def _is_mirrored(self, passage: Passage) -> bool:
        """Whether another web page with the same title and heading has given a near copy."""
        return not is_local(passage.url) and any(
            (other.title, other.heading_path) == (passage.title, passage.heading_path)
            and other.url != passage.url
            and is_near_copy(passage.text, other.text)
            for other in self.taken
        )


def is_near_copy(text: str, known: str) -> bool:
    """Whether a text is a near copy. One that differs in a number or a negation is not.

    >>> is_near_copy("The lock is 40 m long.", "The lock is 45 m long.")
    False
    """
    pairs, known_pairs = (set(pairwise(terms(each))) or {(each, "")} for each in (text, known))
    telling, known_telling = (set(_TELLING_WORD.findall(each.lower())) for each in (text, known))
    return len(pairs & known_pairs) >= len(pairs) * _COPIED_SHARE and telling == known_telling


def _tokens(passages: list[Passage]) -> int:
    return sum(passage.token_estimate for passage in passages)


def _place(passage: Passage) -> Place:
    return passage.url, passage.position


def _shortened(passage: Passage, tokens: int, query: str) -> Passage:
    """The best piece of a passage that is larger than the whole budget."""
    asked = set(terms(query))
    pieces = cut(blocks_of(passage.text), "heading", tokens // (WHOLE_BLOCK_SIZES + 2))
    text = max(
        (piece.text for piece in pieces), key=lambda text: len(asked.intersection(terms(text))), default=""
    )
    return passage.replace(text=text, token_estimate=estimate_tokens(text))
