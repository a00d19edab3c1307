"""PDF files. PDFium is not thread-safe, so only a child process calls this."""

import re
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

import pypdfium2
from pypdfium2 import raw

from citewell import markdown
from citewell.anchors import unread_sentences
from citewell.reading.failures import NotRead, needs_password
from citewell.reading.formats import ocr
from citewell.reading.formats.layout import PageLines, lay_out
from citewell.reading.formats.pdf.forms import with_annotations
from citewell.reading.formats.pdf.glyphs import Glyphs
from citewell.reading.formats.pdf.ruled_tables import with_ruled_tables
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Page

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PAGES = 2000
MAX_CHARACTERS = 10_000_000

# A scan may carry this much text of its own: a stamp, a running head or a caption.
_STAMP_LETTERS = 200
_OUTLINED_LETTERS = 300
_DOTS_PER_POINT = 300 / 72
_NO_TITLE = re.compile(
    r"^(?:untitled|unknown|microsoft word|powerpoint pres|about:|document\d*$)|\.\w{3,4}$", re.IGNORECASE
)
_FIRST_HEADING = re.compile("^# (.+)", re.MULTILINE)


def read(file: RawFile) -> Page:
    with closing(_open(file.body)) as document:
        pages, scans = _pages(document)
        reasons = _recognize(document, pages, scans, file) if scans else {}
        title, author = (document.get_metadata_value(key).strip() for key in ("Title", "Author"))
        attached = document.count_attachments()
    text, anchors = lay_out(pages)
    if not title or _NO_TITLE.search(title):
        heading = _FIRST_HEADING.search(text[: anchors[1].offset if anchors[1:] else None][:500])
        title = heading[1] if heading else ""
    unread = unread_sentences("page", reasons)
    if attached and len(text) < 1000:  # A portfolio, which shows only a cover.
        unread.append("The files that are attached to the PDF were not read. Save them on their own.")
    return Page(
        url=file.url,
        title=title,
        author=author,
        text=text,
        anchors=anchors,
        unread=unread,
        share_unread=len(reasons) / (len(pages) or 1),
    )


def _open(body: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(body)
    except pypdfium2.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise needs_password() from None
        raise


def _pages(document: pypdfium2.PdfDocument) -> tuple[list[PageLines], list[int]]:
    """Each page's own text, and the indexes of the pages that may have more, which only OCR can read."""
    if (count := len(document)) > MAX_PAGES:
        raise NotRead("too_large", f"The PDF has {count:,} pages, and the limit is {MAX_PAGES:,}. Split it.")
    document.init_forms()
    pages, scans, characters = [], [], 0
    for index in range(count):
        with closing(document[index]) as page, closing(page.get_textpage()) as text_page:
            characters += text_page.count_chars()
            if characters > MAX_CHARACTERS:
                raise NotRead("too_large", f"The PDF has more than {MAX_CHARACTERS:,} characters. Split it.")
            glyphs = Glyphs(text_page)
            lines = with_annotations(glyphs.lines(), page, glyphs, document.formenv)
            _, bottom, _, top = page.get_bbox()
            pages.append(PageLines(with_ruled_tables(lines, page, glyphs), bottom, top))
            scans += [index] * _is_scan(page, glyphs.text)
    return pages, scans


def _is_scan(page: pypdfium2.PdfPage, text: str) -> bool:
    """A picture with little text over it, letters drawn as shapes, or a font with no table of letters."""
    sample = "".join(text[:2000].split())
    letters = len(markdown.visible(sample).replace("\ufffd", ""))
    if letters < len(sample) / 2:
        return True
    if letters > _STAMP_LETTERS:
        return False
    width, height = page.get_size()
    pictured = shapes = 0
    for shape in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH], max_depth=3):
        if shape.type == raw.FPDF_PAGEOBJ_PATH:
            shapes += raw.FPDFPath_CountSegments(shape.raw)
            continue
        box, holder = shape.get_bounds(), shape.container
        while holder:
            box, holder = holder.get_matrix().on_rect(*box), holder.container
        pictured += (box[2] - box[0]) * (box[3] - box[1])
    return bool(
        pictured > (0.35 if letters else 0.05) * width * height
        or (not letters and shapes > _OUTLINED_LETTERS)
    )


def _recognize(
    document: pypdfium2.PdfDocument, pages: list[PageLines], scans: list[int], file: RawFile
) -> dict[int, str]:
    """Put what OCR reads in the scans' place. Gives the reason for each page that stays unread."""
    if file.is_on_web and len(scans) < len(pages) / 2:
        # OCR would make a report with a few photographs too slow to be waited for.
        return {index + 1: "Attach the file to have its pictures read." for index in scans}
    reasons = {}
    readings = ocr.recognize([partial(_picture, document, index) for index in scans], file.ocr_languages)
    for index, reading in zip(scans, readings, strict=True):
        own, found = (
            sum(len(markdown.visible(line.text)) for line in lines)
            for lines in (pages[index].lines, reading.lines)
        )
        if reading.reason:
            reasons[index + 1] = reading.reason
        elif found > 1.2 * own:
            pages[index] = PageLines(reading.lines, 0, ocr.PAGE_HEIGHT)
    return reasons


def _picture(document: pypdfium2.PdfDocument, index: int) -> "Image":
    with closing(document[index]) as page:
        scale = min(_DOTS_PER_POINT, ocr.MAX_SIDE / max(page.get_size()))
        picture: Image = page.render(scale, grayscale=True).to_pil().copy()
    return picture
