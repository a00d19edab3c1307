"""Word, OpenDocument and RTF texts. What anydoc leaves out or runs together is written into them first."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

import anydoc

from citewell import markdown
from citewell.reading.formats.office import old_word, open_document, rtf
from citewell.reading.formats.office.archive import Archive, Element, attribute, element_like
from citewell.reading.formats.office.writer import MarkdownWriter
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Page

_ON = ("1", "true", "on")
_LATIN, _GREEK = "abgdehqlmnprstfcyw", "αβγδεηθλμνπρστφχψω"
# These fonts draw other signs than their codes say. Without its "m", "5 μg" would be "5 g".
_SYMBOL_FONTS = {
    "Symbol": dict(
        zip(_LATIN + _LATIN.upper() + "-£¥®°±³´¸¹»", _GREEK + _GREEK.upper() + "−≤∞→°±≥×÷≠≈", strict=True)
    ),
    "Wingdings": dict(zip("þýx¨oqüû", "☒☒☒☐☐☐✓✗", strict=True)),
    "Wingdings 2": dict(zip("RSTQ£*PO", "☒☒☒☒☐☐✓✗", strict=True)),
}
_PAGE_COUNTER = re.compile(
    r"\W*(?:(?:page|seite|página|pagina)?\W*\0(?:\W*(?:of|von|de|sur|di)?\W*\0)?)\W*$", re.I
)
_PAGE_FIELD = re.compile(r"\s*(?:PAGE|NUMPAGES|SECTIONPAGES)\b")


def read(file: RawFile, kind: anydoc.Format) -> Page:
    prepare = {"docx": _word_as_shown, "odt": open_document.text_as_shown, "rtf": rtf.as_shown}.get(kind)
    document = anydoc.to_document(prepare(file.body) if prepare else file.body, kind)
    text, reason = MarkdownWriter(document, file).render(document.blocks)
    if kind == "doc":
        with suppress(OSError, struct.error, IndexError, ValueError):  # Word 95 has other tables.
            body, digits = old_word.with_placeholders(file.body, text)
            if body != file.body:
                document = anydoc.to_document(body, kind)
                text = MarkdownWriter(document, file).render(document.blocks)[0].translate(digits)
    return Page(
        url=file.url,
        text=text,
        title=markdown.opening_heading(text),
        unread=[f"Its pictures were not read. {reason}"] if reason else [],
    )


def _word_as_shown(body: bytes) -> bytes:
    archive = Archive(body)
    name = archive.main_part("word/document.xml")
    document, related = archive.xml(name), archive.related(name)
    for kind, part in related.values():
        if kind in ("footnotes", "endnotes"):
            archive.write(part, _with_runs_as_shown(archive.xml(part)))
        elif kind == "styles":
            _hide_by_style(document, archive.xml(part))
    _with_runs_as_shown(document)

    comments = {
        attribute(comment, "id"): markdown.comment(attribute(comment, "author"), " ".join(_lines(comment)))
        for kind, part in related.values()
        if kind == "comments"
        for comment in archive.xml(part)
    }
    for reference in reversed(list(document.iter("{*}commentReference"))):
        paragraph = next(reference.iterancestors("{*}p"), None)
        if paragraph is not None and (comment := comments.pop(attribute(reference, "id"), None)):
            paragraph.addnext(element_like(paragraph, "p", "r", "t", text=comment))

    main = document.find("{*}body")
    for margin in ("header", "footer"):
        parts = (part for kind, part in related.values() if kind == margin)
        lines = dict.fromkeys(line for part in parts for line in _lines(archive.xml(part)))
        if lines:
            main.append(element_like(main, "p", "r", "t", text=f"Page {margin}: {' · '.join(lines)}"))
    archive.write(name, document)
    return archive.packed()


def _hide_by_style(document: Element, styles: Element) -> None:
    """Templates keep their instructions in a hidden style. A run's own setting outranks it."""
    hidden = {
        attribute(setting.getparent().getparent(), "styleId")
        for setting in styles.iterfind("{*}style/{*}rPr/{*}vanish")
        if attribute(setting, "val", "1") in _ON
    }
    uses = (use for use in document.iter("{*}rStyle", "{*}pStyle") if attribute(use, "val") in hidden)
    for text in (text for use in uses for text in use.getparent().getparent().iter("{*}t")):
        if text.getparent().find("{*}rPr/{*}vanish") is None:
            text.text = ""


def _with_runs_as_shown(part: Element) -> Element:
    """With symbols and form fields as text, powers apart from their numbers, and no hidden text."""
    for symbol in list(part.iter("{*}sym")):
        font = _SYMBOL_FONTS.get(attribute(symbol, "font"), {})
        shown = font.get(chr(int(attribute(symbol, "char", "0"), 16) & 0xFF), "")
        symbol.getparent().replace(symbol, element_like(symbol, "t", text=shown))
    for field in list(part.iter("{*}ffData")):
        next(field.iterancestors("{*}r")).addprevious(element_like(field, "r", "t", text=_chosen(field)))
    for setting in part.iter("{*}vanish", "{*}vertAlign"):
        value = attribute(setting, "val", "1")
        for text in setting.getparent().getparent().findall("{*}t"):
            if value in _ON:
                text.text = ""
            elif value in ("superscript", "subscript"):
                text.text = markdown.shifted(text.text or "", up=value == "superscript")
    return part


def _chosen(field: Element) -> str:
    """The state of an old form's check box or list. A text field has its value in the text."""
    if (box := field.find("{*}checkBox")) is not None:
        states = [*box.iter("{*}checked"), *box.iter("{*}default")]
        return "☒" if states and attribute(states[0], "val", "1") in _ON else "☐"
    entries = [attribute(entry, "val") for entry in field.iter("{*}listEntry")]
    place = int(attribute(field.find("{*}ddList/{*}result"), "val", "0"))
    return "".join(entries[place : place + 1])


def _lines(part: Element) -> Iterator[str]:
    """The paragraphs of a comment, a header or a footer, without page numbers."""
    for paragraph in _with_runs_as_shown(part).iter("{*}p"):
        pieces, in_page_number = [], False
        for element in paragraph.iter("{*}t", "{*}tab", "{*}ptab", "{*}br", "{*}instrText", "{*}fldChar"):
            # A text box has paragraphs of its own.
            if next(element.iterancestors("{*}p")) is not paragraph:
                continue
            tag = element.tag.rpartition("}")[2]
            if tag == "instrText" and _PAGE_FIELD.match(element.text or ""):
                pieces.append("\0")
                in_page_number = True
            elif tag == "fldChar":
                in_page_number &= attribute(element, "fldCharType") != "end"
            elif tag == "t" and not in_page_number:
                is_page_number = _PAGE_FIELD.match(attribute(element.getparent().getparent(), "instr"))
                pieces.append("\0" if is_page_number else element.text or "")
            elif tag in ("tab", "ptab", "br"):
                pieces.append(" ")
        if line := " ".join(_PAGE_COUNTER.sub("", "".join(pieces)).replace("\0", "").split()):
            yield line
