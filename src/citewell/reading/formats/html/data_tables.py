"""Tell tables of data from tables that lay out a page, and write the first kind as Markdown."""

from typing import NamedTuple

from turbohtml import Element

from citewell import markdown
from citewell.reading.formats.html import inline

_MAX_SPAN = 50


class Cell(NamedTuple):
    element: Element
    paragraphs: list[str]


def data_table(table: Element, rows: list[list[Cell]]) -> str | None:
    """The table as Markdown, or None if its cells are better read one after another."""
    cells = [cell for row in rows for cell in row]
    has_header = any(cell.element.tag == "th" for cell in cells)
    filled_rows = sum(sum(bool(cell.paragraphs) for cell in row) > 1 for row in rows)
    longest = max(sum(map(len, cell.paragraphs)) for cell in cells)
    if (
        filled_rows < (1 if has_header else 2)
        or len(rows) < 2
        or table.attr("role") == "presentation"
        or longest > (3000 if has_header else 600)
        or table.select_one("table, h1")
    ):
        return None
    return markdown.table(_grid(rows))


def _grid(rows: list[list[Cell]]) -> list[list[str]]:
    """Undo merged cells, so that each row reads by itself and each value stays under its heading."""
    grid: list[list[str]] = []
    from_above: dict[int, tuple[str, int]] = {}
    # Spans may not multiply the size of a table without bound.
    allowance = 200 + 4 * sum(map(len, rows))
    for number, row in enumerate(rows):
        line: list[str] = []
        for cell in [*row, None]:
            while (above := from_above.get(len(line))) and above[1] > number:
                line.append(above[0])
            if cell is None:
                break
            text = " ".join(cell.paragraphs) or inline.icon_label(cell.element)
            across, down = _span(cell.element, "colspan"), _span(cell.element, "rowspan")
            allowance -= across * down - 1
            if allowance < 0:
                across = down = 1
            label = markdown.repeatable(text)
            # A heading over several columns names each of them.
            beside = label if cell.element.tag == "th" and len(row) > 1 else ""
            for step in range(across):
                if down > 1:
                    from_above[len(line)] = (beside if step else label, number + down)
                line.append(beside if step else text)
        grid.append(line)
    return grid


def _span(cell: Element, name: str) -> int:
    value = (cell.attr(name) or "").strip()[:6]
    return min(max(int(value), 1), _MAX_SPAN) if value.isdecimal() else 1
