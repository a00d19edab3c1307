"""Result Normalizer: give every provider's results the same plain form."""

import html
import re
from datetime import date
from urllib.parse import unquote

from pydantic import Field
from w3lib.html import remove_tags, remove_tags_with_content

from citewell.dates import split_leading_date
from citewell.markdown import visible
from citewell.records import Result, Run
from citewell.search.deduplicate import numbered
from citewell.stage import Context, Options, stage
from citewell.text import shorten
from citewell.urls import host_of, is_local, parse_web_url

_TITLE_CHARACTERS = 200
_EVIDENCE_CHARACTERS = 2000
_CLOSING_TAG = re.compile(r"</([a-z][a-z0-9]*)>", re.IGNORECASE)
_BREAK = re.compile(r"<br ?/?>|<img [^<>]*>|(?<=</p>)|(?<=</li>)|(?<=</div>)", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,32};")


class NormalizeOptions(Options):
    shown = ("snippet_characters",)

    snippet_characters: int = Field(500, ge=50, le=2000, description="The longest snippet to keep.")


@stage("Result Normalizer", NormalizeOptions, needs="results")
async def normalize_results(run: Run, options: NormalizeOptions, context: Context) -> Run:
    """Turns titles, snippets, URLs and dates into one plain form."""

    def normalized(results: list[Result]) -> list[Result]:
        usable = (result for result in results if is_local(result.url) or parse_web_url(result.url))
        return numbered(_normalized(result, options.snippet_characters, run.today) for result in usable)

    return run.replace(results=normalized(run.results), images=normalized(run.images))


def _normalized(result: Result, characters: int, today: date) -> Result:
    url = parse_web_url(result.url)
    if url is None:
        name = unquote(result.url.rpartition("/")[2])
        return result.replace(title=result.title or name, snippet=shorten(result.snippet, characters))
    url.username = url.password = ""
    day, snippet = split_leading_date(_plain(result.snippet), today)
    return result.replace(
        url=url.href,
        title=shorten(_plain(result.title), _TITLE_CHARACTERS) or host_of(result.url),
        snippet=shorten(snippet, _EVIDENCE_CHARACTERS if result.snippet_is_evidence else characters),
        published_date=result.published_date or day,
    )


def _plain(text: str) -> str:
    """Only tags that are closed count as markup, so that `vector<int>` and "the <div> element" survive."""
    text = _BREAK.sub(" ", text)
    if closed := {name.lower() for name in _CLOSING_TAG.findall(text)}:
        text = remove_tags(remove_tags_with_content(text, ("script", "style")), which_ones=closed)
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return " ".join(visible(text).split())
