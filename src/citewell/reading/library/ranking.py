"""Rank the folder's sections by words and by meaning, and its files by their sections."""

import json
import sqlite3
from bisect import bisect
from collections import defaultdict
from functools import cache, partial
from itertools import accumulate, islice

from citewell.reading.folder import path_of
from citewell.reading.library.database import SECTIONS_UNDER, url_range, vocabulary
from citewell.reading.library.status import count_sections
from citewell.records import Result
from citewell.text import sentences, shorten, terms

CANDIDATES = 100
_MOST_TERMS = 40
_MOST_SCORED = 40_000
_HEADING_WEIGHT = 2.0
_LEAST_WORDS_WEIGHT, _MOST_WORDS_WEIGHT = 0.15, 0.7
_RUNNER_UP = 10
# An index names every subject and explains none.
_INDEX_WEIGHT = 0.2
# A file scores its best section, and this share of the next, and so on.
_NEXT_SECTION = 0.5
_LEAST_SPREAD = 0.1
_SNIPPET_CHARACTERS = 300


def by_words(db: sqlite3.Connection, query: str, within: str) -> dict[int, float]:
    """The BM25 scores of the best sections."""
    counting = "SELECT count(*) FROM words WHERE words MATCH ?"
    wanted = [f'"{term}"' for term in dict.fromkeys(terms(query))][:_MOST_TERMS]
    counts = {term: count for term in wanted if (count := db.execute(counting, [term]).fetchone()[0])}
    if not counts:
        return {}
    # Every section that matches is scored, so the commonest words count only where all the others are too.
    wanted = sorted(counts, key=counts.__getitem__)
    rare = max(bisect(list(accumulate(map(counts.__getitem__, wanted))), _MOST_SCORED), 1)
    expression = " OR ".join(wanted[:rare])
    # To BM25, a word that half of the sections have is worth nothing.
    half = count_sections(db) / 2
    if common := [term for term in wanted[rare:] if counts[term] < half]:
        expression += f" OR ({' AND '.join(wanted[:rare] + common)})"
    inside = f"AND +rowid IN ({SECTIONS_UNDER})"
    rows = db.execute(
        f"SELECT rowid, -bm25(words, {_HEADING_WEIGHT}) AS score FROM words WHERE words MATCH ? "
        f"{inside if within else ''} ORDER BY score DESC LIMIT {2 * CANDIDATES}",
        [expression, *(url_range(within) if within else ())],
    )
    return dict(rows)


def results_of(
    db: sqlite3.Connection,
    query: str,
    words: dict[int, float],
    meaning: dict[int, float],
    within: str,
    count: int,
) -> list[Result]:
    """The files with the best sections."""
    sections = db.execute(
        "SELECT files.*, sections.id AS section, file, first, last, text, "
        "(SELECT url BETWEEN ? AND ? FROM files AS original WHERE id = files.twin_of) AS is_repeat "
        "FROM sections JOIN files ON file = files.id WHERE sections.id IN (SELECT value FROM json_each(?))",
        [*url_range(within), json.dumps([*words, *meaning])],
    ).fetchall()
    asked, known = set(terms(query)), cache(partial(_terms_of_file, db))
    sections = [
        one for one in sections if not one["is_repeat"] or _adds_to(known(one["twin_of"]), one, asked)
    ]
    scores, by_file = _blended(words, meaning), defaultdict(list)
    for section in sections:
        score = scores[section["section"]]
        by_file[section["file"]].append((score * (_INDEX_WEIGHT if section["is_index"] else 1), section))
    found = [_result(sorted(own, key=lambda pair: -pair[0])) for own in by_file.values()]
    found.sort(key=lambda result: -result.score)
    return [
        result.replace(rank=rank, snippet=_snippet(result.snippet, asked))
        for rank, result in enumerate(found[:count], 1)
    ]


def _blended(words: dict[int, float], meaning: dict[int, float]) -> dict[int, float]:
    """Each section's score, from 0 to 1.

    Meaning finds more, but is blind to a rare name or number. Such a word shows as a few sections that
    score far above the rest, and the further they do, the more the words count.
    """
    word_shares = _shares(words, 0)
    if not meaning:
        return word_shares
    # In a small folder even the last section may be close to the best.
    meaning_shares = _shares(meaning, min(*meaning.values(), max(meaning.values()) - _LEAST_SPREAD))
    lead = 1 - next(islice(word_shares.values(), _RUNNER_UP - 1, None), 0) if words else 0
    weight = min(_LEAST_WORDS_WEIGHT + lead, _MOST_WORDS_WEIGHT)
    return {
        section: weight * word_shares.get(section, 0) + (1 - weight) * meaning_shares.get(section, 0)
        for section in [*words, *meaning]
    }


def _shares(scores: dict[int, float], least: float) -> dict[int, float]:
    span = max(scores.values(), default=0) - least
    return {section: (score - least) / span for section, score in scores.items()}


def _terms_of_file(db: sqlite3.Connection, file: int) -> set[str]:
    url = db.execute("SELECT url FROM files WHERE id = ?", [file]).fetchone()[0]
    return vocabulary(db, file).union(terms(path_of(url)))


def _adds_to(original: set[str], twin: sqlite3.Row, asked: set[str]) -> bool:
    """A twin's section counts only for a number, or a word of the question, that the original lacks."""
    numbers = {term for term in terms(twin["text"]) if term.isdigit()}
    return bool((numbers | asked.intersection(terms(f"{path_of(twin['url'])} {twin['text']}"))) - original)


def _result(sections: list[tuple[float, sqlite3.Row]]) -> Result:
    best = sections[0][1]
    return Result(
        rank=0,
        title=best["title"],
        url=best["url"],
        snippet=best["text"],
        provider="folder",
        published_date=best["published_date"],
        last_updated=best["last_updated"],
        score=sum(score * _NEXT_SECTION**place for place, (score, _) in enumerate(sections)),
        matches={
            position: round(score, 3)
            for score, section in sections
            for position in range(section["first"], section["last"] + 1)
        },
    )


def _snippet(text: str, asked: set[str]) -> str:
    """The text from its sentence that shares most with the query."""
    parts = sentences(text) or [text]
    start = max(range(len(parts)), key=lambda place: len(asked.intersection(terms(parts[place]))))
    return shorten(" ".join(parts[start:]), _SNIPPET_CHARACTERS)
