"""The index on disk: one SQLite file for each folder, which all processes share."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from citewell.reading.folder import url_of
from citewell.urls import FOLDER_PREFIX

_SCHEMA = """
CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL UNIQUE,
    -- The name in lower case, and its part before the first dot.
    name TEXT NOT NULL,
    stem TEXT NOT NULL,
    stamp TEXT NOT NULL,
    -- 0 until this version of the file has been read. Meanwhile the last one is searched.
    is_read INTEGER NOT NULL DEFAULT 0,
    title TEXT, published_date TEXT, last_updated TEXT,
    -- Of its text.
    digest BLOB,
    twin_of INTEGER,
    is_index INTEGER NOT NULL DEFAULT 0,
    -- Why all or part of it gave no text.
    reason TEXT, problem TEXT
);
CREATE INDEX files_by_stem ON files (stem);
CREATE INDEX files_by_digest ON files (digest);
CREATE INDEX twins ON files (twin_of) WHERE twin_of IS NOT NULL;
CREATE INDEX waiting ON files (id) WHERE NOT is_read;
CREATE INDEX problems ON files (url) WHERE problem IS NOT NULL;

-- Pages that are slow to read again, as JSON.
CREATE TABLE pages (file INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, page TEXT NOT NULL);

CREATE TABLE sections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    -- The positions of its passages.
    first INTEGER NOT NULL, last INTEGER NOT NULL,
    -- Names its vector, which so outlasts a move of the file or an edit elsewhere in it. NULL for none.
    digest BLOB,
    heading TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX sections_by_file ON sections (file);
CREATE INDEX sections_by_digest ON sections (digest);

-- Each section's terms, already folded and stemmed.
CREATE VIRTUAL TABLE words USING fts5 (heading, text, tokenize = "ascii tokenchars '+#'");
CREATE TABLE vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL);

CREATE TABLE state (
    -- Differs from one build to the next, and whenever vectors are thrown away.
    generation INTEGER NOT NULL,
    reader TEXT, embedder TEXT,
    -- Sections up to this id have their vectors.
    embedded INTEGER NOT NULL DEFAULT 0,
    -- How many sections were ever removed, and how many had been when unused vectors were last deleted.
    removed INTEGER NOT NULL DEFAULT 0, swept INTEGER NOT NULL DEFAULT 0
);
INSERT INTO state (generation) VALUES (random());

CREATE TRIGGER section_removed AFTER DELETE ON sections BEGIN
    DELETE FROM words WHERE rowid = old.id;
    UPDATE state SET removed = removed + 1;
END;
"""
_BUSY_SECONDS = 60
# The ids of the sections within a `url_range`.
SECTIONS_UNDER = "SELECT sections.id FROM files JOIN sections ON file = files.id WHERE url BETWEEN ? AND ?"


class Database:
    def __init__(self, home: Path, folder: Path) -> None:
        # Another schema gets another file, so that none is ever migrated.
        name = hashlib.sha256(os.fsencode(folder) + _SCHEMA.encode()).hexdigest()[:16]
        self.path = home / "indexes" / f"{name}.sqlite"

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        """A connection, whose changes are committed at the end."""
        if not self.exists():
            self._create()
        with closing(sqlite3.connect(self.path, timeout=_BUSY_SECONDS)) as db, db:
            db.row_factory = sqlite3.Row
            db.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")
            yield db

    def exists(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    def lock(self, job: str) -> FileLock:
        """Held by the one process that does a job."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.path.with_suffix(f".{job}.lock"), thread_local=False)

    def discard(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def _create(self) -> None:
        with self.lock("create"):
            if not self.exists():
                self.discard()
                draft = self.path.with_suffix(".draft")
                draft.unlink(missing_ok=True)
                with closing(sqlite3.connect(draft)) as db:
                    db.executescript(f"BEGIN; {_SCHEMA} COMMIT; PRAGMA journal_mode = WAL")
                draft.rename(self.path)


def is_damaged(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def url_range(within: str) -> tuple[str, str]:
    """The bounds, for BETWEEN, of the URLs under a subfolder's path, or of one file's URL."""
    if within.startswith(FOLDER_PREFIX):
        return within, within
    prefix = url_of(f"{within}/" if within else "")
    return prefix, f"{prefix}\x7f"


def vocabulary(db: sqlite3.Connection, file: int) -> set[str]:
    rows = db.execute(
        "SELECT words.text FROM sections JOIN words ON words.rowid = sections.id WHERE file = ?", [file]
    )
    return {term for (text,) in rows for term in text.split()}


def text_digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=12).digest()
