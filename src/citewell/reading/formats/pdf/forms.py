"""What was filled into a PDF's form or written on its pages, which is no part of the pages' own text."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import pypdfium2
from pypdfium2 import raw

from citewell import markdown
from citewell.reading.formats.layout.lines import Line, Span
from citewell.reading.formats.pdf.glyphs import Glyphs

_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOSEN = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_COMMENTED = (
    raw.FPDF_ANNOT_TEXT,
    raw.FPDF_ANNOT_HIGHLIGHT,
    raw.FPDF_ANNOT_UNDERLINE,
    raw.FPDF_ANNOT_STRIKEOUT,
)
_PASSWORD_FLAG = 1 << 13
_SIZE = 10


def with_annotations(lines: list[Line], page: pypdfium2.PdfPage, glyphs: Glyphs, form: Any) -> list[Line]:
    """The lines with each value beside its label, and the comments after them."""
    comments: list[Line] = []
    rect = raw.FS_RECTF()
    for index in range(raw.FPDFPage_GetAnnotCount(page.raw)):
        note = raw.FPDFPage_GetAnnot(page.raw, index)
        kind = raw.FPDFAnnot_GetSubtype(note)
        if kind != raw.FPDF_ANNOT_LINK and not raw.FPDFAnnot_GetFlags(note) & raw.FPDF_ANNOT_FLAG_HIDDEN:
            entry = partial(raw.FPDFAnnot_GetStringValue, note)
            text = _field_value(form, note) if kind == raw.FPDF_ANNOT_WIDGET else _text(entry, b"Contents")
            if text and kind in _COMMENTED:
                comment = Span(markdown.comment(_text(entry, b"T"), text), 0, 0)
                comments.append(
                    Line([comment], -10_000 * (1 + len(comments)), lines[-1].size if lines else _SIZE)
                )
            elif text and kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT):
                raw.FPDFAnnot_GetRect(note, rect)
                left, right = sorted((rect.left, rect.right))
                bottom, top = sorted((rect.bottom, rect.top))
                left, right, bottom, top = glyphs.oriented(left, bottom, right, top)
                if not _put_beside_label(lines, Span(text, left, right), bottom, top):
                    name = _text(entry, b"TU") or _text(entry, b"T") if kind == raw.FPDF_ANNOT_WIDGET else ""
                    below = (place for place, line in enumerate(lines) if line.bottom < bottom)
                    value = Span(f"{name}: {text}" if name else text, left, right)
                    lines.insert(next(below, len(lines)), Line([value], bottom, _SIZE))
        raw.FPDFPage_CloseAnnot(note)
    return lines + comments


def _field_value(form: Any, field: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, field) if form else -1
    if kind < 0:  # The file has lost its list of fields.
        return _text(raw.FPDFAnnot_GetStringValue, field, b"V")
    if kind in _TICKED:
        return "☒" if raw.FPDFAnnot_IsChecked(form, field) else "☐"
    if kind in _CHOSEN:
        options = range(raw.FPDFAnnot_GetOptionCount(form, field))
        chosen = [option for option in options if raw.FPDFAnnot_IsOptionSelected(form, field, option)]
        if chosen:
            return ", ".join(_text(raw.FPDFAnnot_GetOptionLabel, form, field, option) for option in chosen)
    elif (
        kind != raw.FPDF_FORMFIELD_TEXTFIELD or raw.FPDFAnnot_GetFormFieldFlags(form, field) & _PASSWORD_FLAG
    ):
        return ""
    return _text(raw.FPDFAnnot_GetFormFieldValue, form, field)


def _text(getter: Callable[..., int], *arguments: Any) -> str:
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "replace").split())


def _put_beside_label(lines: list[Line], value: Span, bottom: float, top: float) -> bool:
    """A label stands on the field's row, or just above its left corner."""
    if value.text not in "☒☐":
        for line in lines:
            over = [word for word in line.words if value.left - line.size < word.left < value.right]
            is_just_above = (
                -line.size < line.bottom - top < 0.6 * line.size and line.bottom > (bottom + top) / 2
            )
            if over and is_just_above and over[0].left < value.left + line.size:
                line.words.insert(
                    line.words.index(over[-1]) + 1, Span(value.text, over[-1].right, over[-1].right)
                )
                return True
    on_row = [line for line in lines if bottom - 0.3 * line.size < line.bottom + 0.4 * line.size < top]
    if not on_row:
        return False
    line = min(on_row, key=lambda one: min(abs(word.right - value.left) for word in one.words))
    line.words.insert(sum(word.left < value.left for word in line.words), value)
    return True
