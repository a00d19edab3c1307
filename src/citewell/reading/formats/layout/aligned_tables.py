"""Tables without a grid of rules, known by the alignment of their cells."""

from bisect import bisect
from itertools import pairwise

from citewell import markdown
from citewell.reading.formats.layout.lines import Line, Span, rejoined

# In sizes of type: the longest step from one row to the next, and from one line of a cell to the next.
_ROW_STEP, _LINE_STEP = 5, 1.6


def aligned_table(lines: list[Line], start: int) -> tuple[int, str]:
    """The table that opens at a line, or "" if none does, and the index of the next line to look at."""
    first = lines[start]
    # A first cell that wraps is stored before the cells to its right. So is a column of prose, but wider.
    following = lines[start + 1 : start + 6] if len(first.cells[0].text) < 30 else []
    beside = [line for line in following if _is_beside(line, first)]
    if not beside and len(first.cells) < 2:
        return start + 1, ""
    end = _end(
        lines,
        start,
        Line([word for line in [first, *beside] for word in line.words], first.bottom, first.size),
    )
    baselines = on_baselines(lines[start:end])
    widths = [len(line.cells) for line in baselines if len(line.cells) > 1]
    if len(widths) < 2:
        return start + 1, ""
    rows = _rows(baselines)
    if sum(sum(map(bool, row)) > 1 for row in rows) < (2 if min(widths) > 2 or max(widths) > 3 else 3):
        return start + 1, ""
    return end, markdown.table(rows)


def on_baselines(lines: list[Line]) -> list[Line]:
    """From the top down, and one line for each baseline: a file may store a table cell by cell."""
    merged: list[Line] = []
    for line in sorted(lines, key=lambda line: -line.bottom):
        if merged and merged[-1].bottom - line.bottom < 0.3 * line.size:
            words = sorted(merged[-1].words + line.words, key=lambda word: word.left)
            merged[-1] = Line(words, merged[-1].bottom, merged[-1].size)
        else:
            merged.append(line)
    return merged


def _is_beside(line: Line, first: Line) -> bool:
    return abs(line.bottom - first.bottom) < 0.7 * first.size and line.words[0].left > first.words[-1].right


def _end(lines: list[Line], start: int, header: Line) -> int:
    fullest = above = header
    lowest, end = above.bottom, start + 1
    for place in range(start + 1, len(lines)):
        line = lines[place]
        step = (lowest - line.bottom) / line.size
        if line.is_table or line.bottom >= lines[start].bottom + line.size or step > _ROW_STEP:
            break
        if len(line.cells) > 1:
            if not (_is_within(line, fullest, step) or (step > 0 and _share_gaps(above, line))):
                break
            above, end = line, place + 1
            fullest = max(fullest, line, key=lambda one: len(one.cells))
        elif not _is_within(line, fullest, step):
            break
        # A line alone in the first column may be a heading or the text after the table, unless rows follow.
        elif step < _LINE_STEP and (line.cells[0].left > fullest.cells[0].right or line.text[0].islower()):
            end = place + 1
        elif place - end > 2 or line.is_bold:
            break
        lowest = min(lowest, line.bottom)
    return end


def _is_within(line: Line, fullest: Line, step: float) -> bool:
    """Whether each cell lies under one column. After a gap, it must also line up with it."""
    columns, slack = fullest.cells, 0.6 * line.size
    taken: list[Span] = []
    for cell in line.cells:
        under = [column for column in columns if _overlap(cell, column) > 0]
        if under[:1] and under[0] in taken:
            return False
        taken += under
        if len(under) < 2 and step < _LINE_STEP:
            continue
        if len(under) != 1:
            return False
        offsets = (cell.left - under[0].left, cell.right - under[0].right, cell.middle - under[0].middle)
        if min(map(abs, offsets)) > slack:
            return False
    return True


def _share_gaps(above: Line, below: Line) -> bool:
    """Whether most gaps of one line lie under gaps of the other, which those of justified text do not."""
    fewer, more = sorted((above.cells, below.cells), key=len)
    gap_ends = [cell.left for cell in more[1:]]
    shared = 0
    for before, after in pairwise(fewer):
        gap = bisect(gap_ends, before.right)
        shared += gap < len(gap_ends) and more[gap].right < after.left
    return shared >= 0.7 * (len(fewer) - 1)


def _rows(lines: list[Line]) -> list[list[str]]:
    """The fullest line sets the columns, so that a value after an empty cell stays in its own."""
    columns = max((line.cells for line in lines), key=len)
    grid = [_in_columns(line.cells, columns) for line in lines]
    widths = [max(cell.right - cell.left for cell in column if cell) for column in zip(*grid, strict=True)]
    steps = [0, *((above.bottom - below.bottom) / below.size for above, below in pairwise(lines))]
    usual_gap = sorted(steps)[-1 - len(steps) // 20]
    rows: list[list[list[Span]]] = []
    for cells, line, step in zip(grid, lines, steps, strict=True):
        # Cells that are centred in their row stand between each other's lines.
        is_between = step < 0.85
        is_spaced = usual_gap > 1.15 * step
        if (
            not rows
            or step > _LINE_STEP
            or not _continues_row(rows[-1], cells, widths, line.size, is_between, is_spaced)
        ):
            rows.append([[] for _ in columns])
        for pieces, cell in zip(rows[-1], cells, strict=True):
            pieces += [cell] if cell else []
    return [[rejoined(piece.text for piece in pieces) for pieces in row] for row in rows]


def _in_columns(cells: list[Span], columns: list[Span]) -> list[Span | None]:
    row: list[Span | None] = []
    for place, cell in enumerate(cells):
        column = max(range(len(columns)), key=lambda number: _overlap(cell, columns[number]))
        row += [None] * (min(column, len(columns) - len(cells) + place) - len(row)) + [cell]
    return row + [None] * (len(columns) - len(row))


def _overlap(one: Span, other: Span) -> float:
    """Below zero, it is the gap between them."""
    return min(one.right, other.right) - max(one.left, other.left)


def _continues_row(
    row: list[list[Span]],
    cells: list[Span | None],
    widths: list[float],
    size: float,
    is_between: bool,
    is_spaced: bool,
) -> bool:
    """Whether a line holds the rest of cells that were wrapped, and is not a row of its own."""
    for pieces, cell, width in zip(row, cells, widths, strict=True):
        if cell and pieces:
            last = pieces[-1]
            next_word = (cell.right - cell.left) * len(cell.text.partition(" ")[0]) / len(cell.text)
            if markdown.is_number(last.text) or last.right - last.left + next_word + size < width:
                return False
        elif cell and not is_between:
            return False
    filled = [cell for cell in cells if cell]
    is_sparse = len(filled) < sum(map(bool, row))
    starts_low = all(cell.text[0].islower() for cell in filled)
    return (
        is_between or (is_sparse and (is_spaced or starts_low or not cells[0])) or (is_spaced and starts_low)
    )
