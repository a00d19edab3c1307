import io
import shutil

import pypdfium2
import pytest
from PIL import Image, ImageDraw

from citewell.reading.formats import read_document, read_in_process
from citewell.reading.formats.raw_file import RawFile
from tests.formats.samples import URL, column, pdf, picture, saved, upload

LEASE = [
    "The rent is 900 euros a month, and is due on the first day.",
    "Either side may end the lease with notice.",
]


@pytest.fixture
def tesseract(require):
    require(shutil.which("tesseract"), "Install Tesseract: apt install tesseract-ocr")


def partly_scanned(typed=1):
    """Typed pages, then two scans."""
    document, file = pypdfium2.PdfDocument(pdf(*[column(["Cover letter."])] * typed)), io.BytesIO()
    document.import_pages(pypdfium2.PdfDocument(saved("PDF", *map(picture, LEASE))))
    document.save(file)
    return file.getvalue()


def test_scanned_pages_are_read_in_their_places(tesseract):
    page = upload("lease.pdf", partly_scanned())
    assert [page.text[anchor.offset :].partition("\n")[0] for anchor in page.anchors] == [
        "Cover letter.",
        *LEASE,
    ]
    assert page.unread == []


def test_a_scan_with_16_bits_of_grey_is_read(tesseract):
    scan = picture(LEASE[0]).convert("I").point(lambda grey: 9000 + 200 * grey).convert("I;16")
    assert upload("lease.tif", saved("TIFF", scan)).text == LEASE[0]


def test_without_tesseract_each_unread_page_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    page = read_in_process(RawFile(partly_scanned(), "upload:///lease.pdf"), "pdf")
    assert (page.text, page.share_unread) == ("Cover letter.", 2 / 3)
    assert page.unread[0].startswith("Pages 2, 3 were not read. Text in pictures needs Tesseract")


@pytest.mark.parametrize(("name", "kind"), [("scan.pdf", "PDF"), ("scan.png", "PNG")])
def test_a_scan_that_was_not_read_at_all_fails_and_says_why(name, kind):
    page = upload(name, saved(kind, picture(*LEASE)), ocr_languages="off")
    assert (page.scrape_successful, "CITEWELL_OCR_LANGUAGES is off" in page.failure_detail) == (False, True)


def test_a_language_that_is_not_installed_is_reported(tesseract):
    assert (
        "Tesseract failed"
        in upload("a.png", saved("PNG", picture(*LEASE)), ocr_languages="zzz").failure_detail
    )


def test_a_typed_pdf_from_the_web_does_not_wait_for_its_few_pictures():
    assert read_document(partly_scanned(typed=3), URL).unread[0].startswith("Pages 4, 5 were not read.")


@pytest.mark.parametrize(("kind", "turn"), [("JPEG", 0), ("PNG", 180)])
def test_a_picture_is_read_whichever_way_up(tesseract, kind, turn):
    text = upload("photo", saved(kind, picture(*LEASE * 2, turn=turn))).text
    assert " ".join(text.split()) == " ".join(LEASE * 2)


def test_a_scanned_table_keeps_its_rows(tesseract):
    rows = [("Item", "Price"), ("Anchor", "940"), ("Rope", "125"), ("Paint", "38")]
    sheet = picture(*(item for item, _ in rows))
    sheet.paste(picture(*(price for _, price in rows)), (700, 0))
    for place in range(5):
        ImageDraw.Draw(sheet).rectangle((60, 48, 1000, 50 + 70 * place), outline=0, width=3)
    text = upload("a.png", saved("PNG", sheet)).text
    assert text.split("\n")[2:] == [f"| {item} | {price} |" for item, price in rows[1:]]


def test_a_picture_with_too_many_pixels_is_refused():
    assert upload("a.png", saved("PNG", Image.new("1", (12_000, 12_000)))).failure_reason == "too_large"
