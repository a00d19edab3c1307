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
from functools import lru_cache, partial
from itertools import accumulate, chain, compress, islice, pairwise
from typing import Any, NamedTuple

MAX_QUERY_SECONDS = 5
MAX_MEMORY_BYTES = 768 * 2**20
MAX_RESULT_ROWS = 50

_CURRENCY_SIGNS = "$€£¥₹₩"
_MAX_QUERIES = 3
_VALUES_AT_ONCE = 900
_LONG_TABLE_ROWS = 50_000
_MOST_TOTALS = 500
_MAX_VALUE_BYTES = 2**20
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_PLAIN_NUMBERS = re.compile(r"(?:-?\d++(?:\.\d++)?+\n)*+", re.ASCII)
# A number as a sheet shows it: with a currency or a unit, and perhaps in an accountant's brackets.
_SHOWN_NUMBER = re.compile(
    rf"(?P<before>[(+−-]?(?:[A-Z]{{0,2}}[{_CURRENCY_SIGNS}]|[A-Z]{{3}} )? ?[(+−-]?)"
    r"(?P<digits>[\d.,'’ ]*\d)(?P<power>[eE][+-]?\d+)?"
    rf" ?(?:[%{_CURRENCY_SIGNS}]|[A-Z]{{3}})?(?P<after>[)-]?)"
)
_CURRENCY = re.compile(rf"[A-Z]{{0,2}}[{_CURRENCY_SIGNS}]|[A-Z]{{3}}")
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
# The texts that a query looks for, as opposed to those that it rules out or only prints.
_SOUGHT = re.compile(r"(?:(?<!!)=|(?<!not )\b(?:like|in\s*\())\s*((?:'[^']*'[\s,]*)+)", re.IGNORECASE)
_STAR = re.compile(r"(?<!\()\*")
_QUOTED = re.compile(r"""'[^']*'|"(\w+)\"""")
_ESCAPED_BAR = "\0"


class _Loaded(NamedTuple):
    """What was noticed in a table. `totals` are the rows that sum others, by their numbers."""

    remarks: list[str]
    totals: dict[int, str]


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


def _load(database: sqlite3.Connection, table: dict[str, Any], sql: str) -> _Loaded:
    database.execute(table["definition"])
    rows, columns = sys.stdin.buffer.read(table["bytes"]).decode(), table["columns"]
    last_row = rows[rows.rfind("\n") + 1 :]
    # Of a long table, only the columns in the query are needed, unless its last row may be a total.
    is_long = table["count"] >= _LONG_TABLE_ROWS and all(cells_of(last_row, len(columns)))
    needed = [name for name in columns if not is_long or _STAR.search(sql) or name in sql.lower()]
    needed = needed or list(columns)[:1]
    others: dict[str, list[str]] = {name: [] for name in needed}
    currencies: dict[str, set[str]] = {name: set() for name in needed}
    labelled: dict[int, str] = {}
    count = 0
    for batch in map(re.Match.group, _BATCH.finditer(rows)):
        cells = dict(zip(columns, _columns_of(batch, len(columns)), strict=True))
        values = [_values(cells[name], others[name], currencies[name], **columns[name]) for name in needed]
        _insert(database, table["name"], needed, values)
        if len(labelled) <= _MOST_TOTALS and any(map(batch.lower().__contains__, _TOTAL_WORDS)):
            numbered = enumerate(batch.split("\n"), count + 1)
            labelled |= {number: row for number, row in numbered if _NAMES_A_TOTAL.search(row)}
        count += len(values[0])
    numeric = [name for name in needed if columns[name]["decimal_mark"]]
    candidates = (labelled if len(labelled) <= _MOST_TOTALS else {}) | {count: last_row}
    totals = {
        number: candidates[number] for number in _total_rows(database, table["name"], numeric, candidates)
    }
    kept = [row for number, row in labelled.items() if number not in totals]
    remarks = list(_remark(kept, "name a total, but were not shown to be one, were kept"))
    for name in needed:
        if odd := others[name]:
            remarks += [
                f"Cells of {name} that are no numbers count as empty: {len(odd):,}, like {odd[0][:30]!r}."
            ]
        if len(mixed := sorted(currencies[name])) > 1 and name in sql.lower():
            remarks += [f"{name} mixes {' and '.join(mixed[:5])}, which were not converted."]
    return _Loaded(remarks, totals)


