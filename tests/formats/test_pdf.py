from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citewell.reading.formats import read_document
from citewell.reading.formats.pdf import MAX_PAGES
from tests.formats.samples import URL, column, pdf, pdf_of


def read(*pages, **options):
    return read_document(pdf(*pages, **options), "upload:///report.pdf")


@pytest.mark.parametrize("content_type", ["application/pdf", "text/html", "application/octet-stream", ""])
def test_a_pdf_is_known_by_its_bytes_whatever_the_server_says(content_type):
    page = read_document(pdf(column(["Sales rose."])), URL, content_type)
    assert (page.text, page.content_type) == ("Sales rose.", "application/pdf")


def test_columns_are_read_in_turn_and_paragraphs_are_rejoined():
    left = [
        "The harbour was dredged in the spring of",
        "that year by a well-known firm of engi-",
        "neers, who then",
    ]
    right = ["left it to a second and rather less well-", "known firm.", "Work ended in May."]
    page = read([(72, 740, "Harbour works", 20), *column(left), *column(right, x=320)])
    assert page.title == "Harbour works"
    assert page.text.split("\n\n") == [
        "# Harbour works",
        "The harbour was dredged in the spring of that year by a well-known firm of engineers, who then "
        "left it to a second and rather less well-known firm.",
        "Work ended in May.",
    ]


@pytest.mark.parametrize("turned", [False, True])
def test_a_table_keeps_each_value_in_its_column(turned):
    cells = [
        *column(["Port", "New Haven", "Oslo"]),
        *[(200, 700, "Ships"), (200, 676, "12")],
        *column(["Tons", "400", "900"], x=300),
    ]
    page = read(sorted(cells, key=lambda cell: (-cell[1], cell[0])), turned=turned)
    assert (
        page.text
        == "| Port | Ships | Tons |\n| --- | --- | --- |\n| New Haven |  | 400 |\n| Oslo | 12 | 900 |"
    )


def drawn(stream, *others, **more):
    font = b"/Resources<</Font<</F<</Subtype/Type1/BaseFont/Helvetica%s>>>>>>" % more.pop("font", b"")
    contents = b"<</Length %d>>stream\n%s\nendstream" % (len(stream), stream)
    return read_document(pdf_of(contents, *others, page=font + more.pop("page", b""), **more), "a.pdf").text


def shown(*pieces):
    return "".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n" for x, y, text in pieces).encode()


WRAPPED = [
    *[(72, 700, "Part"), (150, 700, "Use"), (300, 700, "Price")],
    *[
        (72, 680, "Shackle"),
        *column(["For chains and lines that", "lie in salt water"], 150, 680),
        (300, 680, "14.50"),
    ],
    *[*column(["Braided", "rope"], 72, 648), (300, 648, "3.20")],
    *[(72, 616, "Paint"), (150, 616, "For hulls"), (300, 616, "9")],
]


@pytest.mark.parametrize("uprights", [[], [140, 290], [66, 140, 290, 350]], ids=["plain", "open", "grid"])
def test_a_cell_may_wrap_or_be_empty(uprights):
    rules = [f"{x} 610 m {x} 712 l S " for x in uprights]
    rules += [f"66 {y} 284 0.5 re f " for y in (712, 693, 661, 629, 610) if uprights]
    assert drawn("".join(rules).encode() + shown(*WRAPPED, (72, 580, "Prices are net."))).split("\n")[2:] == [
        "| Shackle | For chains and lines that lie in salt water | 14.50 |",
        "| Braided rope |  | 3.20 |",
        "| Paint | For hulls | 9 |",
        "",
        "Prices are net.",
    ]


def test_rows_that_share_a_ruled_box_stay_apart():
    rules = b"".join(b"%d %d 100 %d re S " % (x, *box) for x in (66, 166) for box in [(696, 14), (660, 36)])
    cells = column(["Port", "Oslo", "Riga", "Kiel"]) + column(["Ships", "12", "7", "31"], x=180)
    assert drawn(rules + shown(*cells)).endswith("| Oslo | 12 |\n| Riga | 7 |\n| Kiel | 31 |")


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 14)), min_size=1, max_size=30, unique=True),
    st.lists(st.tuples(*[st.integers(0, 4)] * 2, *[st.integers(1, 3)] * 2), max_size=12),
)
def test_no_word_is_lost_whatever_the_rules_and_places(places, boxes):
    words = [(72 + 45 * x, 600 - 11 * y, f"w{number}x") for number, (x, y) in enumerate(places)]
    rules = "".join(
        f"{68 + 90 * x} {444 + 33 * y} {90 * wide} {33 * high} re S " for x, y, wide, high in boxes
    )
    text = drawn(rules.encode() + shown(*words))
    assert [word for *_, word in words if word not in text] == []


def test_values_in_rows_with_no_column_in_common_keep_their_columns():
    rows = [
        ["Item", "Shelf", "Due", "Found"],
        ["Rope", "", "450", ""],
        ["", "B7", "", "289"],
        ["Oil", "", "", "3"],
    ]
    cells = [
        (72 + 90 * x, 700 - 22 * y, text) for y, row in enumerate(rows) for x, text in enumerate(row) if text
    ]
    assert read(cells).text.split("\n")[2:] == [
        "| Rope |  | 450 |  |",
        "|  | B7 |  | 289 |",
        "| Oil |  |  | 3 |",
    ]


