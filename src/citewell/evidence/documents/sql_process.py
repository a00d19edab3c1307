"""Runs read-only SQL over tables. It is a program of its own, as SQLite's memory limit is one for a process.

It reads a job as a line of JSON, then the tables' rows, and writes JSON. It imports only the standard
library, to start quickly.
"""

import json
import math
import re
import sqlite3
import sys
import time
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, islice, pairwise
from typing import Any

MAX_QUERY_SECONDS = 5
MAX_MEMORY_BYTES = 768 * 2**20
MAX_RESULT_ROWS = 50
CURRENCY_SIGNS = "$€£¥₹₩"

_MAX_QUERIES = 3
_VALUES_AT_ONCE = 900
_LONG_TABLE_ROWS = 50_000
_MOST_TOTALS = 500
_MAX_VALUE_BYTES = 2**20
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_PLAIN_NUMBERS = re.compile(r"(?:-?\d++(?:\.\d++)?+\n)*+", re.ASCII)
# A number as a sheet shows it: with a currency or a unit, and perhaps in an accountant's brackets.
_SHOWN_NUMBER = re.compile(
    rf"(?P<before>[(+−-]?(?:[A-Z]{{0,2}}[{CURRENCY_SIGNS}]|[A-Z]{{3}} )? ?[(+−-]?)"
    r"(?P<digits>[\d.,'’ ]*\d)(?P<power>[eE][+-]?\d+)?"
    rf" ?(?:[%{CURRENCY_SIGNS}]|[A-Z]{{3}})?(?P<after>[)-]?)"
)
# Over 15 digits in a row are a code, which a float would round.
_DIGITS = {
    ".": re.compile(r"(?:\d{1,3}(?:(?:,\d\d)*[,'’ ]\d{3})+|0|[1-9]\d{0,14})?(?:\.\d+)?"),
    ",": re.compile(r"(?:\d{1,3}(?:[.'’ ]\d{3})+|0|[1-9]\d{0,14})?(?:,\d+)?"),
}
# Whole rows, few enough for the processor's cache.
_BATCH = re.compile(r"[^\n](?s:.{0,100000}).*")
# Digits of other scripts, and full-width signs. Powers stay as they are.
_OTHER_SCRIPT = re.compile(r"[^\D0-9]|[！-～￠-￦]")
_TOTAL_WORDS = ("total", "sum", "gesamt", "итог", "合计", "合計", "小计", "小計")
_TOTAL = r"(?:grand |sub-?)?totals?|(?:zwischen)?sum(?:me)?|gesamt(?:summe)?|итого?|[合小][计計]"
_BARE_TOTAL = re.compile(rf"\| \W*(?:{_TOTAL})\W*\|", re.IGNORECASE)
_NAMES_A_TOTAL = re.compile(rf"\b(?:{_TOTAL})\b", re.IGNORECASE)
_STAR = re.compile(r"(?<!\()\*")
_QUOTED = re.compile(r"""'[^']*'|"(\w+)\"""")
_ESCAPED_BAR = "\0"


@lru_cache(2**16)
def number_in(cell: str, decimal_mark: str) -> float | None:
    """The value that a cell shows, or None for a text, a code or a date.

    >>> number_in("(1.250,50 €)", ",")
    -1250.5
    """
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
    rows, columns = sys.stdin.buffer.read(table["bytes"]).decode(), table["columns"]
    last_row = rows[rows.rfind("\n") + 1 :]
    # Of a long table, only the columns in the query are needed, unless its last row may be a total.
    is_long = table["count"] >= _LONG_TABLE_ROWS and all(cells_of(last_row, len(columns)))
    needed = [name for name in columns if not is_long or _STAR.search(sql) or name in sql.lower()]
    needed = needed or list(columns)[:1]
    others: dict[str, list[str]] = {name: [] for name in needed}
    labelled: dict[int, str] = {}
    count = 0
    for batch in map(re.Match.group, _BATCH.finditer(rows)):
        cells = dict(zip(columns, _columns_of(batch, len(columns)), strict=True))
        values = [_values(cells[name], others[name], **columns[name]) for name in needed]
        _insert(database, table["name"], needed, values)
        if len(labelled) <= _MOST_TOTALS and any(map(batch.lower().__contains__, _TOTAL_WORDS)):
            numbered = enumerate(batch.split("\n"), count + 1)
            labelled |= {number: row for number, row in numbered if _NAMES_A_TOTAL.search(row)}
        count += len(values[0])
    for name, odd in others.items():
        if odd:
            yield f"Cells of {name} that are no numbers count as empty: {len(odd):,}, like {odd[0][:30]!r}."
    # A query that names a total asks for that row, or leaves it out by itself.
    if not any(map(_NAMES_A_TOTAL.search, sql.split("'")[1::2])):
        numeric = [name for name in needed if columns[name]["decimal_mark"]]
        candidates = (labelled if len(labelled) <= _MOST_TOTALS else {}) | {count: last_row}
        totals = _total_rows(database, table["name"], numeric, candidates)
        database.executemany(f'DELETE FROM "{table["name"]}" WHERE rowid = ?', zip(totals))
        yield from _remark([candidates[number] for number in totals], "are sums of others were left out")
        kept = [row for number, row in labelled.items() if number not in totals and _BARE_TOTAL.search(row)]
        yield from _remark(kept, "are called a total were counted like any other")


