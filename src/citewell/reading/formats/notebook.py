"""Jupyter notebooks: their notes, code and printed results."""

import json
import re
from collections.abc import Iterator
from typing import Any

from citewell import markdown
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Page

_EMBEDDED_PICTURE = re.compile(r"data:image/[\w+.-]+;base64,[\w+/=]+")
_ONLY_A_NAME = re.compile(r"<[^\n]*>")


def read(file: RawFile) -> Page:
    notebook = json.loads(file.decode_plain())
    language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
    pieces = (piece for cell in notebook["cells"] for piece in _pieces(cell, re.sub(r"\W", "", language)))
    text = markdown.visible("\n\n".join(filter(None, pieces))).encode(errors="replace").decode()
    return Page(url=file.url, text=text, title=markdown.opening_heading(text))


def _pieces(cell: dict[str, Any], language: str) -> Iterator[str]:
    source = _text(cell.get("source", ""))
    if cell["cell_type"] != "code":
        yield _EMBEDDED_PICTURE.sub("", source)
    elif source:
        yield markdown.fenced(source, language)
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        printed = _text(output.get("text") or data.get("text/plain", ""))
        if "text/markdown" in data:
            yield _text(data["text/markdown"])
        elif "ename" in output:
            yield markdown.fenced(f"{output['ename']}: {output.get('evalue', '')}")
        elif printed and not (data and _ONLY_A_NAME.fullmatch(printed)):  # As "<Figure size 640x480>".
            yield markdown.fenced(printed)


def _text(lines: str | list[str]) -> str:
    return "".join(lines).rstrip().lstrip("\n")
