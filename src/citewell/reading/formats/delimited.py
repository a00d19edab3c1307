"""Rows of cells, from a CSV file or a sheet, as Markdown tables with one line for each row."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, groupby, islice, zip_longest

from citewell import markdown
from citewell.evidence.documents.sql_process import number_in

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?!\d|[.,]\d)")
_AMOUNT = re.compile(r"[^\w,]*+[\d. ]*\d(?:,\d+|(?:,\d{3})*(?:\.\d+)?)[^\w,]*")
_MOST_TITLE_ROWS = 12

Row = list[str]


def read(text: str) -> str:
    if hint := _EXCEL_HINT.match(text):
        text, delimiter = text[hint.end() :], hint[1]
    else:
        delimiter = _delimiter_of(text)
    try:
        # Read leniently, a quotation mark left open would make one cell of all the rows after it.
        return as_markdown(_rows(io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8"), delimiter))
    except csv.Error:
        return as_markdown(_row_alone(line, delimiter) for line in text.split("\n"))


def _delimiter_of(text: str) -> str:
    from clevercsv import Detector  # Slow to import. csv.Sniffer fails on titles and ragged rows.

    header, *rows = text[:20_000].split("\n")[:50]
    # Under a header with no comma, the commas of a column of amounts are part of its numbers.
    is_one_column = "," not in header and all(map(_AMOUNT.fullmatch, filter(str.strip, rows)))
    dialect = Detector().detect("\n".join([header, *rows]), delimiters="\t;|" if is_one_column else "\t;,|")
    return (dialect and dialect.delimiter) or "\t"


def as_markdown(rows: Iterable[Row]) -> str:
    """Empty rows are dropped. After one, words above a column of numbers start another table."""
    parts: list[str] = []
    notes: list[Row] = []
    # Rows are passed on one by one: a million lists kept at once would double the time.
    for is_table, table in groupby(_with_breaks(rows, notes), bool):
        if is_table:
            titles, opening = _titles_and_rows(list(filter(_width, islice(table, _MOST_TITLE_ROWS))))
            parts += map(_paragraph, titles)
            parts.append(markdown.table(chain(_with_header(opening), table)))  # noqa: B031
    return "\n\n".join(filter(None, [*parts, *map(_paragraph, notes)]))


def _with_breaks(rows: Iterable[Row], notes: list[Row]) -> Iterator[Row]:
    """The filled rows, with an empty list between two tables. Lines apart under the last go to `notes`."""
    last: Row = []
    for run in (run for is_filled, run in groupby(rows, any) if is_filled):
        opening = list(islice(run, _MOST_TITLE_ROWS))
        is_words = all(_width(row) == 1 and not any(map(markdown.is_number, row)) for row in opening)
        if is_words and len(opening) < _MOST_TITLE_ROWS and _width(last) > 1:
            notes += opening
            continue
        if _is_another_header(next((row for row in opening if _width(row) > 1), []), last):
            yield []
        for last in chain(notes, opening, run):
            yield last
        notes.clear()


def _paragraph(row: Row) -> str:
    return markdown.paragraph(" ".join(" ".join(row).split()))


def _titles_and_rows(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Narrow lines above a wider table are its title and notes, not its header."""
    widths = list(map(_width, rows))
    first = next((place for place, width in enumerate(widths) if width > 1), 0)
    numbers = [any(map(markdown.is_number, row)) for row in rows]
    for place in range(first + 1, len(rows) - 1):
        above, row = rows[place - 1], rows[place]
        # The header is the last row of words above the numbers, if no row before it is as full.
        is_fuller = widths[place] > max(len(set(filter(None, one))) for one in rows[:place])
        if is_fuller and not numbers[place] and any(numbers[place + 1 : place + 3]):
            if widths[place - 1] < 2 or not any(above[2:]):
                return rows[:place], rows[place:]
            return rows[: place - 1], [_under_groups(row, above), *rows[place + 1 :]]
        if widths[place] == max(widths):
            break
    # The header of two columns may leave the first unnamed, as pandas does.
    if first and numbers[first] and len(rows[first]) == len(rows[first - 1]) == 2 and not rows[first - 1][0]:
        first -= 1
    return rows[:first], rows[first:]


def _under_groups(names: Row, groups: Row) -> Row:
    """A header of two rows, as "2026" over "Plan" and "Actual"."""
    spread: Iterable[str] = accumulate(groups + [""] * len(names), lambda group, cell: cell or group)
    return [name if name == group else f"{group} {name}" for name, group in zip(names, spread, strict=False)]


def _with_header(rows: list[Row]) -> list[Row]:
    """Add a header where there is none, and join a row of units to it: words over numbers, with no label."""
    if len(rows) > 1 and _is_record(*rows[:2]):
        return [[f"Column {number}" for number, _ in enumerate(rows[0], 1)], *rows]
    if len(rows) < 3 or any(map(str.isdigit, "".join(rows[1]))):
        return rows
    columns = list(zip_longest(*rows[:3], fillvalue=""))
    if columns[0][1] or not all(markdown.is_number(value) for _, unit, value in columns if unit):
        return rows
    header = [f"{name} ({unit.strip('()[]')})" if unit.strip("-– ") else name for name, unit, _ in columns]
    return [header, *rows[2:]]


def _is_record(first: Row, second: Row) -> bool:
    """Whether a table's first row has numbers where its second has, and they are no years and no scale."""
    pairs = [pair for pair in zip(first, second, strict=False) if all(pair)]
    if not first[0] or any(markdown.is_number(cell) != markdown.is_number(below) for cell, below in pairs):
        return False
    names_years = any(_YEAR.search(cell) and not _YEAR.search(below) for cell, below in pairs)
    return any(map(markdown.is_number, first)) and not names_years and not _may_be_a_scale(first)


def _may_be_a_scale(row: Row) -> bool:
    """Whether a row's numbers only rise or only fall, or are all times, dates or ranges."""
    numbers = list(filter(markdown.is_number, row))
    read = (number_in(cell, ".") or number_in(cell, ",") for cell in numbers)
    values = [value for value in read if value is not None]
    run, fewest = values or numbers, max(len(row), 3) if markdown.is_number(row[0]) else 2
    return len(run) >= fewest and sorted(set(values)) in (values, values[::-1])


def _is_another_header(row: Row, above: Row) -> bool:
    if _width(row) < 2 or any(map(markdown.is_number, row)):
        return False
    under_numbers = [cell for cell, value in zip(row, above, strict=False) if markdown.is_number(value)]
    return any(under_numbers) and all(len(cell) != 1 and cell.lower() != "n/a" for cell in under_numbers)


def _width(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _row_alone(line: str, delimiter: str) -> Row:
    try:
        return next(_rows([line.rstrip(" ")], delimiter), [])
    except csv.Error:
        return line.split(delimiter)
