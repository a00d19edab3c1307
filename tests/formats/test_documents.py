import codecs
import csv
import io
import json
import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citewell.reading.formats import format_of, read_document
from tests.formats.samples import URL, column, docx, pdf, upload, word_paragraph

FRENCH = "Le café coûte 3 € à Besançon, et l’été y est très agréable."
CHINESE = "长江是中国最长的河流，全长约六千三百公里。"
JAPANESE = "富士山は日本で最も高い山です。"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.html", f"<h1>Prix</h1>\n<p>{FRENCH}\n</p><pre>a\nb</pre>"),
        ("a.md", f"---\ntitle: Prix\n---\n# Prix\n\n{FRENCH}\n"),
        ("a.txt", f"{FRENCH}\n\nFin.\n"),
        ("a.csv", f'ville,note\nBesançon,"{FRENCH}"\n'),
    ],
)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.encode("cp1252"),
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(name, text, save):
    page = upload(name.upper(), save(text))
    assert FRENCH in page.text
    assert page.text == upload(name, text).text


@pytest.mark.parametrize(("text", "encoding"), [(CHINESE, "gbk"), (JAPANESE, "shift_jis")])
@pytest.mark.parametrize("declared_in", ["header", "meta", "nowhere"])
def test_east_asian_encodings_are_read(text, encoding, declared_in):
    meta = f"<meta charset={encoding}>" * (declared_in == "meta")
    content_type = "text/html" + f"; charset={encoding}" * (declared_in == "header")
    assert read_document(f"{meta}<p>{text}".encode(encoding), URL, content_type).text == text


def test_a_declared_encoding_outranks_a_guess_and_a_byte_order_mark_outranks_both():
    # These two bytes are also valid UTF-8.
    assert read_document("<p>茅".encode("gbk"), URL, "text/html; charset=gbk").text == "茅"
    assert read_document(f"<p>{CHINESE}".encode("utf-8-sig"), URL, "text/html; charset=gbk").text == CHINESE


