"""A set of questions, with whatever is known of their answers."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from citewell.dates import parse_date
from citewell.errors import BadRequest
from citewell.evaluation.rows import Row, read_rows
from citewell.question.fields import Fields, unknown_fields
from citewell.question.parse import request_from
from citewell.text import shorten
from citewell.urls import is_local, parse_web_url

_MAIN_NAMES = ("question", "questions", "query")
_OTHER_NAMES = dict.fromkeys(_MAIN_NAMES, "query") | {
    "answer": "answers",
    "accepted_answers": "answers",
    "expected_answer": "answers",
    "gold_url": "gold_urls",
}
_DATE_FILTERS = {"search_after_date_filter", "search_before_date_filter"}
_ADDRESS_BREAK = r"[\s|]+|[,;](?=\s|\w+://)"
# What parts the items of a list that is written in one cell. An answer may hold a comma, and so may a URL.
_ITEM_BREAKS = {
    "answers": r"[|;\n]",
    "gold_urls": _ADDRESS_BREAK,
    "urls": _ADDRESS_BREAK,
} | dict.fromkeys(("search_domain_filter", "search_language_filter", "preferred_domains"), r"[\s|,;]+")


def _day(value: Any) -> date:
    if day := parse_date(str(value)):
        return day
    raise ValueError("write the date as YYYY-MM-DD")


def _gold_url(value: Any) -> str:
    """A bare `example.com/page` is taken for a web address."""
    is_bare = "://" not in str(value)
    url = f"https://{value}" if is_bare else str(value)
    if not (is_local(url) or parse_web_url(url)) or (is_bare and "." not in url.split("/")[2]):
        raise ValueError("give a page's URL, or a document's as folder:///name")
    return url


class EvalQuestion(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    text: str
    # The JSON request that asks it.
    request: dict[str, Any]
    answers: list[str] = []
    gold_urls: list[Annotated[str, BeforeValidator(_gold_url)]] = []
    answerable: bool = True
    asked_on: Annotated[date, BeforeValidator(_day)] | None = None

    @property
    def is_labelled(self) -> bool:
        return bool(self.answers or self.gold_urls or not self.answerable)


_LABELS = set(EvalQuestion.model_fields) - {"text", "request"}


def read_questions(path: Path) -> tuple[list[EvalQuestion], list[str]]:
    """The questions, each checked before any is asked, and a warning about fields that mean nothing here."""
    questions: list[EvalQuestion] = []
    unknown: dict[str, Any] = {}
    for number, row in enumerate(read_rows(path, _MAIN_NAMES), 1):
        with row.located_errors():
            values = _values(row)
            request = {name: value for name, value in values.items() if name in Fields.model_fields}
            if not request.keys() & {"query", "messages"}:
                raise BadRequest(
                    f"question is missing or empty. The row has {', '.join(values) or 'nothing'}."
                )
            labels = {name: value for name, value in values.items() if name in _LABELS}
            asked = {"id": number, "text": request_from(request).query, "request": request}
            questions.append(EvalQuestion.model_validate(asked | labels))
        unknown |= {name: value for name, value in values.items() if name not in _LABELS}
    return questions, [*unknown_fields(unknown), *_label_hints(unknown)]


def _label_hints(names: Iterable[str]) -> list[str]:
    """A column of labels under another name would leave its questions unscored."""
    return [
        f"If {shorten(name, 60)} holds {content}, name it {label}."
        for name in names
        for word, content, label in (
            ("answer", "the accepted answers", "answers"),
            ("url", "the right pages", "gold_urls"),
        )
        if word in name and name not in Fields.model_fields
    ]


def _values(row: Row) -> dict[str, Any]:
    values = {}
    for name, value in row.values.items():
        name, value = _OTHER_NAMES.get(name, name), value.strip() if isinstance(value, str) else value
        if value not in (None, "") and not _means_none(name, value):
            values[name] = _items(value, _ITEM_BREAKS[name]) if name in _ITEM_BREAKS else value
    # A request means M/D/YYYY, but a spreadsheet rewrites dates in the order of its own country.
    for name in values.keys() & _DATE_FILTERS:
        try:
            values[name] = _day(values[name]).isoformat()
        except ValueError as error:
            raise BadRequest(f"{name} cannot be {shorten(repr(values[name]), 60)}: {error}.") from None
    return values


def _means_none(name: str, value: Any) -> bool:
    """What people and spreadsheets put in a cell that has no value. "None" may be a real answer."""
    blanks = ("n/a", "#n/a", "-", "–", "—", *(() if name in ("answers", "query") else ("na", "none", "null")))
    return name != "country" and isinstance(value, str) and value.lower() in blanks


def _items(value: Any, item_break: str) -> Any:
    if isinstance(value, str) and value.startswith("["):
        # A list as JSON writes it, or as pandas does.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = ast.literal_eval(value)
    if isinstance(value, str):
        return [item.strip() for item in re.split(item_break, value) if item.strip()]
    return value if isinstance(value, list) else [value]
