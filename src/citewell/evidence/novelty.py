"""Novelty: how many of a topic's main points a passage would add to those already chosen."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from citewell.records import Passage
from citewell.text import terms

# A page whose best passage scores this much below the best of all counts about a third.
_PAGE_SCALE = 6.0
# Counting takes time, and passages further down are seldom chosen.
_COUNTED = 64
_SHORTEST_TOKENS = 40

Phrase = str | tuple[str, str]


class Novelty:
    """The main points of a topic are the words and pairs of words that several good pages share."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        """The passages come best first."""
        pages: dict[str, float] = {}
        rows_of: dict[Phrase, list[int]] = defaultdict(list)
        for row, passage in enumerate(passages[:_COUNTED]):
            pages.setdefault(passage.url, math.exp((passage.score - passages[0].score) / _PAGE_SCALE))
            for phrase in _phrases(passage):
                rows_of[phrase].append(row)
        self._columns: dict[Phrase, int] = {}
        weights: list[float] = []
        cells = []
        for phrase, rows in rows_of.items():
            # The best page that has it does not count, so that one page's own words weigh nothing.
            if len(rows) > 1 and (others := {passages[row].url for row in rows} - {passages[rows[0]].url}):
                column = self._columns[phrase] = len(weights)
                weights.append(math.fsum(map(pages.__getitem__, others)) * math.log(1 + _COUNTED / len(rows)))
                cells += [(row, column) for row in rows]
        self._weights = np.array(weights)
        self._cells = np.array(cells, int).reshape(-1, 2).T
        self._sizes = np.sqrt([max(passage.token_estimate, _SHORTEST_TOKENS) for passage in passages])
        self._sizes *= self.gains().max() or 1

    def gains(self) -> NDArray[np.float64]:
        """For each passage, from 0 to 1."""
        rows, columns = self._cells
        gains: NDArray[np.float64] = np.bincount(rows, self._weights[columns], len(self._sizes)) / self._sizes
        return gains

    def add(self, passage: Passage) -> None:
        # The lane of one document has no shared phrases, and a request may have a hundred such lanes.
        phrases = _phrases(passage) if self._columns else {}
        self._weights[[self._columns[phrase] for phrase in phrases if phrase in self._columns]] = 0


def _phrases(passage: Passage) -> dict[Phrase, None]:
    words = terms(passage.text)
    return dict.fromkeys([*words, *pairwise(words)])
