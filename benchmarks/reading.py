"""Citewell's reader beside trafilatura, on labelled web pages and sample documents.

    python -m benchmarks.reading DATA_FOLDER

The folder holds `truth.jsonl.gz`, a line a page with `file` (gzipped HTML), `url`, `content_type`,
`page_type` and `main_text`. With `--documents FOLDER`, that folder's `expected.json` maps the names of
PDF and DOCX files to phrases that each must yield.
"""

import argparse
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from statistics import fmean

import trafilatura
import turbohtml

from citewell.reading.formats import format_of, read_document, read_in_process
from citewell.reading.formats.raw_file import RawFile

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
WORD = re.compile(rf"(?=\w)[{UNSPACED}]|[^\W_{UNSPACED}]+")
# The letters and digits in Markdown's own syntax: a fence's language and a list item's number.
SYNTAX = re.compile(r"^[ \t>]*(?:`{3,}\S*$|\d{1,3}[.)] )", re.MULTILINE)
FENCED = re.compile(r"^[ \t>]*(`{3,})\S*\n(.*?)^[ \t>]*\1", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#{1,6} (.+)", re.MULTILINE)


def words(text):
    return WORD.findall(SYNTAX.sub(" ", unicodedata.normalize("NFKC", text)).casefold())


def letters(text):
    return "".join(WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def word_scores(text, truth):
    found, wanted = Counter(words(text)), Counter(words(truth))
    shared = (found & wanted).total()
    precision, recall = shared / (found.total() or 1), shared / wanted.total()
    return {"precision": precision, "recall": recall, "F1": 2 * shared / (found.total() + wanted.total())}


def structure_scores(text, document, truth):
    """The shares of the labelled content's headings and code blocks that come out as such."""
    labelled = letters(truth)
    # A label has a heading on a line of its own. Elsewhere, the same words are only words.
    lines = {letters(line) for line in truth.splitlines()}
    headings = {letters(heading.text) for heading in document.select("h2, h3, h4")} & lines - {""}
    listings = {letters(pre.text) for pre in document.select("pre") if "\n" in pre.text.strip()}
    listings = {listing for listing in listings if listing and listing in labelled}
    scores = {}
    for name, wanted, written in (
        ("headings", headings, HEADING.findall(text)),
        ("code blocks", listings, [code for _, code in FENCED.findall(text)]),
    ):
        if wanted:
            kept = "\n".join(map(letters, written))
            scores[name] = fmean(piece in kept for piece in wanted)
    return scores


def compare_on_pages(folder):
    # Citewell's time includes decoding, metadata and judging. trafilatura is given decoded text.
    readers = {
        "citewell": lambda source, _: read_document(source.body, source.url, source.content_type).text,
        "trafilatura": lambda _, markup: trafilatura.extract(markup, output_format="markdown") or "",
    }
    with gzip.open(folder / "truth.jsonl.gz", "rt", encoding="utf-8") as lines:
        labels = [json.loads(line) for line in lines]
    figures = defaultdict(lambda: defaultdict(list))
    for number, label in enumerate(labels):
        source = RawFile(
            gzip.decompress((folder / label["file"]).read_bytes()), label["url"], label["content_type"]
        )
        markup = source.decode()
        for name, read in readers.items():
            if number == 0:
                read(source, markup)  # Imports are not timed.
            start = time.process_time()
            text = read(source, markup)
            scores = {"CPU ms": 1000 * (time.process_time() - start)}
            if truth := label["main_text"]:
                scores |= word_scores(text, truth) | structure_scores(text, turbohtml.parse(markup), truth)
                scores[f"F1, {label['page_type']}"] = scores["F1"]
            for measure, value in scores.items():
                figures[measure][name].append(value)
    print(f"{'':20}{'pages':>6}{'citewell':>13}{'trafilatura':>13}")
    for measure, by_reader in sorted(figures.items()):
        means = "".join(f"{fmean(by_reader[name]):13.3f}" for name in readers)
        print(f"{measure:20}{len(by_reader['citewell']):6}{means}")
    ours, theirs = (sum(figures["CPU ms"][name]) / 1000 for name in readers)
    print(f"read_document: {ours:.2f} CPU s, {ours / theirs:.2f} of trafilatura's {theirs:.2f}")
    spent, score = through_the_command(folder, labels)
    print(f"citewell read: {spent:.2f} CPU s, {spent / theirs:.2f} of trafilatura's, word F1 {score:.3f}")


def through_the_command(folder, labels):
    """The CPU time and word F1 of one `citewell read` of all pages as files, with its start."""
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{number}.html") for number in range(len(labels))]
        for file, label in zip(files, labels, strict=True):
            file.write_bytes(gzip.decompress((folder / label["file"]).read_bytes()))
        start = sum(os.times()[2:4])
        lines = subprocess.check_output([sys.executable, "-m", "citewell", "read", "--json", *files])
        spent = sum(os.times()[2:4]) - start
    pairs = zip(map(json.loads, lines.splitlines()), (label["main_text"] for label in labels), strict=True)
    return spent, fmean(word_scores(page["text"], truth)["F1"] for page, truth in pairs if truth)


def check_documents(folder):
    for name, phrases in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        body = (folder / name).read_bytes()
        # In this process, since a child's time would not be counted.
        read = partial(read_in_process, RawFile(body, name), format_of(body, name))
        read()
        start = time.process_time()
        page = read()
        spent = time.process_time() - start
        text = " ".join(re.sub("[|#]", " ", unicodedata.normalize("NFKC", page.text)).split())
        found = sum(phrase in text for phrase in phrases)
        pages = len(page.anchors) or "-"
        print(f"{name:36}{found} of {len(phrases)} phrases {spent:7.3f} CPU s {pages:>5} pages")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--documents", type=Path)
    arguments = parser.parse_args()
    compare_on_pages(arguments.folder)
    if arguments.documents:
        check_documents(arguments.documents)


if __name__ == "__main__":
    main()
