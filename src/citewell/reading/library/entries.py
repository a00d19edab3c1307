"""What the index keeps of one file."""

import threading
import unicodedata
import zlib
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import turbohtml

from citewell.evidence.chunk import passages_of
from citewell.reading.failures import NotRead
from citewell.reading.folder import FolderFiles, path_of
from citewell.reading.formats.detect import plug_ins
from citewell.reading.formats.ocr import find_tesseract
from citewell.records import Page, Passage
from citewell.text import terms

# With its headings, about what an embedding model reads.
_SECTION_TOKENS = 200
# A page with more of its text in links is an index or a table of contents.
_MOST_LINKED = 0.5
_LONGEST_WRITTEN_LINE = 5000
_READER_CODE = (
    "text.py", "markdown.py", "dates.py", "anchors.py", "reading/formats/**/*.py",
    "reading/library/entries.py", "evidence/blocks.py", "evidence/markup.py", "evidence/sections.py",
    "evidence/cut.py", "evidence/chunk.py",
)  # fmt: skip


@dataclass(frozen=True)
class IndexedSection:
    """Passages in a row under one heading, from position `first` to `last`."""

    first: int
    last: int
    heading: str
    text: str
    heading_terms: str
    text_terms: str

    @property
    def is_figures(self) -> bool:
        """Rows of numbers have words to find, but no meaning that a vector would catch."""
        return sum(map(str.isdigit, self.text)) > sum(map(str.isalpha, self.text))


@dataclass(frozen=True)
class IndexedFile:
    page: Page
    sections: list[IndexedSection]
    is_index: bool


@cache
def reader_version(ocr_languages: str) -> str:
    """Changes with the code that turns a file into sections, so that no one has to remember to raise it."""
    package = Path(__file__).parents[2]
    paths = [path for pattern in _READER_CODE for path in sorted(package.glob(pattern))]
    ocr = f"ocr {ocr_languages}" if find_tesseract() else "no ocr"
    added = sorted(f"{name} {one.value} {one.dist and one.dist.version}" for name, one in plug_ins().items())
    return " ".join([f"{zlib.crc32(b''.join(map(Path.read_bytes, paths))):08x}", ocr, *added])


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def stem_of(name: str) -> str:
    return name.partition(".")[0]


def read_entry(files: FolderFiles, url: str, cancelled: threading.Event) -> IndexedFile:
    page = files.read(url, cancelled)
    path = path_of(url)
    sections = []
    for headings, passages in groupby(passages_of(page), lambda passage: passage.heading_path):
        title = _heading(page.title, headings)
        heading_terms = " ".join(dict.fromkeys(terms(f"{path.rpartition('.')[0] or path} {title}")))
        for group in _groups(list(passages)):
            text = "\n\n".join(passage.text for passage in group)
            first, last = group[0].position, group[-1].position
            sections.append(IndexedSection(first, last, title, text, heading_terms, " ".join(terms(text))))
    return IndexedFile(page, sections, bool(sections) and _is_index(files, page))


def _heading(title: str, headings: list[str]) -> str:
    """A page's first heading usually repeats its title, without the name of the site."""
    repeats = headings and set(terms(headings[0])) <= set(terms(title))
    return " > ".join(headings if repeats else [title[:200], *headings])


def _groups(passages: list[Passage]) -> list[list[Passage]]:
    groups: list[list[Passage]] = []
    tokens = _SECTION_TOKENS
    for passage in passages:
        tokens += passage.token_estimate
        if tokens > _SECTION_TOKENS:
            groups.append([])
            tokens = passage.token_estimate
        groups[-1].append(passage)
    return groups


def _is_index(files: FolderFiles, page: Page) -> bool:
    """A page of links, or a generated script such as a site's own search index."""
    if page.url.endswith((".js", ".css")):
        return max(map(len, page.text.splitlines())) > _LONGEST_WRITTEN_LINE
    if page.content_type != "text/html":
        return False
    try:
        document = turbohtml.parse(files.locate(page.url).read_text("latin-1"))
    except (NotRead, OSError):  # It has just been removed.
        return False
    linked = sum(len("".join(link.text.split())) for link in document.select("a[href]"))
    return linked > _MOST_LINKED * len("".join(document.text.split()))
