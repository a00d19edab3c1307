import io
import zipfile

import openpyxl
import pytest

from citewell.anchors import anchor_label
from citewell.reading.formats.office.archive import MAX_UNPACKED_BYTES, MAX_XML_BYTES
from tests.formats.compound import compound_file
from tests.formats.samples import FILES, docx, upload, word_paragraph, zipped


def sample(name):
    return upload(name, (FILES / name).read_bytes())


def places(page):
    return [(anchor_label(one.suffix), page.text[one.offset :].partition("\n")[0]) for one in page.anchors]


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def xlsx(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Costs"
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def test_a_word_document_keeps_its_structure():
    def row(*cells):
        return "<w:tr>" + "".join(f"<w:tc>{word_paragraph(cell)}</w:tc>" for cell in cells) + "</w:tr>"

    styled = [("Plan", "Title"), ("Steps", "heading2"), ("a", "HTMLPreformatted")]
    body = "".join(word_paragraph(*part) for part in styled) + f"<w:tbl>{row('x', 'y')}{row(1, 2)}</w:tbl>"
    page = upload("a.DOCX", docx(body))
    assert page.title == "Plan"
    assert page.text == "# Plan\n\n## Steps\n\n```\na\n```\n\n| x | y |\n| --- | --- |\n| 1 | 2 |"


@pytest.mark.parametrize(
    ("make", "reason", "detail"),
    [
        (lambda: docx(" " * MAX_XML_BYTES), "too_large", "unpacks"),
        (lambda: docx("<w:tbl><w:tr><w:tc>" * 500 + "</w:tc></w:tr></w:tbl>" * 500), "too_large", "nested"),
        (lambda: compound_file({"EncryptedPackage": b"x"}), "unreadable", "password"),
        (lambda: docx("").replace(b"word/", b"misc/"), "unreadable", "damaged"),
        (lambda: docx("")[:100], "unreadable", "damaged"),
        (lambda: docx(""), "empty", "no text"),
    ],
)
def test_a_word_document_that_cannot_be_read_says_why(make, reason, detail):
    page = upload("a.docx", make())
    assert (page.failure_reason, detail in page.failure_detail) == (reason, True)


def test_a_word_document_keeps_the_values_of_its_fields():
    field = '<w:fldSimple w:instr="REF due"><w:r><w:t>5 March</w:t></w:r></w:fldSimple>'
    assert upload("plan.docx", docx(f"<w:p>{field}</w:p>")).text == "5 March"


def test_clauses_have_the_numbers_that_word_shows():
    levels = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)"), ("upperRoman", "%4.")]
    numbering = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{form}"/>'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
        for level, (form, label) in enumerate(levels)
    )
    numbering = f'<w:abstractNum w:abstractNumId="0">{numbering}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'

    def clause(level, text):
        place = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>'
        return f"<w:p><w:pPr>{place}</w:pPr>{run(text)}</w:p>"

    body = clause(0, "Rent") + word_paragraph("Monthly.") + "".join(map(clause, range(4), "ABCD"))
    lines = upload("a.docx", docx(body, numbering=numbering)).text.split("\n")
    assert [line.strip(" -") for line in lines if line] == [
        "1. Rent",
        "Monthly.",
        "2. A",
        "2.1 B",
        "(a) C",
        "I. D",
    ]


@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        (run("10") + run("6", '<w:vertAlign w:val="superscript"/>'), "10⁶"),
        (run("Pay") + run(" never", "<w:vanish/>") + run(" now", '<w:vanish w:val="0"/>'), "Pay now"),
        (
            f"<w:del><w:r><w:delText>9</w:delText></w:r></w:del><w:ins>{run('12')}</w:ins>{run(' days')}",
            "12 days",
        ),
        (run("90", "<w:strike/>") + run(" 80"), "~~90~~ 80"),
        (
            '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>'
            "</w:fldChar></w:r><w:r><w:instrText>FORMCHECKBOX</w:instrText></w:r>"
            f'<w:r><w:fldChar w:fldCharType="end"/></w:r>{run(" Milk")}',
            "☒ Milk",
        ),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run(" Milk"), "☒ Milk"),
    ],
    ids=["power", "hidden", "tracked", "struck", "check box", "symbol"],
)
def test_a_paragraph_reads_as_word_shows_it(runs, shown):
    assert upload("a.docx", docx(f"<w:p>{runs}</w:p>")).text == shown


def test_comments_notes_headers_and_footers_are_read():
    marks = '<w:r><w:footnoteReference w:id="2"/></w:r><w:r><w:commentReference w:id="7"/></w:r>'
    number = f'<w:fldSimple w:instr="PAGE">{run("1")}</w:fldSimple>'
    page = upload(
        "a.docx",
        docx(
            f"<w:p>{run('Pay 20')}{marks}</w:p>{word_paragraph('Thanks.')}",
            comments=f'<w:comment w:id="7" w:author="Legal">{word_paragraph("Too low.")}</w:comment>',
            footnotes=f'<w:footnote w:id="2">{word_paragraph("Net.")}</w:footnote>',
            header=word_paragraph("Offer 41"),
            footer=f"<w:p>{run('Draft, page ')}{number}</w:p>",
        ),
    )
    assert page.text.split("\n\n") == [
        "Pay 20⁽¹⁾",
        "Comment by Legal: Too low.",
        "Thanks.",
        "Page header: Offer 41",
        "Page footer: Draft",
        "¹ Net.",
    ]


@pytest.mark.parametrize("name", ["text.doc", "text.odt"])
def test_other_word_processors_files_keep_their_structure(name):
    text = sample(name).text
    assert "# Scope\n\nAbout 10⁶ cells, H₂O ~~old~~\n\n" in text
    assert "1. One\n\nbetween\n\n2. Two" in text
    assert "| m | 1 |\n| m | 2 |" in text


