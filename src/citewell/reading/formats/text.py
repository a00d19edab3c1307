"""Plain text, Markdown, delimited tables and source code."""

import json
import re

from citewell import markdown
from citewell.dates import parse_date
from citewell.reading.formats import delimited
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Page

_TYPES = {
    **dict.fromkeys([".md", ".markdown", ".mdx"], "text/markdown"),
    **dict.fromkeys([".csv", ".xls"], "text/csv"),
    ".tsv": "text/tab-separated-values",
    ".rst": "text/x-rst",
    ".json": "application/json",
    ".xml": "application/xml",
}
_TABLES = ("text/csv", "text/tab-separated-values", "application/vnd.ms-excel")
# Code is fenced, so that its comments are not taken for headings. Any other text file is prose.
_CODE_TYPE = re.compile(r"\b(json|xml|yaml|python|sh|sql|javascript|typescript)$")
_CODE_ENDINGS = """
    asm bash bat c cc cfg clj cmake conf cpp cs css cu dart diff dockerfile erl ex exs f90 fs go gradle
    graphql groovy h hcl hpp hs ini java jl json jsx kt kts less lisp lua m makefile ml mm nim nix patch
    php pl pm properties proto ps1 r rb rs sass scala scss sh sol sql svelte swift tcl tf toml vb vue
    xml xsd yaml zig zsh"""
_LANGUAGES = {ending: ending for ending in _CODE_ENDINGS.split()} | {
    **dict.fromkeys(["py", "pyi"], "python"),
    **dict.fromkeys(["js", "mjs", "cjs"], "javascript"),
    **dict.fromkeys(["ts", "tsx"], "typescript"),
    **dict.fromkeys(["jsonl", "ndjson", "geojson"], "json"),
    "yml": "yaml",
}
_FRONT_MATTER = re.compile(r"---[ \t]*\n(\w[\w-]*:.{0,5000}?)\n---[ \t]*(?:\n|$)", re.DOTALL)
_FIELD = re.compile(r"^(title|author|description|date):[ \t\xa0]+(?![>|])(.+)\n?", re.I | re.MULTILINE)
_JSON_ESCAPES = re.compile(r"\\\\|\\/|(?:\\u[0-9a-fA-F]{4})+")


def read(file: RawFile) -> Page:
    media_type, language = file.media_type, None
    if media_type in ("", "text/plain") or file.suffix == ".csv":
        media_type = _TYPES.get(file.suffix, "text/plain")
        language = _LANGUAGES.get(file.name.lower().rpartition(".")[2])
    elif code := _CODE_TYPE.search(media_type):
        language = code[1]
    page, is_table = Page(url=file.url, content_type=media_type), media_type in _TABLES
    text = file.decode_plain().replace("\r\n", "\n").replace("\r", "\n")
    # In a table, the rarer kinds of line break lie within a cell.
    text = markdown.visible(text if is_table else "\n".join(text.splitlines())).rstrip().lstrip("\n")
    # Data that was copied from a chat comes in a fence.
    if (is_table or language) and text.endswith("\n```") and text.startswith("```"):
        text = text.partition("\n")[2].removesuffix("\n```")
    if is_table:
        return page.replace(text=delimited.read(text))
    if language == "json":
        text = markdown.visible(_JSON_ESCAPES.sub(_unescaped, text))
    return page.replace(text=markdown.fenced(text, language)) if text and language else _prose(text, page)


def _unescaped(escapes: re.Match[str]) -> str:
    """Only letters are spelled out. Numbers stay as they were written, and the JSON stays valid."""
    letters = json.loads(f'"{escapes[0]}"').encode(errors="replace").decode()
    return json.dumps(letters, ensure_ascii=False)[1:-1]


def _prose(text: str, page: Page) -> Page:
    fields = {}
    if front_matter := _FRONT_MATTER.match(text):
        fields = {name.lower(): value.strip(" \"'") for name, value in _FIELD.findall(front_matter[1])}
        others, body = _FIELD.sub("", front_matter[1]).strip(), text[front_matter.end() :].lstrip("\n")
        # The other fields, such as a status or an owner, may be what is asked for.
        text = f"{body}\n\n{markdown.fenced(others, 'yaml')}".lstrip() if others else body or text
    return page.replace(
        text=text,
        title=fields.get("title") or markdown.opening_heading(text),
        author=fields.get("author"),
        description=fields.get("description"),
        published_date=parse_date(fields.get("date", "")),
    )