def _remove_totals(
    database: sqlite3.Connection, table: str, totals: dict[int, str], sql: str
) -> Iterator[str]:
    """Deletes those that the statement does not look up by their label, and yields remarks."""
    labels = [label for listed in _SOUGHT.findall(sql) for label in listed.split("'")[1::2]]
    patterns = [f"%| {label} |%" for label in labels if _NAMES_A_TOTAL.search(label)]
    sought = {
        number: row
        for number, row in totals.items()
        if any(database.execute("SELECT ? LIKE ?", (row, pattern)).fetchone()[0] for pattern in patterns)
    }
    removed = {number: row for number, row in totals.items() if number not in sought}
    database.executemany(f'DELETE FROM "{table}" WHERE rowid = ?', zip(removed))
    yield from _remark([*removed.values()], "are sums of others were left out")
    yield from _remark([*sought.values()], "are sums of others were kept, as the query names them")


def _remark(rows: list[str], outcome: str) -> Iterator[str]:
    if rows:
        example = " ".join(rows[-1].replace("|", " ").split())[:80]
        yield f"Rows that {outcome}: {len(rows):,}, like {example!r}."


def _values(
    cells: list[str], others: list[str], currencies: set[str], decimal_mark: str, unit: str
) -> Sequence[Any]:
    """A column's cells for SQLite. Adds its numbers' `currencies`, and to `others` what is no number."""
    if not decimal_mark:
        return [cell or None for cell in cells] if "" in cells else cells
    if decimal_mark == "." and _PLAIN_NUMBERS.fullmatch("\n".join(cells) + "\n"):
        return cells  # SQLite converts these by itself.
    numbers = [number_in(cell.removesuffix(unit), decimal_mark) for cell in cells]
    others += [cell for cell, number in zip(cells, numbers, strict=True) if cell and number is None]
    currencies.update(_CURRENCY.findall("\n".join(set(compress(cells, numbers)))))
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
    """The numbers of those `rows` that are totals. Each is labelled one, or is the last."""
    sums_among = partial(_sums_among, database, table, columns)
    totals = sums_among(rows, fewest=2)
    # "North total" may be a subtotal, and "Dim sum" a record that costs the same as the one above it.
    named = {
        number for number, row in rows.items() if _NAMES_A_TOTAL.search(row) and not _BARE_TOTAL.search(row)
    }
    if named <= totals:
        return sorted(totals)
    if (named & totals) - {max(rows)}:  # Where there are subtotals, a group may have a single row.
        return sorted(sums_among(rows, fewest=1))
    rest = {number: row for number, row in rows.items() if number not in named or number == max(rows)}
    return sorted(totals | sums_among(rest, fewest=2))


def _sums_among(
    database: sqlite3.Connection, table: str, columns: list[str], rows: dict[int, str], fewest: int
) -> set[int]:
    """Those `rows` that are the sum of `fewest` others or more. For a bare "Total", one is enough."""
    bounds = [0, *(number for number, row in rows.items() if _NAMES_A_TOTAL.search(row)), max(rows) + 1]
    votes: dict[int, list[bool]] = {number: [] for number in rows}
    for column in columns:
        query = (
            f'SELECT TOTAL("{column}"), TOTAL("{column}" != 0) FROM "{table}" WHERE rowid > ? AND rowid < ?'
        )
        sums, addends = zip(
            *(database.execute(query, pair).fetchone() for pair in pairwise(bounds)), strict=True
        )
        running, counted = [0, *accumulate(sums)], [0, *accumulate(addends)]
        for number in rows:
            value = database.execute(query, (number - 1, number + 1)).fetchone()[0]
            if value and number in bounds:
                # It may sum the groups above it, those below it, or all. What a sheet shows is rounded.
                place, least = bounds.index(number), 1 if _BARE_TOTAL.search(rows[number]) else fewest
                spans = [(0, -1), *(sorted((place, other)) for other in range(len(running)))]
                fits = (
                    counted[end] - counted[start] >= least
                    and math.isclose(value, running[end] - running[start], rel_tol=0.011)
                    for start, end in spans
                )
                votes[number].append(any(fits))
            elif value:  # With no label, a few numbers may add up to the next by chance.
                votes[number].append(sum(addends) > 3 and abs(running[-1] - 2 * value) < 0.005)
    return {
        number
        for number, own in votes.items()
        if 2 * sum(own) > len(own) or (any(own) and _is_only_figures(rows[number]))
    }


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
    loaded = {table["name"]: _load(database, table, job["sql"]) for table in job["tables"]}
    database.commit()
    results = []
    for sql in statements:
        remarks = {
            name: [*table.remarks, *_remove_totals(database, name, table.totals, sql)]
            for name, table in loaded.items()
        }
        results.append(_query(database, sql, set(loaded)) | {"remarks": remarks})
        # The next statement may look up a total that this one had to do without.
        database.set_authorizer(None)
        database.set_progress_handler(None, 0)
        database.rollback()
    return {"results": results}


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