def test_text_in_a_hidden_style_is_left_out():
    style = '<w:style w:styleId="Guide"><w:rPr><w:vanish/></w:rPr></w:style>'
    styled = '<w:rStyle w:val="Guide"/>'
    runs = run("Pay") + run(" never", styled) + run(" now", styled + '<w:vanish w:val="0"/>')
    body = f"{word_paragraph('Fill this in.', 'Guide')}<w:p>{runs}</w:p>"
    assert upload("a.docx", docx(body, styles=style)).text == "Pay now"


def test_an_open_document_text_reads_as_it_is_shown():
    text = sample("text.odt").text
    assert "About 10⁶ cells, H₂O ~~old~~\n\nComment by Bo: Too many" in text
    assert text.endswith("Page header: Ref Q-1\n\nPage footer: Foot 9")


@pytest.mark.parametrize(
    "hidden", [r"{\v a \u1046? \'e9 b}", r"\v a\v0 ", r"\v a{\b b}\plain ", r"{\b\v {a}\i b}"]
)
def test_rtf_gives_no_hidden_text(hidden):
    assert upload("a.rtf", rf"{{\rtf1 CO{{\sub 2}} {hidden}rose.\par}}").text == "CO₂ rose."


def test_rtf_reads_as_it_is_shown():
    body = r"{\rtf1\ansi Caf\'e9 «Zoë»: 10{\super\insrsid7 6} cups{\v  unseen}.\par}"
    assert upload("letter.doc", body).text == "Café «Zoë»: 10⁶ cups."


@pytest.mark.parametrize("name", ["slides.pptx", "slides.odp"])
def test_slides_keep_their_numbers_past_an_empty_one(name):
    page = sample(name)
    assert places(page)[:3] == [("slide 1", "## Plan"), ("slide 3", "## Slide 3"), ("slide 4", "## Chart")]
    assert "- First\n- Second\n\n> Say hello" in page.text


@pytest.mark.parametrize("name", ["book.xlsx", "book.ods", "book.xls"])
def test_every_row_of_each_visible_sheet_is_read(name):
    page = sample(name)
    assert places(page) == [("sheet Q1 costs", "## Q1 costs"), ("sheet Two", "## Two")]
    assert "Harbour costs\n\n| Item | Share |" in page.text
    assert "\n| Hid | " in page.text
    assert page.unread[0].startswith("The hidden sheet Secret was left out.")


@pytest.mark.parametrize("name", ["book.xlsx", "book.ods", "book.xls"])
def test_values_are_as_the_sheet_shows_them(name):
    assert "| Rope | 14.5% | €1,250.50 | 00501 | 2027-01-03 | TRUE |" in sample(name).text


def test_an_only_sheet_is_named():
    page = upload("a.xlsx", xlsx(["a", "b"], [1, 2.5]))
    assert (page.text, places(page)) == (
        "## Costs\n\n| a | b |\n| --- | --- |\n| 1 | 2.5 |",
        [("sheet Costs", "## Costs")],
    )


def test_a_formula_that_was_never_run_is_reported():
    assert "no saved result" in upload("a.xlsx", xlsx(["a", "b"], [1, "=A2*2"])).unread[0]


def test_notes_on_cells_are_reported():
    book, file = openpyxl.load_workbook(io.BytesIO(xlsx(["a", "b"], [1, 2]))), io.BytesIO()
    book.active["B2"].comment = openpyxl.comments.Comment("An estimate", "Office")
    book.save(file)
    assert upload("a.xlsx", file.getvalue()).unread == ["The notes on its cells were not read."]


def test_a_workbook_too_large_to_format_still_has_all_its_rows():
    with zipfile.ZipFile(io.BytesIO(xlsx(["a", "b"], *([n, n / 8] for n in range(500))))) as small:
        parts = {name: small.read(name) for name in small.namelist()}
    parts["xl/worksheets/sheet1.xml"] += b" " * 9_000_000
    lines = upload("a.xlsx", zipped(parts)).text.split("\n")
    assert (len(lines), lines[-1]) == (504, "| 499 | 62.375 |")


@pytest.mark.parametrize("name", ["book.xlsx", "slides.pptx", "text.odt"])
def test_a_zip_bomb_is_refused_by_the_sizes_that_it_claims(name):
    body = bytearray((FILES / name).read_bytes())
    size = body.rindex(b"PK\1\2") + 24
    body[size : size + 4] = (MAX_UNPACKED_BYTES + 1).to_bytes(4, "little")
    assert "unpacks to over" in upload(name, bytes(body)).failure_detail


def test_a_zip_of_other_files_is_no_document():
    assert upload("a.zip", zipped({"a.txt": "Hello"})).failure_reason == "unsupported_type"


def epub(**more):
    chapter = "<html><head><title/></head><body><h1>{}</h1><p>2<sup>8</sup></p></body></html>"
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="book/all.opf"/></container>',
            "book/all.opf": '<package><title>Tides</title><item id="a" href="a%20b.xhtml"/>'
            '<item id="z" href="z.xhtml"/><itemref idref="z"/><itemref idref="a"/></package>',
            "book/a b.xhtml": chapter.format("Ebb"),
            "book/z.xhtml": chapter.format("Flood"),
            **{f"META-INF/{name}.xml": xml for name, xml in more.items()},
        }
    )


def test_a_book_is_read_in_the_order_of_its_spine():
    page = upload("a.epub", epub())
    assert (page.title, page.text) == ("Tides", "# Flood\n\n2⁸\n\n# Ebb\n\n2⁸")
    assert (
        "DRM"
        in upload("a.epub", epub(encryption='<a><CipherReference URI="book/z.xhtml"/></a>')).failure_detail
    )
