"""Runs read-only SQL over tables. It is a program of its own, as SQLite's memory limit is one for a process.

It reads a job as JSON and writes JSON. It imports only the standard library, to start quickly.
"""

import json
import re
import sqlite3
import sys
import time
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any

MAX_QUERY_SECONDS = 5
MAX_MEMORY_BYTES = 768 * 2**20
MAX_RESULT_ROWS = 50

_MAX_QUERIES = 3
_VALUES_AT_ONCE = 900
_LONG_TABLE_ROWS = 50_000
_MAX_VALUE_BYTES = 2**20
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_PLAIN_NUMBERS = re.compile(r"(?:-?\d++(?:\.\d++)?+\n)*+", re.ASCII)
# A number as a sheet shows it: with a currency or a unit, and perhaps in an accountant's brackets.
_SHOWN_NUMBER = re.compile(
    r"(?P<before>[(+−-]?(?:[A-Z]{0,2}[$€£¥₹₩]|[A-Z]{3} )? ?[(+−-]?)"
    r"(?P<digits>[\d.,'’ ]*\d)(?P<power>[eE][+-]?\d+)?"
    r" ?(?:[%$€£¥₹₩]|[A-Z]{3})?(?P<after>[)-]?)"
)
_DIGITS = {
    ".": re.compile(r"(?:\d{1,3}(?:(?:,\d\d)*[,'’ ]\d{3})+|0|[1-9]\d*)?(?:\.\d+)?"),
    ",": re.compile(r"(?:\d{1,3}(?:[.'’ ]\d{3})+|0|[1-9]\d*)?(?:,\d+)?"),
}
# Whole rows, few enough for the processor's cache.
_BATCH = re.compile(r"[^\n](?s:.{0,100000}).*")
# Digits of other scripts, and full-width signs. Powers stay as they are.
_OTHER_SCRIPT = re.compile(r"[^\D0-9]|[！-～￠-￦]")
_TOTAL = re.compile(r"\| \W*(?:grand )?(?:total|sum|summe|gesamt|итого|合[计計])\W*\|", re.IGNORECASE)
_STAR = re.compile(r"(?<!\()\*")
_QUOTED = re.compile(r"""'[^']*'|"(\w+)\"""")
_ESCAPED_BAR = "\0"


@lru_cache(2**16)
def number_in(cell: str, decimal_mark: str) -> float | None:
    shown = _SHOWN_NUMBER.fullmatch(_OTHER_SCRIPT.sub(_as_ascii, cell))
    if not (shown and _DIGITS[decimal_mark].fullmatch(shown["digits"])):
        return None
    whole, _, fraction = shown["digits"].partition(decimal_mark)
    value = float(f"0{''.join(filter(str.isdecimal, whole))}.{fraction}{shown['power'] or ''}")
    return -value if set(shown["before"] + shown["after"]) & set("(−-") else value


def _as_ascii(found: re.Match[str]) -> str:
    return str(int(found[0])) if found[0].isdecimal() else unicodedata.normalize("NFKC", found[0])


def cells_of(row: str, width: int) -> list[str]:
    cells = row.replace("\\|", _ESCAPED_BAR).strip().removeprefix("|").split("|")[:width]
    return [cell.strip().replace(_ESCAPED_BAR, "|") for cell in cells] + [""] * (width - len(cells))


def _columns_of(rows: str, width: int) -> list[list[str]]:
    """One split serves rows that are all whole, and is several times as quick as one for each row."""
    count, cells = rows.count("\n") + 1, rows[2:-2].replace(" |\n| ", " | \n | ").split(" | ")
    is_regular = len(cells) == count * (width + 1) - 1 and set(cells[width :: width + 1]) <= {"\n"}
    if is_regular and rows.count("|") == count * (width + 1):
        cells = list(map(str.strip, cells)) if "  " in rows else cells
        return [cells[place :: width + 1] for place in range(width)]
    return [list(column) for column in zip(*(cells_of(row, width) for row in rows.split("\n")), strict=True)]