def _remark(rows: list[str], outcome: str) -> Iterator[str]:
    if rows:
        example = " ".join(rows[-1].replace("|", " ").split())[:80]
        yield f"Rows that {outcome}: {len(rows):,}, like {example!r}."


def _values(cells: list[str], others: list[str], decimal_mark: str, unit: str) -> Sequence[Any]:
    """A column's cells for SQLite. Those that should be numbers and are not are added to `others`."""
    if not decimal_mark:
        return [cell or None for cell in cells] if "" in cells else cells
    if decimal_mark == "." and _PLAIN_NUMBERS.fullmatch("\n".join(cells) + "\n"):
        return cells  # SQLite converts these by itself.
    numbers = [number_in(cell.removesuffix(unit), decimal_mark) for cell in cells]
    others += [cell for cell, number in zip(cells, numbers, strict=True) if cell and number is None]
    return numbers


def _insert(database: sqlite3.Connection, table: str, names: list[str], columns: list[Sequence[Any]]) -> None:
    """One statement for many rows is much quicker than one for each."""
    cells = chain.from_iterable(zip(*columns, strict=True))
    listed, row = '", "'.join(names), f"({','.join('?' * len(names))})"
    while some := list(islice(cells, len(names) * max(_VALUES_AT_ONCE // len(names), 1))):
        rows = ",".join([row] * (len(some) // len(names)))
        database.execute(f'INSERT INTO "{table}" ("{listed}") VALUES {rows}', some)


def _total_rows(
    database: sqlite3.Connection, table: str, columns: list[str], rows: dict[int, str]
) -> list[int]:
    """The numbers of those `rows` that are the sum of others. Each is labelled a total, or is the last."""
    bounds = [0, *(number for number, row in rows.items() if _NAMES_A_TOTAL.search(row)), max(rows) + 1]
    votes: dict[int, list[bool]] = {number: [] for number in rows}
    for column in columns:
        query = (
            f'SELECT TOTAL("{column}"), TOTAL("{column}" != 0) FROM "{table}" WHERE rowid > ? AND rowid < ?'
        )
        sums, addends = zip(
            *(database.execute(query, pair).fetchone() for pair in pairwise(bounds)), strict=True
        )
        running = [0, *accumulate(sums)]
        for number in rows:
            value = database.execute(query, (number - 1, number + 1)).fetchone()[0]
            if value and number in bounds:
                # It may sum the groups above it, those below it, or all. What a sheet shows is rounded.
                place = bounds.index(number)
                above = [running[place] - start for start in running[:place]]
                below = [end - running[place] for end in running[place + 1 :]]
                fits = (math.isclose(value, one, rel_tol=0.011) for one in [*above, *below, running[-1]])
                votes[number].append(any(fits))
            elif value:  # With no label, a few numbers may add up to the next by chance.
                votes[number].append(sum(addends) > 3 and abs(running[-1] - 2 * value) < 0.005)
    return [
        number
        for number, own in votes.items()
        if 2 * sum(own) > len(own) or (any(own) and _is_only_figures(rows[number]))
    ]


def _is_only_figures(row: str) -> bool:
    """Such a row may hold averages beside its sums. A record that says more must add up in most columns."""
    texts = [cell for cell in row.split("|") if re.search(r"[^\W\d]|\d[-/]\d", cell)]
    return len(texts) <= 1 and bool("|  |" in row or _BARE_TOTAL.search(row))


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
        reply = _run(json.loads(sys.stdin.buffer.readline()))
    except sqlite3.Error as error:
        reply = {
            "error": f"it took over {MAX_QUERY_SECONDS} s" if str(error) == "interrupted" else str(error)
        }
    except MemoryError:
        reply = {"error": "it needs too much memory"}
    print(json.dumps(reply, default=str))
