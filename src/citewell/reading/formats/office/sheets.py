"""Workbooks: every row of each visible sheet, with values as they are shown.

calamine gives all cells, at any size, but as they are stored: 0.145. anydoc applies their formats, 14.5%,
but skips hidden rows and holds whole sheets as trees. So its rows are taken only where none is missing.
"""

import io
import re
import struct
from contextlib import suppress
from datetime import timedelta
from operator import ge
from typing import Any

import anydoc
from olefile import OleFileIO
from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from citewell import markdown
from citewell.anchors import anchor_to, join_with_anchors
from citewell.reading.failures import NotRead, needs_password
from citewell.reading.formats.delimited import as_markdown
from citewell.reading.formats.office import open_document
from citewell.reading.formats.office.archive import Archive
from citewell.reading.formats.office.writer import MarkdownWriter
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Page

MAX_CELLS = 10_000_000
# anydoc takes 80 bytes of memory for each byte of XML. A cell of an .xls file is a quarter of that XML.
MAX_FORMATTED_BYTES = 8_000_000

_HIDING = re.compile(rb"(<(?:\w+:)?(?:row|col) [^>]*?)\bhidden=")
# A formula that gives text may give none. One that gives a number always has a value, once it has been run.
_NEVER_RUN = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')

# For the ROW and COLINFO records of [MS-XLS], the byte and the bit that hide them.
_XLS_HIDDEN_BITS = {0x208: (12, 0x20), 0x7D: (8, 0x01)}

Rows = list[list[str]]


def read(file: RawFile, kind: str) -> Page:
    archive = None if kind == "xls" else Archive(file.body)
    stored, hidden = _stored_rows(file.body)
    shown = _shown_rows(file, kind, archive)
    parts = []
    for name, rows in stored.items():
        formatted = shown.get(name) or shown.get("" if len(stored) == 1 else name, [])
        is_whole = formatted and all(map(ge, _filled(formatted), _filled(rows)))
        text = f"## {' '.join(name.split())}\n\n{as_markdown(formatted if is_whole else rows)}"
        parts.append((anchor_to("sheet", name), markdown.visible(text)))
    text, anchors = join_with_anchors(parts)
    unread = [f"The hidden sheet {name} was left out. Unhide it to have it read." for name in hidden]
    if archive and any(_NEVER_RUN.search(archive.read(name)) for name in _worksheets(archive)):
        unread.append("Some formulas have no saved result, so their cells are empty. Save it again in Excel.")
    if archive and any(name.startswith("xl/comments") for name in archive.sizes):
        unread.append("The notes on its cells were not read.")
    return Page(url=file.url, text=text, anchors=anchors, unread=unread)


def _stored_rows(body: bytes) -> tuple[dict[str, Rows], list[str]]:
    """The rows of the visible sheets that hold anything, and the names of such hidden ones."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(body))
    except PasswordError:
        raise needs_password() from None
    stored, hidden, cells = {}, [], 0
    for about in workbook.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
        if not sheet.height:
            continue
        if about.visible != SheetVisibleEnum.Visible:
            hidden.append(about.name)
        elif (cells := cells + sheet.height * sheet.width) > MAX_CELLS:
            raise NotRead("too_large", f"Its sheets span over {MAX_CELLS:,} cells. Split it.")
        else:
            stored[about.name] = [list(map(_written, row)) for row in sheet.iter_rows(preserve_errors=True)]
    return stored, hidden


def _written(value: Any) -> str:
    match value:
        case str():
            return value
        case float():
            return f"{value:.15g}"
        case bool():
            return str(value).upper()
        case CellError():
            return value.value
        case timedelta():
            minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _shown_rows(file: RawFile, kind: str, archive: Archive | None) -> dict[str, Rows]:
    """By the sheets' names. anydoc gives a workbook's only sheet none."""
    texts = (size for name, size in archive.sizes.items() if name.endswith(".xml")) if archive else ()
    if (sum(texts) if archive else 4 * len(file.body)) > MAX_FORMATTED_BYTES:
        return {}
    if archive and kind == "ods":
        archive.write("content.xml", open_document.content_as_shown(archive))
    elif archive:
        for name in _worksheets(archive):
            archive.write(name, _HIDING.sub(rb"\1was-hidden=", archive.read(name)))
    shown: dict[str, Rows] = {}
    with suppress(anydoc.ConvertError, OSError):
        document, name = anydoc.to_document(archive.packed() if archive else _unhidden_xls(file.body)), ""
        for block in document.blocks:
            if block.kind == "heading":
                name = "".join(inline.text or "" for inline in block.content or [])
            elif table := block.table:
                shown.setdefault(name, MarkdownWriter(document, file).rows(table))
    return shown


def _unhidden_xls(body: bytes) -> bytes:
    copy = io.BytesIO(body)
    with OleFileIO(copy, write_mode=True) as streams:
        records, place = bytearray(streams.openstream("Workbook").read()), 0
        while place + 4 <= len(records):
            kind, size = struct.unpack_from("<HH", records, place)
            if kind in _XLS_HIDDEN_BITS and (flag := _XLS_HIDDEN_BITS[kind])[0] < size:
                records[place + 4 + flag[0]] &= ~flag[1]
            place += 4 + size
        streams.write_stream("Workbook", bytes(records))
        return copy.getvalue()


def _worksheets(archive: Archive) -> list[str]:
    return [name for name in archive.sizes if name.startswith("xl/worksheets/") and name.endswith(".xml")]


def _filled(rows: Rows) -> tuple[int, int]:
    """How many rows and columns hold anything."""
    columns = {place for row in rows for place, cell in enumerate(row) if cell.strip()}
    return sum(bool("".join(row).strip()) for row in rows), len(columns)