def _load(database: sqlite3.Connection, table: dict[str, Any], sql: str) -> Iterator[str]:
    """Yields a remark for whatever was left out."""
    database.execute(table["definition"])
    rows, count, marks = table["rows"], table["count"], dict(table["columns"])
    # Of a long table, only the columns in the query are needed, unless its last row may be a total.
    last_row = rows[rows.rfind("\n") + 1 :]
    needs_all = count < _LONG_TABLE_ROWS or _STAR.search(sql) or not all(cells_of(last_row, len(marks)))
    needed = [name for name in marks if needs_all or name in sql.lower()] or list(marks)[:1]
    others: dict[str, list[str]] = {name: [] for name in needed}
    for batch in _BATCH.finditer(rows):
        columns = dict(zip(marks, _columns_of(batch[0], len(marks)), strict=True))
        values = [_values(columns[name], marks[name], others[name]) for name in needed]
        _insert(database, table["name"], needed, values)
    for name, cells in others.items():
        if cells:
            found = f"{len(cells):,}, like {cells[0][:30]!r}"
            yield f"Cells of {name} that are no numbers count as empty: {found}."
    # A few numbers may add up to the next by chance, so then the row must say that it is their total.
    fewest = 1 if _TOTAL.search(last_row) else 3
    if any(_ends_in_total(database, table["name"], name, count, fewest) for name in needed if marks[name]):
        database.execute(f'DELETE FROM "{table["name"]}" WHERE rowid = ?', [count])
        yield f"The last row of {table['name']} is the sum of the others, and was left out."


def _values(cells: list[str], decimal_mark: str, others: list[str]) -> Sequence[Any]:
    """A column's cells for SQLite. Those that should be numbers and are not are added to `others`."""
    if not decimal_mark:
        return [cell or None for cell in cells] if "" in cells else cells
    if decimal_mark == "." and _PLAIN_NUMBERS.fullmatch("\n".join(cells) + "\n"):
        return cells  # SQLite converts these by itself.
    numbers = [number_in(cell, decimal_mark) for cell in cells]
    others += [cell for cell, number in zip(cells, numbers, strict=True) if cell and number is None]
    return numbers


def _insert(database: sqlite3.Connection, table: str, names: list[str], columns: list[Sequence[Any]]) -> None:
    """One statement for many rows is much quicker than one for each."""
    cells = chain.from_iterable(zip(*columns, strict=True))
    listed, row = '", "'.join(names), f"({','.join('?' * len(names))})"
    while some := list(islice(cells, len(names) * max(_VALUES_AT_ONCE // len(names), 1))):
        rows = ",".join([row] * (len(some) // len(names)))
        database.execute(f'INSERT INTO "{table}" ("{listed}") VALUES {rows}', some)


def _ends_in_total(database: sqlite3.Connection, table: str, column: str, count: int, fewest: int) -> bool:
    sums = f'SELECT SUM("{column}"), SUM("{column}" > 0) FROM "{table}"'
    [last] = database.execute(f'SELECT "{column}" FROM "{table}" WHERE rowid = ?', [count]).fetchone()
    total, addends = database.execute(sums).fetchone()
    return bool(last and addends > fewest and abs(total - 2 * last) < 0.005)


def _statements(text: str) -> Iterator[str]:
    statement = ""
    for piece in text.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            yield from filter(None, [statement.strip("; \n")])
            statement = ""
    yield from filter(None, [statement.strip("; \n")])


def _query(database: sqlite3.Connection, sql: str, names: set[str]) -> dict[str, Any]:
    tables: dict[str | None, None] = {}

    def authorize(action: int, table: str | None, *_: Any) -> int:
        if action == sqlite3.SQLITE_READ and table in names:
            tables[table] = None
        return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY

    deadline = time.process_time() + MAX_QUERY_SECONDS
    database.set_authorizer(authorize)
    database.set_progress_handler(lambda: time.process_time() > deadline, 10_000)
    # SQLite would take a misspelt "column" for a string, and sum it to 0. It never does so with [column].
    cursor = database.execute(_QUOTED.sub(lambda found: f"[{found[1]}]" if found[1] else found[0], sql))
    rows = cursor.fetchmany(MAX_RESULT_ROWS)
    count = len(rows) + sum(1 for _ in cursor)
    if not tables:
        # Its result would be the model's own words, passed off as evidence.
        raise sqlite3.OperationalError("the query reads no table")
    header = [column[0] for column in cursor.description]
    return {"sql": sql, "tables": list(tables), "header": header, "rows": rows, "count": count}


def _run(job: dict[str, Any]) -> dict[str, Any]:
    database = sqlite3.connect(":memory:")
    database.executescript(f"PRAGMA hard_heap_limit = {MAX_MEMORY_BYTES}; PRAGMA temp_store = MEMORY")
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
    statements = list(_statements(job["sql"]))[:_MAX_QUERIES]
    remarks = {table["name"]: list(_load(database, table, job["sql"])) for table in job["tables"]}
    return {"results": [_query(database, sql, set(remarks)) for sql in statements], "remarks": remarks}


if __name__ == "__main__":
    try:
        reply = _run(json.loads(sys.stdin.buffer.read()))
    except sqlite3.Error as error:
        reply = {
            "error": f"it took over {MAX_QUERY_SECONDS} s" if str(error) == "interrupted" else str(error)
        }
    except MemoryError:
        reply = {"error": "it needs too much memory"}
    print(json.dumps(reply, default=str))
