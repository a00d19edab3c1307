"""From the placed lines of a PDF or a scan to headings, paragraphs and tables."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from citewell import markdown
from citewell.anchors import anchor_to, join_with_anchors
from citewell.reading.formats.layout.aligned_tables import aligned_table
from citewell.reading.formats.layout.lines import (
    BULLETS,
    JOINS_WITHOUT_SPACE,
    MARKER,
    SOFT_HYPHENS,
    Line,
    rejoined,
)
from citewell.records import Anchor

_SENTENCE_END = re.compile(r"[.!?:。！？：][\"'”’)）]*$")
_PAGE_NUMBER = re.compile(r"(?:page )?\b(\d{1,5})(?: ?(?:of|/) ?\d{1,5})?$|^(\d{1,5})\b", re.IGNORECASE)
_MOST_UNNUMBERED_PAGES = 50
_BROKEN_WORD = re.compile(r"\b(\w+)[\ufffe\x02](\w*)")
_COMPOUND = re.compile(r"\b\w+-\w+")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


class PageLines(NamedTuple):
    lines: list[Line]
    bottom: float
    top: float


def lay_out(pages: list[PageLines]) -> tuple[str, list[Anchor]]:
    """The text of a document, and where each of its pages starts."""
    sizes: Counter[float] = Counter()
    for page in pages:
        for line in page.lines:
            sizes[line.size] += len(line.text)
    body_size = max(sizes, key=sizes.__getitem__, default=0)
    texts = ["\n\n".join(_blocks(lines, body_size)) for lines in _without_running_heads(pages, body_size)]
    compounds = {word.lower() for text in texts for word in _COMPOUND.findall(text)}
    return join_with_anchors(
        (anchor_to("page", number), _tidy(text, compounds)) for number, text in enumerate(texts, 1)
    )


def _tidy(text: str, compounds: set[str]) -> str:
    def mend(broken: re.Match[str]) -> str:
        hyphenated = f"{broken[1]}-{broken[2]}"
        changes_case = broken[1][-1].islower() and not broken[2][:1].islower()
        return hyphenated if changes_case or hyphenated.lower() in compounds else broken[1] + broken[2]

    # PDFium gives a character beyond the first plane of Unicode as two halves.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return markdown.visible(_BROKEN_WORD.sub(mend, text.translate(_LIGATURES))).strip()


def _without_running_heads(pages: list[PageLines], body_size: float) -> Iterator[list[Line]]:
    """Drop page numbers, and all but the first of a line that comes back in the margin of three pages."""
    offsets = [
        {line: _page_offsets(line, number, body_size) for line in _in_margin(page)}
        for number, page in enumerate(pages, 1)
    ]
    in_step = Counter(offset for margin in offsets for offset in set().union(*margin.values()))

    def head(line: Line, own: set[int]) -> str:
        """Only a number that keeps step with the pages is ignored, so "Total 250" is not "Total 90"."""
        rest = _PAGE_NUMBER.sub("", line.text).strip(" -–|")
        return rest if not rest or any(in_step[offset] >= 3 for offset in own) else line.text

    margins = [{line: head(line, own) for line, own in margin.items()} for margin in offsets]
    pages_with = Counter(text for margin in margins for text in set(margin.values()))
    seen = {""}
    for page, margin in zip(pages, margins, strict=True):
        yield [line for line in page.lines if margin.get(line) not in seen]
        seen.update(text for text in margin.values() if pages_with[text] >= 3)


def _page_offsets(line: Line, page_number: int, body_size: float) -> set[int]:
    """How far each number that may count the pages lies from the page's place in the file."""
    if line.size > 1.15 * body_size:  # In large type, "Step 3" is a title.
        return set()
    offsets = {int(found[1] or found[2]) - page_number for found in _PAGE_NUMBER.finditer(line.text)}
    # "Invoice 1042" is no page, but a journal's may start at any number, beside its long name.
    return {one for one in offsets if abs(one) <= _MOST_UNNUMBERED_PAGES or line.text.count(" ") > 6}


def _in_margin(page: PageLines) -> Iterator[Line]:
    """The highest and the lowest line, if they are near the edge and stand apart from the rest."""
    lines = sorted(page.lines, key=lambda line: line.bottom)
    if len(lines) > 5:
        for line, neighbour, edge in ((lines[0], lines[1], page.bottom), (lines[-1], lines[-2], page.top)):
            is_near_edge = abs(line.bottom - edge) < 0.18 * (page.top - page.bottom)
            if is_near_edge and abs(line.bottom - neighbour.bottom) > 1.7 * line.size:
                yield line


def _blocks(lines: list[Line], body_size: float) -> Iterator[str]:
    prose_start = start = 0
    while start < len(lines):
        end, table = (start + 1, lines[start].text) if lines[start].is_table else aligned_table(lines, start)
        if table:
            yield from _paragraphs(lines[prose_start:start], body_size)
            yield table
            prose_start = end
        start = end
    yield from _paragraphs(lines[prose_start:], body_size)


def _paragraphs(lines: list[Line], body_size: float) -> Iterator[str]:
    steps = [
        step for above, below in pairwise(lines) if (step := (above.bottom - below.bottom) / below.size) > 0.5
    ]
    leading = min(median_low(steps or [1.2]), 2.4)
    start = 0
    for end in range(1, len(lines) + 1):
        if end == len(lines) or not _continues_paragraph(lines, end, leading):
            yield _paragraph(lines[start:end], body_size)
            start = end


def _continues_paragraph(lines: list[Line], place: int, leading: float) -> bool:
    """Whether the line at `place` goes on with the paragraph of the line before it."""
    above, line = lines[place - 1], lines[place]
    size, first = line.size, line.words[0]
    ends_sentence = _SENTENCE_END.search(above.words[-1].text[-5:])
    size_change = abs(above.size - size) / size
    if size_change > 0.25 or first.text[0] in BULLETS:
        return False
    if above.text.endswith(SOFT_HYPHENS):
        return True
    if MARKER.fullmatch(first.text) and (ends_sentence or MARKER.fullmatch(above.words[0].text)):
        return False
    step = (above.bottom - line.bottom) / size
    if first.text[0].islower() and not ends_sentence and step < 3:
        return True
    if step > 1.25 * leading or size_change > 0.12 or above.is_bold != line.is_bold:
        return False
    left = above.words[0].left
    if ends_sentence and (step < 0 or first.left > left + 0.7 * size):
        return False
    # A line is full if the next word would not have fitted into its column.
    nearby = lines[max(place - 5, 0) : place + 4]
    edge = max(
        other.words[-1].right
        for other in nearby
        if other is above or abs(other.words[0].left - left) < 3 * size
    )
    next_word = size if JOINS_WITHOUT_SPACE.match(first.text) else first.right - first.left
    return above.words[-1].right + next_word + 1.5 * size > edge and edge - left > 10 * size


def _paragraph(lines: list[Line], body_size: float) -> str:
    text = rejoined(line.text for line in lines)
    scale = lines[0].size / body_size
    if text[0] in BULLETS:
        return "- " + text[1:].lstrip()
    if (
        len(text) < 150
        and not text.endswith((".", ",", "。"))
        and sum(map(str.isalpha, text)) > max(len(text) / 2, 2)
    ):
        if scale > 1.15:
            return ("# " if scale > 1.5 else "## ") + text
        if scale > 0.95 and all(line.is_bold for line in lines):
            return "### " + text
    return markdown.paragraph(text)
