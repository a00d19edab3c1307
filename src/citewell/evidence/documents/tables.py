"""The tables in a page's Markdown, found without parsing their rows, of which there may be a million."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from pathlib import PurePosixPath
from urllib.parse import unquote

from citewell.anchors import anchor_label
from citewell.evidence.documents.sql_process import cells_of, number_in
from citewell.records import Intent, Page
from citewell.text import terms

# A longer table is not cut into passages whole. Queries still read all of it.
MOST_CHUNKED_ROWS = 1000
MOST_COMPARED_ROWS = 20_000

_HEADER = re.compile(r"^(\|.*)\n\| ?:?-[-:| ]*\n(?=\|)", re.MULTILINE)
_END = re.compile(r"\n(?!\|)")
# After a number and a space. A capitalised word, such as a month, is no unit.
_UNIT = re.compile(r"(?<=\d) (?![A-Z][a-z]{2})(?:[^\W\d]|°)[\w/]{0,5}\.?$")
_SAMPLED_ROWS = 400
_LEAST_NUMERIC = 0.8
_OPENING_ROWS = 20
_MOST_MATCHES = 30
_MOST_WORDS = 12
_CAPTION_CHARACTERS = 100


@dataclass(frozen=True)
class Column:
    name: str
    heading: str
    # "." or "," in a column of numbers, and otherwise empty.
    decimal_mark: str
    sample: list[str]
    # What follows each of its numbers, such as " kg".
    unit: str

    @property
    def caveat(self) -> str:
        """Why a result from this column may be wrong, or "" if nothing in it leaves a doubt."""
        pointed = next((cell for cell in self.sample if "." in cell), "")
        if pointed and self.decimal_mark == "." and len(_decimal_marks(self.sample, self.unit)) > 1:
            return (
                f"In {self.name}, the point in {pointed} was read as a decimal point. If it parts thousands, "
                "this result is wrong: save the file without it."
            )
        return ""


@dataclass(frozen=True)
class Table:
    page: Page
    anchor: str
    header: str
    rows: str
    name: str = ""

    @cached_property
    def count(self) -> int:
        return self.rows.count("\n") + 1

    @property
    def share(self) -> float:
        """Its share of the page. A title or a sheet's name beside it does not count as unread."""
        rest = len(self.page.text) - len(self.rows) - 2 * len(self.header)
        return 1 if rest < _CAPTION_CHARACTERS else len(self.rows) / (len(self.rows) + rest)

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [_file_name(self.page), anchor_label(self.anchor)]))

    @cached_property
    def columns(self) -> list[Column]:
        width = self.header.replace("\\|", "").strip().strip("|").count("|") + 1
        headings = cells_of(self.header, width)
        samples = [
            list(filter(None, cells))
            for cells in zip(*(cells_of(row, width) for row in self._sample()), strict=True)
        ]
        units = list(map(_unit, samples))
        marks = list(map(_decimal_marks, samples, units))
        # "1.250" could be either, so it follows the columns that leave no doubt.
        usual = "," if [","] in marks and ["."] not in marks else "."
        names = _distinct([_identifier(heading, "column") for heading in headings])
        return [
            Column(name, heading, usual if len(fitting) > 1 else "".join(fitting), sample, unit)
            for name, heading, fitting, sample, unit in zip(
                names, headings, marks, samples, units, strict=True
            )
        ]

    @property
    def definition(self) -> str:
        kinds = (
            f'"{each.name}" {"NUMERIC" if each.decimal_mark else "TEXT COLLATE NOCASE"}'
            for each in self.columns
        )
        return f'CREATE TABLE "{self.name}" ({", ".join(kinds)})'

    def _sample(self) -> list[str]:
        """Rows from all over the table."""
        if self.count <= _SAMPLED_ROWS:
            return self.rows.split("\n")
        return [_row_at(self.rows, len(self.rows) * step // _SAMPLED_ROWS) for step in range(_SAMPLED_ROWS)]


def tables_of(page: Page) -> list[Table]:
    """A table that goes on under the same header, as on a PDF's next page, is one table."""
    tables: list[Table] = []
    before = 0
    for header, start, end in _spans(page.text):
        anchor = next((each.suffix for each in reversed(page.anchors) if each.offset <= start), "")
        # Exports that were pasted together repeat their header.
        rows, last = page.text[start:end].replace(f"\n{header}\n", "\n"), tables[-1] if tables else None
        is_next_page = last and anchor != last.anchor and anchor.startswith("#page=")
        if last and last.header == header and is_next_page and "\n#" not in page.text[before:start]:
            tables[-1] = replace(last, rows=f"{last.rows}\n{rows}")
        else:
            tables.append(Table(page, anchor, header, rows))
        before = end
    return tables


def named(tables: list[Table]) -> list[Table]:
    """The tables with names for SQL, after their sheets or files."""
    labels = (
        unquote(each.anchor.partition("#sheet=")[2]) or PurePosixPath(_file_name(each.page)).stem
        for each in tables
    )
    names = _distinct([_identifier(label, "data") for label in labels])
    return [replace(table, name=name) for table, name in zip(tables, names, strict=True)]


def abridged(page: Page, asked: Intent) -> Page:
    """The page with each long table cut to its first rows and those with a rare word of the question."""
    most = MOST_COMPARED_ROWS if asked.whole == "comparison" else MOST_CHUNKED_ROWS
    for _, start, end in reversed(list(_spans(page.text))):
        if page.text.count("\n", start, end) < most:
            continue
        rows = page.text[start:end]
        opening = rows.split("\n", _OPENING_ROWS)[:_OPENING_ROWS]
        kept = "\n".join(dict.fromkeys([*opening, *rows_about(asked.text, rows)]))
        anchors = [
            anchor if anchor.offset <= start else anchor.replace(offset=anchor.offset - len(rows) + len(kept))
            for anchor in page.anchors
            if not start < anchor.offset < end
        ]
        page = page.replace(text=page.text[:start] + kept + page.text[end:], anchors=anchors)
    return page


def _spans(text: str) -> Iterator[tuple[str, int, int]]:
    """Each table's header, and where its rows start and end."""
    end = 0
    while header := _HEADER.search(text, end):
        end = found.start() if (found := _END.search(text, header.end())) else len(text)
        yield header[1], header.end(), end


def rows_about(question: str, rows: str) -> Iterator[str]:
    """The rows that hold a word of the question which few others hold."""
    folded = rows.lower()
    # A few letters change their length with their case.
    folded = folded if len(folded) == len(rows) else rows
    written, asked = (word.strip("?!.,;:\"'()").lower() for word in question.split()), terms(question)
    words = dict.fromkeys(word for word in written if terms(word) or word in asked)
    for word in filter(folded.__contains__, islice(words, _MOST_WORDS)):
        found = list(islice(re.finditer(re.escape(f" {word} "), folded), _MOST_MATCHES + 1))
        if len(found) <= _MOST_MATCHES:
            yield from (_row_at(rows, place.start()) for place in found)


def _row_at(rows: str, offset: int) -> str:
    start = rows.rfind("\n", 0, offset) + 1
    return rows[start : end if (end := rows.find("\n", start)) >= 0 else None]


def _unit(cells: list[str]) -> str:
    """The one unit that a column's numbers have. With several, the column stays text."""
    units = {found[0] for found in map(_UNIT.search, cells) if found}
    return units.pop() if len(units) == 1 else ""


def _decimal_marks(cells: list[str], unit: str) -> list[str]:
    """The marks by which the most cells are numbers. None, if too few are."""
    counts = {
        mark: sum(number_in(cell.removesuffix(unit), mark) is not None for cell in cells) for mark in ".,"
    }
    # Words such as "n/a" stand among numbers, but cells with other digits make a column of codes or dates.
    with_digits = sum(any(map(str.isdigit, cell)) for cell in cells)
    least = max(min(with_digits * _LEAST_NUMERIC, with_digits - 1), len(cells) / 2, 1)
    return [mark for mark in counts if counts[mark] == max(counts.values()) >= least]


def _file_name(page: Page) -> str:
    return unquote(PurePosixPath(page.url.partition("?")[0]).name)


def _identifier(text: str, fallback: str) -> str:
    name = re.sub(r"\W+", "_", text.lower()).strip("_")[:60] or fallback
    return f"{fallback}_{name}" if name[0].isdigit() or name.startswith("sqlite_") else name


def _distinct(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
        taken[next(each for each in numbered if each not in taken)] = None
    return list(taken)
