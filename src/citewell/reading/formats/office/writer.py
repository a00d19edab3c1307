"""From anydoc's model of a document to Markdown, in the manner of our web pages: no links or emphasis."""

from collections.abc import Iterable, Iterator

import anydoc

from citewell import markdown
from citewell.reading.formats.raw_file import RawFile

# With fewer characters than this for each picture, a document or a slide says its part in pictures.
_LITTLE_TEXT = 100
_SMALLEST_PICTURE_BYTES = 2000


class MarkdownWriter:
    def __init__(self, document: anydoc.Document, file: RawFile) -> None:
        self._file = file
        self._assets = document.assets
        self._notes = {note.id: note for note in document.notes}
        self._note_numbers: dict[str, int] = {}
        self._pictures: dict[int, None] = {}
        self._pictures_read: set[int] = set()

    def render(self, blocks: list[anydoc.Block]) -> tuple[str, str]:
        """The text with its footnotes, and the reason if pictures that stand in for text were not read."""
        self._pictures, self._note_numbers = {}, {}
        parts = [self._text(blocks)]
        for note_id, number in list(self._note_numbers.items()):
            parts.append(f"{markdown.superscript(str(number))} {self._text(self._notes[note_id].blocks)}")
        text = markdown.visible("\n\n".join(parts)).strip()
        # A logo or a background comes back on every slide.
        new = [self._assets[number] for number in self._pictures if number not in self._pictures_read]
        pictures = [asset.data for asset in new if len(asset.data) > _SMALLEST_PICTURE_BYTES]
        if len(text) >= _LITTLE_TEXT * len(pictures):
            return text, ""
        from citewell.reading.formats.picture import embedded_text

        self._pictures_read.update(self._pictures)
        pictured, reason = embedded_text(pictures, self._file)
        return f"{text}\n\n{pictured}".strip(), reason

    def rows(self, table: anydoc.Table) -> list[list[str]]:
        """Merged cells are undone, so that each row reads by itself."""
        rows: list[list[str]] = []
        for number, slots in enumerate(grid := table.grid):
            rows.append(row := [])
            # A heading over several columns names each of them, unless it is the table's title.
            is_header = number == 0 and len(grid) > 2 and sum(map(_is_filled, slots)) > 1
            for column, slot in enumerate(slots):
                if cell := slot.cell:
                    row.append(" ".join(self._blocks(cell.blocks, in_cell=True)))
                    continue
                text = rows[slot.origin_row or 0][slot.origin_col or 0]
                row.append(markdown.repeatable(text) if column == slot.origin_col or is_header else "")
        return rows

    def _text(self, blocks: list[anydoc.Block]) -> str:
        return "\n\n".join(self._blocks(blocks))

    def _blocks(self, blocks: Iterable[anydoc.Block], in_cell: bool = False) -> Iterator[str]:
        return filter(None, (self._block(block, in_cell) for block in blocks))

    def _block(self, block: anydoc.Block, in_cell: bool) -> str:
        match block.kind:
            case "paragraph" | "heading":
                text = self._inlines(block.content or []).strip()
                if in_cell or not text:
                    return text
                is_heading = block.kind == "heading" and len(text) < 400
                return (
                    f"{'#' * (block.level or 1)} {' '.join(text.split())}"
                    if is_heading
                    else markdown.paragraph(text)
                )
            case "list" if items := block.list:
                return "\n".join(self._items(items))
            case "table" if table := block.table:
                return self._table(table, in_cell)
            case "block_quote":
                return markdown.indented(self._text(block.blocks or []), "> ", "> ")
            case "code_block":
                return block.text or "" if in_cell else markdown.fenced(block.text or "", block.lang or "")
            case "math":
                return f"${block.text}$"
        return ""

    def _items(self, items: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(items.items, items.start):
            label = item.marker_label or markdown.list_label(items.marker, number)
            # Markdown numbers only as "1." and "1)". Other labels follow a bullet.
            marker = f"{label} " if label == "-" or (label[:-1].isdecimal() and label[-1] in ".)") else "- "
            text = "\n".join(self._blocks(item.blocks))
            if text:
                text = text if marker.strip() == label else f"{label} {text}"
                yield markdown.indented(text, marker, " " * len(marker))

    def _table(self, table: anydoc.Table, in_cell: bool) -> str:
        grid = table.grid
        if in_cell:
            return "; ".join(", ".join(filter(None, row)) for row in self.rows(table))
        if table.kind == "layout" or len(grid) < 2 or max(map(len, grid)) < 2:
            cells = [[slot.cell for slot in row if slot.cell] for row in grid]
            return self._text([block for row in cells for cell in row for block in cell.blocks])
        return markdown.table(self.rows(table))

    def _inlines(self, inlines: list[anydoc.Inline]) -> str:
        return "".join(map(self._inline, inlines)).replace("~~~~", "")

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "text":
                text, style = inline.text or "", inline.style
                return markdown.struck(text) if style and style.strike else text
            case "link":
                return self._inlines(inline.content or [])
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return "☒" if inline.checked else "☐"
            case "note_ref" if (note := inline.note_id or "") in self._notes:
                number = self._note_numbers.setdefault(note, len(self._note_numbers) + 1)
                return f"⁽{markdown.superscript(str(number))}⁾"
            case "image" if inline.source and inline.source.asset_id is not None:
                self._pictures[inline.source.asset_id] = None
        return ""


def _is_filled(slot: anydoc.CellSlot) -> bool:
    return bool(slot.cell and any(block.content for block in slot.cell.blocks))
