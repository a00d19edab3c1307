"""Tables with a grid of rules: the words in each cell become the rows of a Markdown table."""

from bisect import bisect
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import median_low

import pypdfium2

from citewell import markdown
from citewell.reading.formats.layout.aligned_tables import on_baselines
from citewell.reading.formats.layout.lines import Line, Span, rejoined
from citewell.reading.formats.pdf.glyphs import Glyphs
from citewell.reading.formats.pdf.rules import GridCell, grids_of

_LONGEST_CELL = 1500


def with_ruled_tables(lines: list[Line], page: pypdfium2.PdfPage, glyphs: Glyphs) -> list[Line]:
    """The lines, with those of each ruled table replaced by one that stands for the table."""
    if not _has_columns(lines):
        return lines
    for cells in grids_of(page, glyphs):
        if cells := _without_banners(cells):
            lines = _Grid(cells).in_place_of_its_lines(lines)
    return lines


def _has_columns(lines: list[Line]) -> bool:
    """Looking at a page's drawings costs as much as reading it, and most pages have no text side by side."""
    steps_up = sum(below.bottom > above.bottom - 0.8 * above.size for above, below in pairwise(lines))
    return steps_up + sum(len(line.cells) > 1 for line in lines) > 1


def _without_banners(cells: list[GridCell]) -> list[GridCell]:
    """A title or notes may lie inside the frame, in a cell as wide as the table."""
    left, right = min(cell.left for cell in cells), max(cell.right for cell in cells)
    tops = [cell.top for cell in cells if (cell.left, cell.right) != (left, right)]
    return [cell for cell in cells if tops and min(tops) <= cell.top <= max(tops)]


class _Grid:
    """The cells of one table, and the lines in each."""

    def __init__(self, cells: list[GridCell]) -> None:
        self._lefts, self._tops = sorted({cell.left for cell in cells}), sorted({cell.top for cell in cells})
        self._slots = {
            (top, left): cell
            for cell in cells
            for top in self._tops[self._tops.index(cell.top) : bisect(self._tops, cell.bottom - 1)]
            for left in self._lefts[self._lefts.index(cell.left) : bisect(self._lefts, cell.right - 1)]
        }
        self._contents: dict[GridCell, list[Line]] = {}
        self._cut_words = 0

    def in_place_of_its_lines(self, lines: list[Line]) -> list[Line]:
        outside: list[Line] = []
        place = 0
        for line in lines:
            place = place if self._contents else len(outside)
            outside += [line] if line.is_table else self._take(line)
        self._contents = {cell: on_baselines(pieces) for cell, pieces in self._contents.items()}
        if not self._is_table():
            return lines
        size = median_low(inside[0].size for inside in self._contents.values())
        columns = sorted({cell.left for cell in self._contents})
        tops = sorted({cell.top for cell in self._contents})
        table = markdown.table(row for top in tops for row in self._rows(top, columns))
        outside.insert(place, Line([Span(table, columns[0], columns[-1])], -tops[0], size, is_table=True))
        return outside

    def _take(self, line: Line) -> list[Line]:
        """Put a line's words into their cells. Gives what is left of it."""
        height = -line.bottom - 0.4 * line.size
        top = self._tops[bisect(self._tops, height) - 1]
        by_cell: defaultdict[GridCell | None, list[Span]] = defaultdict(list)
        for word in line.words:
            cell = self._slots.get((top, self._lefts[bisect(self._lefts, word.middle) - 1]))
            if cell and cell.top <= height < cell.bottom and cell.left <= word.middle < cell.right:
                by_cell[cell].append(word)
                self._cut_words += max(cell.left - word.left, word.right - cell.right) > line.size
            else:
                by_cell[None].append(word)
        pieces = {cell: Line(words, line.bottom, line.size, line.is_bold) for cell, words in by_cell.items()}
        for cell, piece in pieces.items():
            if cell:
                self._contents.setdefault(cell, []).append(piece)
        return [pieces[None]] if None in pieces else []

    def _is_table(self) -> bool:
        """Not a frame, a chart or a page's layout, and not a table that rules only some of its columns."""
        cells = self._contents.values()
        lines = [line for inside in cells for line in inside]
        unruled = sum(sum(markdown.is_number(piece.text) for piece in line.cells) > 1 for line in lines)
        return (
            sum(count > 1 for count in Counter(cell.top for cell in self._contents).values()) > 1
            and self._cut_words <= len(cells) / 10
            and unruled <= len(lines) / 20
            and max(sum(len(line.text) for line in inside) for inside in cells) < _LONGEST_CELL
        )

    def _rows(self, top: float, columns: list[float]) -> list[list[str]]:
        """Usually one. But a table may rule off only its header, or only every few rows."""
        own: list[list[Line]] = [[] for _ in columns]
        labels = [""] * len(columns)
        for place, left in enumerate(columns):
            cell = self._slots.get((top, left))
            if not cell or cell.left != left or not (lines := self._contents.get(cell)):
                continue
            if cell.top < top:
                labels[place] = markdown.repeatable(rejoined(line.text for line in lines))
            elif all(len(line.cells) == 1 for line in lines):
                own[place] = lines
            else:  # A header may go without the rules between its columns.
                spanned = range(place, bisect(columns, cell.right - 1))
                for line, piece in [(one, piece) for one in lines for piece in one.cells]:
                    under = [max(bisect(columns, piece.middle) - 1, place)]
                    for column in under if line.cells[1:] else spanned:
                        own[column].append(Line([piece], line.bottom, line.size))
        baselines = [line.bottom for line in max(own, key=len)] if self._holds_rows(own) else [0]
        rows: dict[float, list[list[str]]] = {baseline: [[] for _ in columns] for baseline in baselines}
        for place, lines in enumerate(own):
            for line in lines:
                rows[min(baselines, key=lambda baseline: abs(baseline - line.bottom))][place].append(
                    line.text
                )
        return [
            [rejoined(texts) or label for texts, label in zip(row, labels, strict=True)]
            for row in rows.values()
        ]

    def _holds_rows(self, cells: list[list[Line]]) -> bool:
        counts = [len(lines) for lines in cells if lines]
        if counts.count(max(counts, default=0)) < 2 or counts[0] < 2:
            return False
        stacks_numbers = any(
            lines[1:] and all(markdown.is_number(line.text) for line in lines) for lines in cells
        )
        return stacks_numbers or (len(self._tops) < 4 <= min(counts) == max(counts))
