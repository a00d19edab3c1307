"""Presentations. anydoc tells no slide from the next, so a slide with only a mark is put before each."""

import copy

import anydoc
from lxml import etree

from citewell import markdown
from citewell.anchors import anchor_to, join_with_anchors, unread_sentences
from citewell.reading.formats.office import open_document
from citewell.reading.formats.office.archive import Archive, element_like, links_of
from citewell.reading.formats.office.writer import MarkdownWriter
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Page

_MARK = "\U0010fffd"
_MARK_SLIDE = f"""<sld xmlns="http://schemas.openxmlformats.org/presentationml/2006/main"
  xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main">
  <cSld><spTree><sp><txBody><a:p><a:r><a:t>{_MARK}</a:t></a:r></a:p></txBody></sp></spTree></cSld></sld>"""
_MARK_FRAME = f"""<frame xmlns="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"><text-box>
  <p xmlns="urn:oasis:names:tc:opendocument:xmlns:text:1.0">{_MARK}</p></text-box></frame>"""


def read(file: RawFile, kind: anydoc.Format) -> Page:
    mark = {"pptx": _marked_pptx, "odp": _marked_odp}.get(kind)
    document = anydoc.to_document(mark(Archive(file.body)) if mark else file.body, kind)
    # The old binary format has no marks, so all of it comes before the first.
    slides: list[list[anydoc.Block]] = [[]]
    for block in document.blocks:
        if [inline.text for inline in block.content or []] == [_MARK]:
            slides.append([])
        else:
            slides[-1].append(block)
    writer = MarkdownWriter(document, file)
    parts, reasons = [], {}
    for number, blocks in enumerate(slides):
        text, reason = writer.render(blocks)
        if text and number and not text.startswith("#"):
            text = f"## Slide {number}\n\n{text}"  # Or it would stand under the title of the slide before.
        parts.append((anchor_to("slide", number) if number else "", text))
        if reason:
            reasons[number] = reason
    text, anchors = join_with_anchors(parts)
    return Page(
        url=file.url,
        text=text,
        anchors=anchors if mark else [],
        unread=unread_sentences("slide", reasons) if mark else list(reasons.values()),
        share_unread=len(reasons) / max(len(slides) - 1, 1),
    )


def _marked_pptx(archive: Archive) -> bytes:
    name = archive.main_part("ppt/presentation.xml")
    presentation, links = archive.xml(name), archive.xml(links_of(name))
    related = archive.related(name)
    by_id = {link.get("Id"): link for link in links}
    for number, slide in enumerate(presentation.findall("{*}sldIdLst/{*}sldId")):
        key = next(key for key in slide.attrib if key.endswith("}id"))
        _shift_powers(archive, related[slide.get(key)][1])
        part, mark, link = f"marks/{number}.xml", copy.copy(slide), copy.copy(by_id[slide.get(key)])
        archive.write(part, _MARK_SLIDE.encode())
        link.attrib.update({"Id": f"mark{number}", "Target": f"/{part}"})
        mark.set(key, link.get("Id"))
        links.append(link)
        slide.addprevious(mark)
    archive.write(name, presentation)
    archive.write(links_of(name), links)
    return archive.packed()


def _shift_powers(archive: Archive, name: str) -> None:
    slide = archive.xml(name)
    for look in slide.iterfind(".//{*}r/{*}rPr[@baseline]"):
        if (shift := look.get("baseline").rstrip("%")) != "0":
            for text in look.itersiblings("{*}t"):
                text.text = markdown.shifted(text.text or "", up=not shift.startswith("-"))
    archive.write(name, slide)


def _marked_odp(archive: Archive) -> bytes:
    content = open_document.content_as_shown(archive)
    for slide in content.findall("{*}body/{*}presentation/{*}page"):
        slide.addprevious(mark := element_like(slide, "page"))
        mark.append(etree.fromstring(_MARK_FRAME))
    archive.write("content.xml", content)
    return archive.packed()
