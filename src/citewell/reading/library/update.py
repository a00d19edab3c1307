"""Bring the words of the index up to date with the folder."""

import mimetypes
import sqlite3
import threading
import time
from contextlib import suppress
from pathlib import PurePosixPath

from filelock import Timeout

from citewell.reading.folder import FolderFiles, path_of, stamp_of
from citewell.reading.formats.ocr import find_tesseract
from citewell.reading.library.database import Database, text_digest, vocabulary
from citewell.reading.library.entries import IndexedFile, folded, read_entry, reader_version, stem_of
from citewell.records import Page

# What was read is written this often, so that it can be searched and outlasts the process.
_BATCH_SECONDS = 0.5
# Files of one name in two formats are twins if they share this much of their vocabulary.
_TWIN_OVERLAP = 0.7
_MOST_OF_ONE_NAME = 30


def update(files: FolderFiles, database: Database, stop: threading.Event) -> None:
    """Read what is new or has changed. One process does so at a time, and the others then find it done."""
    lock = database.lock("words")
    while not stop.is_set():
        with suppress(Timeout), lock.acquire(timeout=0.2), database.open() as db:
            _note_changes(db, files.stamps(), reader_version(files.ocr_languages))
            # Reading a file again can call for its twins to be read again.
            while not stop.is_set() and (waiting := _waiting(db)):
                _read(db, files, waiting, stop)
            return


def forget_problems(db: sqlite3.Connection) -> None:
    """Have the next update try again the files that could not be read in full."""
    db.execute("UPDATE files SET is_read = 0 WHERE problem IS NOT NULL")


def stored_page(db: sqlite3.Connection, files: FolderFiles, url: str) -> Page | None:
    """The page of a file that is slow to read, if this version of it has been read."""
    row = db.execute(
        "SELECT page FROM pages JOIN files ON file = id, state "
        "WHERE url = ? AND stamp = ? AND is_read AND reader = ?",
        [url, stamp_of(files.locate(url).stat()), reader_version(files.ocr_languages)],
    ).fetchone()
    return Page.model_validate_json(row[0]) if row else None


def _note_changes(db: sqlite3.Connection, stamps: dict[str, str], reader: str) -> None:
    known = dict(db.execute("SELECT url, stamp FROM files"))
    changed = [
        (url, name := folded(path_of(url).rpartition("/")[2]), stem_of(name), stamp)
        for url, stamp in stamps.items()
        if known.get(url) != stamp
    ]
    with db:
        if db.execute("SELECT reader FROM state").fetchone()[0] != reader:
            db.execute("UPDATE files SET is_read = 0")
            db.execute("UPDATE state SET reader = ?", [reader])
        for url in known.keys() - stamps.keys():
            _release_twins(db, url)
            db.execute("DELETE FROM files WHERE url = ?", [url])
        db.executemany(
            "INSERT INTO files (url, name, stem, stamp) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (url) DO UPDATE SET stamp = excluded.stamp, is_read = 0",
            changed,
        )


def _waiting(db: sqlite3.Connection) -> list[sqlite3.Row]:
    """Pictures come last, as they are slow and seldom hold text. Copies are usually kept further down."""

    def place(file: sqlite3.Row) -> tuple[bool, int, int, str]:
        return _is_picture(file), file["url"].count("/"), len(file["name"]), file["url"]

    return sorted(db.execute("SELECT id, url, name, stem FROM files WHERE NOT is_read"), key=place)


def _is_picture(file: sqlite3.Row) -> bool:
    return mimetypes.types_map.get(f".{file['name'].rpartition('.')[2]}", "").startswith("image/")


def _read(
    db: sqlite3.Connection, files: FolderFiles, waiting: list[sqlite3.Row], stop: threading.Event
) -> None:
    batch, started = [], time.monotonic()
    for file in waiting:
        entry = read_entry(files, file["url"], stop)
        if stop.is_set():  # The reading may have been cut short.
            return
        batch.append((file, entry))
        if file is waiting[-1] or time.monotonic() - started > _BATCH_SECONDS:
            with db:
                for pair in batch:
                    _write(db, *pair)
            batch, started = [], time.monotonic()


def _write(db: sqlite3.Connection, file: sqlite3.Row, entry: IndexedFile) -> None:
    page = entry.page
    _release_twins(db, page.url)
    db.execute("DELETE FROM sections WHERE file = ?", [file["id"]])
    db.execute("DELETE FROM pages WHERE file = ?", [file["id"]])
    digest = text_digest(page.text) if entry.sections else None
    twin_of = _original_of(db, file, entry, digest) if digest else None
    # A scan that could not be read comes back empty too. A picture in which OCR finds nothing is just that.
    is_scan = page.unread and not (_is_picture(file) and find_tesseract())
    reason = "unreadable" if page.failure_reason == "empty" and is_scan else page.failure_reason
    problem = page.failure_detail or " ".join(page.unread) or None
    db.execute(
        "UPDATE files SET is_read = 1, title = ?, published_date = ?, last_updated = ?, digest = ?, "
        "twin_of = ?, is_index = ?, reason = ?, problem = ? WHERE id = ?",
        [
            page.title,
            *(day and day.isoformat() for day in (page.published_date, page.last_updated)),
            *(digest, twin_of, entry.is_index, reason, problem, file["id"]),
        ],
    )
    if entry.sections and not page.content_type.startswith("text/"):
        db.execute("INSERT INTO pages VALUES (?, ?)", [file["id"], page.model_dump_json()])
    for section in entry.sections:
        has_no_vector = twin_of or entry.is_index or section.is_figures
        vector = None if has_no_vector else text_digest(f"{section.heading}\n{section.text}")
        row = db.execute(
            "INSERT INTO sections (file, first, last, digest, heading, text) VALUES (?, ?, ?, ?, ?, ?)",
            [file["id"], section.first, section.last, vector, section.heading, section.text],
        )
        db.execute(
            "INSERT INTO words (rowid, heading, text) VALUES (?, ?, ?)",
            [row.lastrowid, section.heading_terms, section.text_terms],
        )


def _release_twins(db: sqlite3.Connection, url: str) -> None:
    db.execute(
        "UPDATE files SET twin_of = NULL, is_read = 0 WHERE twin_of = (SELECT id FROM files WHERE url = ?)",
        [url],
    )


def _original_of(db: sqlite3.Connection, file: sqlite3.Row, entry: IndexedFile, digest: bytes) -> int | None:
    """The file that this one repeats: word for word, or under the same name in another format.

    Two files of one format that are merely alike are versions, and what differs may be what is asked for.
    """
    originals = "SELECT id FROM files WHERE is_read AND twin_of IS NULL AND id != ?"
    if same := db.execute(f"{originals} AND digest = ?", [file["id"], digest]).fetchone():
        return int(same[0])
    namesakes = db.execute(
        f"{originals} AND stem = ? AND instr(name || '/', ?) = 0 LIMIT {_MOST_OF_ONE_NAME}",
        [file["id"], file["stem"], f"{PurePosixPath(file['name']).suffix}/"],
    ).fetchall()
    own = {term for section in entry.sections for term in section.text_terms.split()} if namesakes else set()
    for (other,) in namesakes:
        theirs = vocabulary(db, other)
        if len(own & theirs) > _TWIN_OVERLAP * len(own | theirs):
            return int(other)
    return None
