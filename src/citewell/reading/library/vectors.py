"""The sections' vectors: made a few at a time, and searched in memory."""

import asyncio
import sqlite3
import threading
from contextlib import suppress

import numpy as np
from filelock import Timeout
from numpy.typing import NDArray

from citewell.models.embedder import Embedder
from citewell.reading.library.database import SECTIONS_UNDER, Database, url_range

Vector = NDArray[np.float32]

_BATCH = 64
# Rows that are multiplied at once. As floats, they fit the processor's cache.
_BLOCK = 1024
# No coordinate of a unit vector of some hundred dimensions comes near 0.5.
_SCALE = 254
_UNEMBEDDED = (
    "SELECT id, digest, heading, text FROM sections WHERE id > (SELECT embedded FROM state) "
    "AND +digest NOT NULL AND digest NOT IN (SELECT digest FROM vectors) ORDER BY id"
)


async def make_vectors(database: Database, embedder: Embedder, at_once: int) -> None:
    """Embed the sections that have no vector, `at_once` side by side. One process does so at a time."""
    lock, slots = database.lock("vectors"), asyncio.Semaphore(at_once)

    async def embed(section: sqlite3.Row) -> tuple[bytes, bytes]:
        async with slots:
            vector = await embedder.embed(f"{section['heading']}\n{section['text']}")
        return section["digest"], np.rint(vector * _SCALE).clip(-127, 127).astype(np.int8).tobytes()

    while True:
        with suppress(Timeout), lock.acquire(blocking=False):
            while sections := await asyncio.to_thread(_next_batch, database, embedder.name):
                made = await asyncio.gather(*map(embed, sections))
                await asyncio.to_thread(_save, database, made)
            return
        await asyncio.sleep(0.2)


def missing_vectors(db: sqlite3.Connection, embedder: str) -> int:
    """How many sections cannot yet be found by meaning."""
    state = db.execute("SELECT * FROM state").fetchone()
    after = state["embedded"] if state["embedder"] == embedder else 0
    return int(db.execute("SELECT count(digest) FROM sections WHERE id > ?", [after]).fetchone()[0])


def is_nearly_done(db: sqlite3.Connection, embedder: str, most: int) -> bool:
    """Whether at most so many vectors are left to make. A file that is read again keeps most of its own."""
    if db.execute("SELECT embedder FROM state").fetchone()[0] != embedder:
        return missing_vectors(db, embedder) <= most
    return not db.execute(f"{_UNEMBEDDED} LIMIT 1 OFFSET ?", [most]).fetchone()


def _next_batch(database: Database, embedder: str) -> list[sqlite3.Row]:
    with database.open() as db:
        db.execute("BEGIN IMMEDIATE")
        if db.execute("SELECT embedder FROM state").fetchone()[0] != embedder:
            db.execute("DELETE FROM vectors")
            db.execute("UPDATE state SET embedder = ?, embedded = 0, generation = random()", [embedder])
        sections = db.execute(f"{_UNEMBEDDED} LIMIT {_BATCH}").fetchall()
        last = db.execute("SELECT coalesce(max(id), 0) FROM sections").fetchone()[0]
        db.execute("UPDATE state SET embedded = ?", [sections[0]["id"] - 1 if sections else last])
        if not sections and db.execute("SELECT swept != removed FROM state").fetchone()[0]:
            db.execute(
                "DELETE FROM vectors WHERE NOT EXISTS (SELECT 1 FROM sections WHERE digest = vectors.digest)"
            )
            db.execute("UPDATE state SET swept = removed")
        return sections


def _save(database: Database, made: list[tuple[bytes, bytes]]) -> None:
    with database.open() as db:
        db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", made)


class Vectors:
    """A copy of the stored vectors, a byte to a coordinate, brought up to date for each search."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._generation = self._embedded = self._removed = 0
        self._ids = np.empty(0, np.int64)
        self._rows = np.empty((0, 0), np.int8)

    def nearest(
        self, db: sqlite3.Connection, embedder: str, query: Vector, within: str, count: int
    ) -> dict[int, float]:
        """The cosines of the nearest sections, best first."""
        state = db.execute("SELECT * FROM state").fetchone()
        if state["embedder"] != embedder:
            return {}
        with self._lock:
            self._catch_up(db, state, len(query))
            ids, rows = self._ids, self._rows
        if within:
            inside = np.isin(ids, _section_ids(db, within))
            ids, rows = ids[inside], rows[inside]
        cosines = np.empty(len(ids), np.float32)
        for start in range(0, len(ids), _BLOCK):
            cosines[start : start + _BLOCK] = rows[start : start + _BLOCK].astype(np.float32) @ query
        best = np.argpartition(-cosines, count)[:count] if len(ids) > count else np.arange(len(ids))
        return {int(ids[row]): float(cosines[row]) / _SCALE for row in best[np.argsort(-cosines[best])]}

    def _catch_up(self, db: sqlite3.Connection, state: sqlite3.Row, width: int) -> None:
        if state["generation"] != self._generation:
            self._ids, self._rows = np.empty(0, np.int64), np.empty((0, width), np.int8)
            self._generation, self._embedded, self._removed = state["generation"], 0, state["removed"]
        if state["removed"] > self._removed:
            kept = np.isin(self._ids, _section_ids(db, ""))
            self._ids, self._rows, self._removed = self._ids[kept], self._rows[kept], state["removed"]
        if state["embedded"] > self._embedded:
            ids, data = [], bytearray()
            for section, vector in db.execute(
                "SELECT id, vector FROM sections JOIN vectors USING (digest) WHERE id > ? AND id <= ?",
                [self._embedded, state["embedded"]],
            ):
                ids.append(section)
                data += vector
            self._ids = np.concatenate([self._ids, np.array(ids, np.int64)])
            self._rows = np.concatenate([self._rows, np.frombuffer(data, np.int8).reshape(-1, width)])
            self._embedded = state["embedded"]


def _section_ids(db: sqlite3.Connection, within: str) -> NDArray[np.int64]:
    rows = db.execute(SECTIONS_UNDER, url_range(within))
    return np.fromiter((row[0] for row in rows), np.int64)
