"""What the index holds and lacks, and how to say so."""

import sqlite3
from dataclasses import dataclass
from pathlib import PurePosixPath

from citewell.reading.folder import path_of
from citewell.reading.library.database import url_range
from citewell.records import FailureReason
from citewell.text import shorten, terms

_MOST_NAMED = 3
# Documents all the same: scans, and formats that have no reader.
_DOCUMENTS = (
    ".pdf", ".pages", ".numbers", ".one", ".wpd", ".xps", ".djvu", ".mobi", ".azw3", ".pub", ".vsdx", ".pst",
)  # fmt: skip


@dataclass(frozen=True)
class Unread:
    """A file that gave no text, or only part of it."""

    path: str
    problem: str
    reason: FailureReason | None

    @property
    def is_document(self) -> bool:
        """Empty files, media and programs hold nothing that an answer would miss."""
        return self.reason not in ("empty", "unsupported_type") or self.path.lower().endswith(_DOCUMENTS)

    def __str__(self) -> str:
        return f"{shorten(self.path, 200)}: {self.problem}"


def count_files(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM files").fetchone()[0])


def count_waiting(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM files WHERE NOT is_read").fetchone()[0])


def count_sections(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM sections").fetchone()[0])


def has_files(db: sqlite3.Connection, subfolder: str) -> bool:
    return bool(db.execute("SELECT 1 FROM files WHERE url BETWEEN ? AND ?", url_range(subfolder)).fetchone())


def has_text(db: sqlite3.Connection, subfolder: str) -> bool:
    query = "SELECT 1 FROM files WHERE url BETWEEN ? AND ? AND +digest NOT NULL"
    return bool(db.execute(query, url_range(subfolder)).fetchone())


def unread_files(db: sqlite3.Connection, subfolder: str = "") -> list[Unread]:
    rows = db.execute(
        "SELECT url, reason, problem FROM files WHERE problem NOT NULL AND url BETWEEN ? AND ? ORDER BY url",
        url_range(subfolder),
    )
    return [Unread(path_of(url), problem, reason) for url, reason, problem in rows]


def unread_warning(unread: list[Unread], question: str) -> str | None:
    """Any document may have held the answer, and so may any other file whose name fits the question."""
    asked = set(terms(question))

    def fit(file: Unread) -> float:
        name = set(terms(PurePosixPath(file.path).stem))
        return len(name & asked) / len(name) if name and file.reason != "empty" else 0

    missed = sorted((file for file in unread if file.is_document or fit(file) > 0.5), key=fit, reverse=True)
    if not missed:
        return None
    subject = "1 file of the folder" if len(missed) == 1 else f"{len(missed):,} files of the folder"
    more = " `citewell index` lists them all." if len(missed) > _MOST_NAMED else ""
    named = " ".join(map(str, missed[:_MOST_NAMED]))
    return f"{subject} could not be read in full, and may hold the answer. {named}{more}"
