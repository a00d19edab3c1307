"""Words and lines with their places on a page, whether PDFium or OCR found them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from citewell import markdown

SOFT_HYPHENS = ("\ufffe", "\x02")
BULLETS = "•◦▪●■‣\uf0b7\uf0a7"
MARKER = re.compile(rf"[{BULLETS}*–☐☒-]|\(?(?:\d{{1,2}}(?:\.\d+)*|[a-z]|[ivx]+)[.)]|\[\d+\]")
JOINS_WITHOUT_SPACE = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")


class Span(NamedTuple):
    text: str
    left: float
    right: float

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


@dataclass(eq=False)
class Line:
    """Words on one baseline. Lengths are in points, and `bottom` grows up the page."""

    words: list[Span]
    bottom: float
    size: float
    is_bold: bool = False
    # It stands for a whole ruled table, whose Markdown is its only word.
    is_table: bool = False

    def absorb(self, other: "Line") -> bool:
        """Take in a piece that goes on to the right, as after a raised or lowered character."""
        last, first = self.words[-1], other.words[0]
        gap = first.left - last.right
        if abs(other.bottom - self.bottom) > 0.6 * max(self.size, other.size) or gap < -0.5 * self.size:
            return False
        if gap < 0.15 * self.size:
            is_power = first.text.isdigit() and len(first.text) < 3 and last.text[-1].isdigit()
            text = last.text + (markdown.superscript(first.text) if is_power else first.text)
            other.words[0] = Span(text, self.words.pop().left, first.right)
        if len(other.words) > len(self.words) + 1:
            self.bottom, self.size = other.bottom, other.size
        self.words += other.words
        self.is_bold &= other.is_bold
        return True

    def take_beside(self, other: "Line") -> bool:
        """Take in words that stand on the same row, wholly to the left or to the right."""
        is_apart = other.words[0].left > self.words[-1].right or other.words[-1].right < self.words[0].left
        if is_beside := is_apart and abs(other.bottom - self.bottom) < 0.5 * self.size:
            self.words = sorted(self.words + other.words, key=lambda word: word.left)
        return is_beside

    @cached_property
    def text(self) -> str:
        return " ".join([word.text for word in self.words])

    @cached_property
    def cells(self) -> list[Span]:
        """The words, grouped by the gaps that are too wide for spaces."""
        words = self.words
        cuts = [
            place
            for place in range(1, len(words))
            if words[place].left - words[place - 1].right > 0.8 * self.size
        ]
        if cuts == [1] and MARKER.fullmatch(words[0].text):
            cuts = []
        return [
            Span(" ".join([word.text for word in words[start:end]]), words[start].left, words[end - 1].right)
            for start, end in pairwise([0, *cuts, len(words)])
        ]


def rejoined(lines: Iterable[str]) -> str:
    """The text that was wrapped into these lines."""
    parts: list[str] = []
    for line in lines:
        if parts:
            is_unspaced = JOINS_WITHOUT_SPACE.match(parts[-1][-1]) and JOINS_WITHOUT_SPACE.match(line)
            parts.append("" if is_unspaced or parts[-1].endswith(SOFT_HYPHENS) else " ")
        parts.append(line)
    return "".join(parts)