@pytest.mark.parametrize(
    ("body", "url", "content_type", "expected"),
    [
        (b"<!DOCTYPE html><p>Gone", "https://a.test/x.pdf", "application/pdf", "html"),
        (b"Hello", "https://a.test/README.md", "text/html", "html"),
        (b"<div>A logo</div>\n# Title", "upload:///README.md", "", "text"),
        (b"<p>Files start with %PDF-1.4", URL, "text/html", "html"),
        (b"{}", URL, "application/ld+json", "text"),
        (b"Notes", "upload:///NOTES", "", "text"),
        (docx(""), URL, "application/octet-stream", "office"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "upload:///a.txt", "", "picture"),
        (b"<table><tr><td>1", "upload:///export.xls", "", "html"),
        (b"a,b\n1,2", "https://a.test/export", "application/vnd.ms-excel", "text"),
        (b"Date: Monday\r\nMIME-Version: 1.0\r\n", "upload:///wiki.doc", "", "mail"),
        (b"{}", "https://a.test/a.ipynb", "text/plain", "notebook"),
        (b"\x7fELF\2\1\1\0\0\0", "upload:///program", "", None),
        (b"<svg></svg>", URL, "image/svg+xml", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_format_comes_from_the_bytes_then_the_type_then_the_name(body, url, content_type, expected):
    assert format_of(body, url, content_type) == expected


def test_an_unknown_format_is_named():
    page = read_document(b"\0\0\0\x18ftypheic", URL, "image/heic")
    assert (page.failure_reason, "image/heic" in page.failure_detail) == ("unsupported_type", True)


def test_markdown_gives_its_front_matter_as_metadata():
    page = upload("a.md", '---\ntitle:\xa0"Plan: 2025"\ndate: 2025-01-02\n---\n\nShip *it*.')
    assert (page.title, page.published_date, page.text) == ("Plan: 2025", date(2025, 1, 2), "Ship *it*.")


def test_the_other_fields_of_front_matter_follow_the_text():
    page = upload("a.md", "---\ntitle: Plan\nstatus: approved\ntags:\n  - ferry\n---\nShip it.")
    assert page.text == "Ship it.\n\n```yaml\nstatus: approved\ntags:\n  - ferry\n```"


def test_a_file_without_a_title_goes_by_its_name():
    assert upload("my%20notes.txt", "42").title == "my notes.txt"


def test_colour_codes_and_stray_control_characters_are_dropped():
    assert upload("log.txt", "\x1b[32mAll\x1b[0m good\0.\x1a").text == "All good."


@pytest.mark.parametrize(("name", "language"), [("a.py", "python"), ("a.GO", "go"), ("Makefile", "makefile")])
def test_code_is_fenced(name, language):
    assert upload(name, "# a comment\nx = 1\n").text == f"```{language}\n# a comment\nx = 1\n```"


def test_json_escapes_become_letters_and_nothing_else_changes():
    written = r'{"a": "Geb\u00fchr \ud83d\ude00 a\/b \u0022 \\u00fc", "b": 1.50}'
    assert upload("a.json", written).text.split("\n")[1] == r'{"a": "Gebühr 😀 a/b \" \\u00fc", "b": 1.50}'


def test_a_notebook_gives_notes_code_and_results():
    picture = {"data": {"image/png": "iVBORw0KGg", "text/plain": ["<Figure size 640x480>"]}}
    cells = [
        {"cell_type": "markdown", "source": ["# Depths\n", "![](data:image/png;base64,iVBORw0KGg)"]},
        {"cell_type": "code", "source": "print(9)", "outputs": [{"text": ["9\n"]}, picture]},
    ]
    page = upload("a.ipynb", json.dumps({"cells": cells}))
    assert (page.title, page.text) == ("Depths", "# Depths\n![]()\n\n```python\nprint(9)\n```\n\n```\n9\n```")


@pytest.mark.parametrize(
    "text",
    [
        'item,price\nTea,"1,50"\n',
        "item;price\n\nTea;1,50\n;\n",
        "item\tprice\nTea\t1,50",
        "```csv\nitem;price\nTea;1,50\n```",
        "sep=;\nitem;price\nTea;1,50",
        'item,price,,\nTea,"1,50",,\n',
    ],
)
def test_delimited_files_become_tables(text):
    assert upload("a.csv", text).text == "| item | price |\n| --- | --- |\n| Tea | 1,50 |"


@pytest.mark.parametrize(
    ("opening", "header"),
    [
        ("Exported,2027-01-04\nBy,Office\n\nport,plan,actual", "| port | plan | actual |"),
        (",Ships,,Tons\nport,plan,actual,plan", "| port | Ships plan | Ships actual | Tons plan |"),
        ("port,plan,actual\nRiga,none,unknown", "| port | plan | actual |"),
        ("port,plan,actual\n,(t),-", "| port | plan (t) | actual |"),
        (",plan,actual\nRiga,1,2", "|  | plan | actual |"),
    ],
)
def test_the_header_is_found_under_notes_and_groups(opening, header):
    assert f"{header}\n| --- |" in upload("a.csv", f"{opening}\nOslo,3,4\nKiel,5,6").text


@pytest.mark.parametrize(
    ("first", "header"),
    [
        ("Riga,2,2", "| Column 1 | Column 2 | Column 3 |"),
        ("Plan,12,24", "| Plan | 12 | 24 |"),
        ("Room,9:00,10:00", "| Room | 9:00 | 10:00 |"),
        ("port,2025,2026", "| port | 2025 | 2026 |"),
        ("port,2026-01,2026-02", "| port | 2026-01 | 2026-02 |"),
        (",10,20", "|  | 10 | 20 |"),
        ("port,1,ships", "| port | 1 | ships |"),
    ],
)
def test_a_first_row_of_values_is_no_header(first, header):
    assert upload("a.csv", f"{first}\nOslo,3,4\nKiel,5,6").text.startswith(f"{header}\n| --- |")


@pytest.mark.parametrize(
    ("rows", "first_cell"),
    [
        ("Question,5,4,3,2,1\nFood,12,30,8,2,0", "Question"),
        ("Size,0.5,1,2\nTea,3,4,6", "Size"),
        ("Size;0,25;0,5;1\nTea;3;4;6", "Size"),
        ("Riga,5,9,2\nOslo,3,4,6", "Column 1"),
        ("Rent,900\nFood,35", "Column 1"),
        ("1,Rent,900\n2,Food,35", "Column 1"),
        ("2026-01-04,5,3\n2026-01-05,6,2", "Column 1"),
    ],
)
def test_numbers_that_may_be_a_scale_are_a_header(rows, first_cell):
    assert upload("a.csv", rows).text.startswith(f"| {first_cell} |")


def test_the_first_of_two_columns_may_have_no_name():
    assert upload("a.csv", ",ships\nOslo,3").text == "|  | ships |\n| --- | --- |\n| Oslo | 3 |"


def test_a_note_under_a_table_is_no_row():
    assert upload("a.csv", "a,b\n1,2\n\nSource: the port\n").text.endswith("| 1 | 2 |\n\nSource: the port")


@pytest.mark.parametrize("line_break", "\v\f\u2028")
def test_a_rare_line_break_stays_within_its_cell(line_break):
    assert upload("a.csv", f"port,ships\nNew{line_break}York,3").text.endswith("--- |\n| New York | 3 |")


def test_a_title_above_a_table_is_not_its_header():
    assert upload("a.csv", "Prices,\na,b\n1,2").text == "Prices\n\n| a | b |\n| --- | --- |\n| 1 | 2 |"


@given(
    st.sampled_from([b"", b"<p>Hello.", pdf(column(["Hello."])), docx(word_paragraph("Hello."))]),
    st.integers(0, 600),
    st.binary(max_size=40),
    st.sampled_from([".html", ".pdf", ".docx", ".md", ".csv", ".json", ".eml", ".ipynb", ".xls", ""]),
)
def test_damaged_files_give_text_or_a_reason(body, place, damage, suffix):
    page = upload(f"a{suffix}", body[:place] + damage + body[place + len(damage) :])
    assert page.scrape_successful == bool(page.text) == (page.failure_reason is None)
    assert page.model_dump_json()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_meta_tag_that_a_text_quotes_is_not_its_encoding(encoding):
    text = '<meta charset="shift_jis"> steht im Kopf, und die Größe der Datei ändert sich dafür nicht.'
    assert read_document(text.encode(encoding), "notes.md").text == text


@pytest.mark.parametrize("amounts", [["1,50", "12,75", "3"], ["1.200,50 €", "-7,5 €"], ["1,200,000", "950"]])
def test_a_single_column_of_amounts_is_not_split_at_its_commas(amounts):
    rows = upload("a.csv", "\n".join(["Price", *amounts, ""])).text.split("\n")
    assert rows == [f"| {cell} |" for cell in ["Price", "---", *amounts]]


def test_a_stray_quotation_mark_does_not_merge_rows():
    text = 'part,count\n"5 inch nail,3\nscrew,4'
    assert read_document(text.encode(), "stock.csv").text.endswith('| "5 inch nail | 3 |\n| screw | 4 |')


@pytest.mark.parametrize(
    ("rest", "tables"),
    [("Oil,4", 1), ("Oil,n/a", 1), ("Oils,\nOlive,4", 1), ("port,ships", 2), ("Ports,\nport,ships", 2)],
)
def test_after_an_empty_row_only_a_header_starts_another_table(rest, tables):
    assert upload("a.csv", f"item,price\nTea,2\n,\n{rest}\nSalt,1").text.count("| --- | --- |") == tables


@given(st.lists(st.lists(st.text('ab1 ,;"|\n', max_size=6), min_size=2, max_size=2), max_size=8))
def test_every_row_is_one_line(rows):
    saved = io.StringIO()
    csv.writer(saved).writerows([["key", "a", "b"], *([f"k{n}", *row] for n, row in enumerate(rows))])
    lines = upload("a.csv", "sep=,\n" + saved.getvalue()).text.split("\n")[2:]
    found = [
        [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[2:-1]] for line in lines
    ]
    assert [[*row, "", ""][:2] for row in found] == [[" ".join(cell.split()) for cell in row] for row in rows]
