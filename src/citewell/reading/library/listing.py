"""The folder's files by name: those that a question names, and all of them as a page."""

import re
import sqlite3
from collections import Counter

from citewell.markdown import escape
from citewell.reading.failures import NotRead
from citewell.reading.folder import path_of, url_of
from citewell.reading.library.database import url_range
from citewell.reading.library.entries import folded, stem_of
from citewell.records import Page
from citewell.text import terms
from citewell.urls import URL_IN_TEXT

MOST_LISTED = 500
# A name that more files share, such as README.md, points at none of them.
_MOST_OF_ONE_NAME = 3
_NAME_CHARACTERS = 255
_SUFFIX = re.compile(r"(?<=\S)\.[a-z0-9]{1,8}(?![a-z0-9]|\.\w)")
_WORD = re.compile(r"[\w.-]+")
_WORD_START = re.compile(r"(?<![a-z0-9_.-])\S")
_HOW_TO = re.compile(r"\bhow (?!many)", re.IGNORECASE)
_FILES = frozenset(terms("files documents folder directory"))
_LISTING = _FILES.union(terms("list show name many available contain inside know see search access give"))


def may_name_files(question: str) -> bool:
    text = _plain(question)
    return bool(_SUFFIX.search(text) or _bare_stems(text))


def named_files(db: sqlite3.Connection, question: str, subfolder: str) -> list[str]:
    """The URLs of the files whose names stand in a question, in its order."""
    text, found = _plain(question), {}

    def with_stem(stem: str) -> list[sqlite3.Row]:
        return db.execute(
            "SELECT id, url, name, twin_of FROM files WHERE stem = ? AND +url BETWEEN ? AND ?",
            [stem, *url_range(subfolder)],
        ).fetchall()

    for suffix in _SUFFIX.finditer(text):
        # A name may hold spaces, so the longest that exists is the one that is meant.
        for start in _WORD_START.finditer(text, max(suffix.end() - _NAME_CHARACTERS, 0), suffix.start()):
            name = text[start.start() : suffix.end()]
            if files := [file for file in with_stem(stem_of(name)) if file["name"] == name]:
                found[start.start()] = _best_by_path(files, text[: suffix.end()])
                break
    for start_at, stem in _bare_stems(text).items():
        found.setdefault(start_at, _best_by_path(with_stem(stem), ""))
    return [url for _, urls in sorted(found.items()) for url in urls]


def _plain(question: str) -> str:
    return folded(URL_IN_TEXT.sub(" ", question)).replace("\\", "/")


def _bare_stems(text: str) -> dict[int, str]:
    """Without its suffix, only a name such as minutes-2026-04 or msa_v2 is not also a word."""
    words = {word.start(): word[0].rstrip(".") for word in _WORD.finditer(text)}
    return {
        start: word
        for start, word in words.items()
        if "." not in word and all(re.search(kind, word) for kind in ("[-_]", r"\d", r"[^\W\d_]"))
    }


def _best_by_path(files: list[sqlite3.Row], written: str) -> list[str]:
    """Of files with one name, those whose folders agree most with the path as it was written."""

    def agreement(file: sqlite3.Row) -> int:
        parts = folded(path_of(file["url"])).split("/")
        return sum(written.endswith("/".join(parts[start:])) for start in range(len(parts)))

    best = max(map(agreement, files), default=0)
    closest = {file["id"]: file for file in files if agreement(file) == best}
    urls = [file["url"] for file in closest.values() if file["twin_of"] not in closest]
    return urls if len(urls) <= _MOST_OF_ONE_NAME else []


def asks_for_listing(question: str, subfolder: str) -> bool:
    """ "Which documents do you have?" has no subject to search for. "How do I list files?" has."""
    asked = set(terms(question)).difference(terms(subfolder))
    return bool(asked & _FILES) and asked <= _LISTING and not _HOW_TO.search(question)


def listing_of(db: sqlite3.Connection, subfolder: str) -> Page:
    url = url_of(f"{subfolder}/" if subfolder else "")
    files = db.execute(
        "SELECT url, title, reason FROM files WHERE url BETWEEN ? AND ? ORDER BY url", url_range(subfolder)
    ).fetchall()
    if not files:
        return NotRead("invalid_url", "The folder holds no files there.").page(url)
    place = f"The folder {escape(subfolder)}".strip()
    count = f"{place} holds {len(files):,} {'file' if len(files) == 1 else 'files'}"
    if len(files) <= MOST_LISTED:
        text = f"{count}. This is the list of its documents:\n\n" + "\n".join(map(_line, files))
    else:
        paths = (path_of(file["url"].removeprefix(url)) for file in files)
        inner = Counter(f"{path.partition('/')[0]}/" if "/" in path else "In no subfolder" for path in paths)
        lines = "\n".join(f"- {escape(name)}: {number:,}" for name, number in inner.most_common(MOST_LISTED))
        text = f"{count}, too many documents to list by name. These subfolders hold most:\n\n{lines}"
    return Page(
        url=url, title=f"Files in {subfolder or 'the folder'}", content_type="text/markdown", text=text
    )


def _line(file: sqlite3.Row) -> str:
    path = path_of(file["url"])
    about = "not read" if file["reason"] else file["title"] if not path.endswith(file["title"] or "") else ""
    return f"- {escape(path)} ({escape(about)})" if about else f"- {escape(path)}"
