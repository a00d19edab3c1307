"""Errors and warnings for the visitors of a shared flow, without the advice that is for its operator."""

import re

from citewell.errors import BadRequest, ModelFailed, SearchFailed
from citewell.records import Run
from citewell.text import sentence_spans

_FOR_THE_OPERATOR = re.compile(r"\b[A-Z]+_[A-Z_]+\b|\bcitewell [a-z]+")
_CAUSES = {ModelFailed: "The language model failed.", SearchFailed: "The search failed."}


def failure_for_visitors(error: Exception) -> str:
    if isinstance(error, BadRequest) and (text := without_settings(str(error))):
        return text
    cause = next((text for kind, text in _CAUSES.items() if isinstance(error, kind)), "This flow failed.")
    return f"{cause} Try again later, or tell whoever shared this flow."


def told_to_visitors(run: Run) -> Run:
    if run.pages:
        details = (page.failure_detail and without_settings(page.failure_detail) for page in run.pages)
        pages = [page.replace(failure_detail=detail) for page, detail in zip(run.pages, details, strict=True)]
        run = run.replace(pages=pages)
    return run.replace(warnings=list(filter(None, map(without_settings, run.warnings))))


def without_settings(text: str) -> str:
    sentences = (text[start:end] for start, end in sentence_spans(text))
    return " ".join(sentence for sentence in sentences if not _FOR_THE_OPERATOR.search(sentence))
