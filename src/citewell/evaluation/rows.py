"""The rows of a file of questions or claims: JSON Lines, a JSON array, a delimited table or plain lines."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from citewell.errors import BadRequest
from citewell.reading.formats.raw_file import RawFile
from citewell.text import shorten

MAX_BYTES = 200 * 2**20

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_TABLE_SUFFIXES = {".csv", ".tsv"}
_JSON_OPENING = re.compile(r'\s*+\[?\s*+\{\s*+"')
# With the brackets and commas passed over, an array reads as JSON Lines do.
_BETWEEN_VALUES = re.compile(r"(?:[\s,\[\]\ufeff]++|(?://|#)[^\n]*+)*+")
# Left around text that was copied from a chat or a manual.
_FENCE = re.compile(r"\A```\w*$|^```\n*+\Z", re.MULTILINE)
_TITLE_LINES = 20


@dataclass(frozen=True)
class Row:
    place: str
    # By the field's name in lower case, with underscores for spaces.
    values: dict[str, Any]

    @contextmanager
    def located_errors(self) -> Iterator[None]:
        """Name this row, and the field, in any complaint about its values."""
        try:
            yield
        except BadRequest as error:
            raise BadRequest(f"{self.place}: {error}") from None
        except ValidationError as error:
            problem = error.errors()[0]
            field, fix = problem["loc"][0], problem["msg"].removeprefix("Value error, ")
            fault = f"cannot be {shorten(repr(problem['input']), 60)}: {fix[0].lower()}{fix[1:]}"
            if problem["type"] == "missing":
                fault = f"is missing. The row has {shorten(', '.join(self.values), 200) or 'no fields'}"
            raise BadRequest(f"{self.place}: {field} {fault}.") from None


def read_rows(path: Path, main_names: Sequence[str]) -> list[Row]:
    """`main_names` spell the main field. They mark a table's header, and a bare line fills the first."""
    text, suffixes = _text(path), {suffix.lower() for suffix in path.suffixes}
    is_table = bool(suffixes & _TABLE_SUFFIXES)
    if suffixes & _JSON_SUFFIXES or _JSON_OPENING.match(text):
        found = _json_rows(text, main_names)
    elif header := _find_header(text, main_names, is_table=is_table):
        found = _table_rows(text, *header)
    elif is_table and text.strip():
        raise BadRequest(f"{path} has no column named {main_names[0]}. Add a header row.")
    else:
        lines = enumerate(map(str.strip, text.split("\n")), 1)
        found = ((number, {main_names[0]: line}) for number, line in lines if line and line[0] != "#")
    try:
        rows = [Row(f"{path}, line {line}", values) for line, values in found]
    except BadRequest as error:
        raise BadRequest(f"{path}, {error}") from None
    if not rows:
        raise BadRequest(f"{path} holds no {main_names[0]}. Give one on each line.")
    return rows


def _text(path: Path) -> str:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            body = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadRequest(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if len(body) > MAX_BYTES:
        raise BadRequest(f"{path} is over {MAX_BYTES // 2**20} MB. Split it.")
    text = RawFile(body, "", "text/plain").decode()
    if "\0" in text:
        raise BadRequest(f"{path} is not a text file. Save it as CSV or JSON Lines, in UTF-8.")
    # DOS programs end a file with Ctrl-Z.
    return _FENCE.sub("", re.sub("\r{1,2}\n|\r", "\n", text).removesuffix("\x1a"))


def _name(heading: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


def _json_rows(text: str, main_names: Sequence[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder = json.JSONDecoder(strict=False)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise BadRequest(f"line {line}: this row is not valid JSON ({error}).") from None
        # The rows may be wrapped, as in {"questions": [...]}.
        wrapped = value.get(f"{main_names[0]}s") if isinstance(value, dict) else None
        for row in wrapped if isinstance(wrapped, list) else [value]:
            if isinstance(row, str):
                row = {main_names[0]: row}
            if not isinstance(row, dict):
                raise BadRequest(f'line {line}: a row must be an object, as in {{"{main_names[0]}": "..."}}.')
            yield line, {_name(name): item for name, item in row.items()}


def _find_header(text: str, main_names: Sequence[str], *, is_table: bool) -> tuple[int, str] | None:
    """How many lines lie above the header, and its delimiter. The widest line that is not prose wins."""
    widths: dict[tuple[int, str], tuple[bool, int, int]] = {}
    for above, line in enumerate(text.split("\n", _TITLE_LINES)[:_TITLE_LINES]):
        # A tab wins a tie, so that the commas in a table of one column are text.
        for mark in "\t,;|":
            names = [_name(cell) for cell in line.split(mark)]
            may_be_prose = f"{mark} " in line or (above and len(names) == 1)
            if set(names) & set(main_names) and (is_table or not may_be_prose):
                widths[above, mark] = f"{mark} " not in line, sum(map(bool, names)), len(names)
    return max(widths, key=widths.__getitem__, default=None)


def _table_rows(text: str, above: int, delimiter: str) -> Iterator[tuple[int, dict[str, Any]]]:
    csv.field_size_limit(MAX_BYTES)
    table = io.StringIO(text.split("\n", above)[-1])
    reader = csv.reader(table, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        names = [_name(cell) for cell in next(reader)]
        if twice := [name for name, count in Counter(names).items() if name and count > 1]:
            raise BadRequest(f"line {line}: two columns are named {twice[0]}. Rename one.")
        while (line := above + reader.line_num + 1) and (cells := next(reader, None)) is not None:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(names) :]):
                raise BadRequest(
                    f"line {line}: this row has more cells than the header. "
                    f"Put double quotes around text that holds {delimiter!r}."
                )
            if any(cells) and [_name(cell) for cell in cells] != names:
                yield line, {name: cell for name, cell in zip(names, cells, strict=False) if name}
    except csv.Error as error:
        raise BadRequest(f"line {line}: the quotes of this row do not pair up ({error}).") from None
