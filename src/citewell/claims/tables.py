"""Markdown table rows in words, since a row means little without its header."""

import re
from collections.abc import Sequence
from itertools import zip_longest

CELL = re.compile(r"(?:\\.|[^|\\])+")
_TICKS = str.maketrans(dict.fromkeys("✓✔✅", " yes ") | dict.fromkeys("✗✘❌", " no ") | {"\ufe0f": ""})


def labelled(columns: Sequence[str], cells: Sequence[str]) -> list[str]:
    """Each cell under its column's name, as in "City: Berlin". A cell without words gives an empty text."""
    values = [" ".join(cell.translate(_TICKS).split()) for cell in cells]
    return [
        f"{column.strip()}: {value}".removeprefix(": ") if re.search(r"\w", value) else ""
        for column, value in zip_longest(columns[: len(cells)], values, fillvalue="")
    ]


def read_row(cells: Sequence[str]) -> str:
    return "; ".join(filter(None, cells))