def test_what_was_filled_in_stands_beside_its_label():
    box = b"/FT/Btn/AP<</N<</Yes 4 0 R>>>>"
    fields = [
        b"/Subtype/Widget/FT/Tx/T(a)/V(Tern)/Rect[150 695 300 712]",
        b"/Subtype/Widget/FT/Ch/Ff 131072/T(b)/V(n)/Opt[[(n)(Norway)]]/Rect[70 630 200 646]",
        b"/Subtype/Widget%s/T(c)/V/Yes/AS/Yes/Rect[72 598 82 608]" % box,
        b"/Subtype/Widget%s/T(d)/AS/Off/Rect[72 568 82 578]" % box,
        b"/Subtype/Widget/FT/Tx/Ff 8192/T(e)/V(secret)/Rect[150 500 300 512]",
        b"/Subtype/Text/T(Clerk)/Contents(Paid.)/Rect[9 9 19 19]",
    ]
    listed = b"[5 0 R 6 0 R 7 0 R 8 0 R 9 0 R 10 0 R]"
    text = drawn(
        shown((72, 700, "Boat"), (72, 650, "Flag"), (88, 600, "Power"), (88, 570, "Water")),
        *(b"<</Type/Annot%s>>" % field for field in fields),
        page=b"/Annots" + listed,
        catalog=b"/AcroForm<</Fields%s>>" % listed,
    )
    assert text.split("\n\n") == ["Boat Tern", "Flag Norway", "☒ Power", "☐ Water", "Comment by Clerk: Paid."]


@pytest.mark.parametrize("ligature", [b"06440627", b"FEFB"])
def test_an_arabic_ligature_keeps_its_letters_in_order(ligature):
    letters = b"3 beginbfchar <61> <0644> <62> <%s> <63> <062E> endbfchar" % ligature
    table = b"<</Length %d>>stream\n%s\nendstream" % (len(letters), letters)
    assert drawn(shown((72, 700, "abc")), table, font=b"/ToUnicode 5 0 R") == "خلال"


def test_bullets_are_a_list_and_not_a_table():
    items = [piece for n in range(3) for piece in [(72, 700 - 12 * n, "•"), (100, 700 - 12 * n, f"Item {n}")]]
    assert read(items).text.split("\n\n") == ["- Item 0", "- Item 1", "- Item 2"]


def test_a_power_does_not_run_into_its_number():
    assert read([(72, 700, "About 10"), (112, 704, "6", 7), (120, 700, "cells.")]).text == "About 10⁶ cells."


def test_anchors_give_each_pages_own_number():
    page = read(column(["First."]), [], column(["Third."]))
    assert [(anchor.suffix, page.text[anchor.offset :][:6]) for anchor in page.anchors] == [
        ("#page=1", "First."),
        ("#page=3", "Third."),
    ]


def test_running_heads_and_page_numbers_are_dropped():
    pages = [
        [
            (72, 760, "Annual report"),
            *column([f"Fact {n}.{k} holds." for k in range(6)]),
            (300, 40, f"Page {n} of 4"),
        ]
        for n in range(1, 5)
    ]
    text = read(*pages).text
    assert (text.count("Annual report"), text.count("Page"), text.count("holds.")) == (1, 0, 24)


@pytest.mark.parametrize(
    ("declared", "title"), [("Ports", "Ports"), ("Microsoft Word - a.doc", "report.pdf")]
)
def test_only_a_real_title_is_used(declared, title):
    assert read(column(["Text."]), title=declared).title == title


def test_failures_say_what_is_wrong():
    blank, long = read([]), read(*[[]] * (MAX_PAGES + 1))
    assert blank.failure_reason == "empty"
    assert (long.failure_reason, "2,001 pages" in long.failure_detail) == ("too_large", True)
    assert read_document(b"%PDF-1.7\n\x00\x01", URL).failure_reason == "unreadable"


def test_a_pdf_with_a_password_says_so():
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>/ID[(a)(a)]/Root" % (b"o" * 32, b"u" * 32)
    page = read_document(pdf(column(["Secret."])).replace(b"/Root", lock), URL)
    assert (page.failure_reason, "password" in page.failure_detail) == ("unreadable", True)


def test_many_threads_read_at_once():
    with ThreadPoolExecutor(8) as threads:
        pages = threads.map(lambda number: read(*[column([f"File {number}."])] * 10), range(40))
    assert [page.text.count(f"File {number}.") for number, page in enumerate(pages)] == [10] * 40


@pytest.mark.parametrize(("label", "first", "size"), [("Invoice", 1001, 10), ("Step", 1, 14)])
def test_lines_in_the_margin_that_differ_by_a_number_of_their_own_are_kept(label, first, size):
    edges = [(f"{label} {first + n}", f"Total {12 + 7 * n}") for n in range(4)]
    body = column([f"Fact {n} holds." for n in range(6)])
    text = read(*([(72, 760, top, size), *body, (72, 40, bottom)] for top, bottom in edges)).text
    assert [line for pair in edges for line in pair if line not in text] == []
